import { HeadgateError, show } from '../common/errors.js';
import { plainEngine } from '../http/plain-request.js';
import { toRuleName, toScope } from '../http/rules/options.js';
import { remedyFor, toMistakes } from './issues.js';
import type { FieldMistake } from './mistakes.js';
import { toOptions } from './options.js';
import { readPolicyText } from './read.js';
import { type PolicyFields, policySchema } from './schema.js';
import { parseSource } from './source.js';

/** Reads a policy file and checks it. The commands use the fields as well as the options made from them. */
export async function loadFields(file: string | URL): Promise<PolicyFields> {
  const source = parseSource(await readPolicyText(file), String(file));
  const { data: fields, error } = policySchema.safeParse(source.data ?? {}, { error: remedyFor });
  if (fields === undefined) throw source.error(toMistakes(error.issues, source.data));
  const repeats = [...repeatedNames(fields), ...repeatedKeys(fields)];
  const mistakes = repeats.length > 0 ? repeats : engineMistakes(fields);
  if (mistakes.length > 0) throw source.error(mistakes);
  return fields;
}

function repeatedNames({ rules }: PolicyFields): FieldMistake[] {
  const names = rules.map((rule) => toRuleName(rule.name, toScope(rule)));
  return repeatsIn(names).map(([index, first]) => ({
    path: ['rules', index, 'name'],
    message: `rules[${index}] is named ${show(names[index])}, as rules[${first}] is, and would share its counters. Give each its own name.`,
  }));
}

function repeatedKeys({ callers }: PolicyFields): FieldMistake[] {
  return repeatsIn(callers?.keys.map(({ sha256 }) => sha256) ?? []).map(([index, first]) => ({
    path: ['callers', 'keys', index, 'sha256'],
    message: `callers.keys[${index}] has the same key as callers.keys[${first}]. Keep one.`,
  }));
}

function repeatsIn(values: readonly string[]): [index: number, first: number][] {
  const firsts = new Map<string, number>();
  return values.flatMap((value, index) => {
    const first = firsts.get(value);
    if (first !== undefined) return [[index, first]];
    firsts.set(value, index);
    return [];
  });
}

/** Builds an engine from the policy, because the engine is what checks that the fields can be used together. */
function engineMistakes(fields: PolicyFields): FieldMistake[] {
  try {
    plainEngine(toOptions(fields));
    return [];
  } catch (error) {
    if (!(error instanceof HeadgateError)) throw error;
    return [{ path: error.option?.split('.') ?? [], message: error.message }];
  }
}
