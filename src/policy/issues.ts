import type * as z from 'zod';
import { show } from '../common/errors.js';
import { type FieldMistake, type FieldPath, fieldName } from './mistakes.js';

type Issue = z.core.$ZodIssue;

/** Where someone may have pasted a secret in place of its digest. Values there are never quoted. */
const NEAR_SECRETS = /^(?:callers|exempt)(?:$|\.keys|\.tokens)/;
/** In those places, an unknown field with a longer name is not quoted either: the name may be the secret. */
const MAX_FIELD = 12;

const TYPES: Readonly<Record<string, string>> = {
  string: 'text, in quotes if need be',
  int: 'a whole number',
  number: 'a whole number, without quotes',
  boolean: 'true or false',
  array: 'a list, such as [a, b]',
  object: 'a mapping of fields',
  record: 'a mapping',
};

/** Gives zod the remedy for an issue whose schema has none of its own. */
export function remedyFor(issue: z.core.$ZodRawIssue): string {
  switch (issue.code) {
    case 'invalid_type':
      return `Write ${TYPES[issue.expected]}.`;
    case 'invalid_value':
      return `Write one of: ${issue.values.join(', ')}.`;
    case 'invalid_union':
      return `Write one of: ${(issue.options as string[]).join(', ')}.`;
    case 'too_small':
      return issue.origin === 'number' ? `Write ${issue.minimum} or more.` : 'Fill it in, or leave it out.';
    case 'too_big':
      return `Keep it to ${issue.maximum.toLocaleString('en')}${issue.origin === 'string' ? ' characters' : ''} or fewer.`;
    case 'unrecognized_keys':
      return `It takes: ${Object.keys((issue.inst as z.ZodObject).shape).join(', ')}.`;
    default:
      return 'Write a name of 1 to 200 characters.';
  }
}

/** The mistakes behind zod's issues with `data`, each with its field, its value and the remedy. */
export function toMistakes(issues: readonly Issue[], data: unknown, within: FieldPath = []): FieldMistake[] {
  return issues.flatMap((issue): FieldMistake[] => {
    const path = [...within, ...issue.path];
    const field = fieldName(path);
    const meant = issue.code === 'invalid_union' ? issue.errors.find(isOfRightKind) : undefined;
    if (meant !== undefined) return toMistakes(meant, data, path);
    if (issue.code === 'custom') return [{ path, message: `${field} ${issue.message}` }];
    // A file that is one long text is not a policy. It could be a key file, so it is not quoted.
    const secret = NEAR_SECRETS.test(field) || (path.length === 0 && issue.code === 'invalid_type');
    if (issue.code !== 'unrecognized_keys') {
      return [{ path, message: `${field} ${faultOf(valueAt(data, path), secret)}. ${issue.message}` }];
    }
    return issue.keys.map((key) => ({
      path: [...path, key],
      message: `${field} has no ${secret && key.length > MAX_FIELD ? 'such field' : `field ${show(key)}`}. ${issue.message}`,
    }));
  });
}

/** Whether a choice of a union got the kind of value that it takes: list, mapping or text. The user meant that one. */
function isOfRightKind(issues: readonly Issue[]): boolean {
  return issues.some((issue) => {
    if (issue.path.length > 0) return true;
    if (issue.code === 'invalid_union') return issue.errors.some(isOfRightKind);
    return issue.code !== 'invalid_type' && issue.code !== 'invalid_value';
  });
}

function faultOf(value: unknown, secret: boolean): string {
  if (value === undefined) return 'is missing';
  if (value === null || value === '' || (Array.isArray(value) && value.length === 0)) return 'is empty';
  if (typeof value === 'object') return `cannot be ${Array.isArray(value) ? 'this list' : 'this mapping'}`;
  return secret ? 'is wrong' : `cannot be ${show(value)}`;
}

function valueAt(data: unknown, path: FieldPath): unknown {
  return path.reduce((value: unknown, step) => (value as Record<PropertyKey, unknown> | null)?.[step], data);
}
