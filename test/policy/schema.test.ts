import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonSchema } from '../../scripts/policy-schema.js';
import { RULE_OPTIONS } from '../../src/http/rules/options.js';
import { policySchema } from '../../src/policy/schema.js';
import { FULL_POLICY } from './full-policy.js';

const published = JSON.parse(readFileSync('policy.schema.json', 'utf8'));
const validate = new Ajv({ strict: true }).compile(published);

test('policy.schema.json is current', () => {
  expect(published, 'Run: npm run schema').toEqual(jsonSchema);
});

test('a rule takes every field that need not be a function', () => {
  const fields = Object.keys(published.properties.rules.items.properties);
  expect(fields.toSorted()).toEqual(RULE_OPTIONS.filter((option) => option !== 'skip').toSorted());
});

test('the published schema takes a policy with every field', () => {
  validate(FULL_POLICY);
  expect(validate.errors).toBeNull();
});

function pathsIn(value, path = []) {
  if (typeof value !== 'object') return [path];
  return [path, ...Object.entries(value).flatMap(([key, inner]) => pathsIn(inner, [...path, key]))];
}

test('the published schema and the loader agree on the shape of a damaged policy', () => {
  const paths = pathsIn(FULL_POLICY).filter((path) => path.length > 0);
  const odd = fc.constantFrom(
    undefined,
    null,
    true,
    false,
    -1,
    0,
    1.5,
    7,
    1e13,
    '',
    'x',
    '1/s',
    [],
    ['x'],
    {},
    { a: 1 },
  );
  const verdicts = { taken: 0, refused: 0 };
  fc.assert(
    fc.property(fc.constantFrom(...paths), odd, fc.boolean(), (path, value, beside) => {
      const copy = structuredClone(FULL_POLICY);
      const parent = path.slice(0, -1).reduce((inner, step) => inner[step], copy);
      parent[beside ? 'extra' : path.at(-1)] = value;
      const policy = JSON.parse(JSON.stringify(copy));
      const issues = policySchema.safeParse(policy).error?.issues ?? [];
      // What the words mean (a rate, a path, a range) is beyond a schema, and shows as a custom issue.
      if (JSON.stringify(issues).includes('"custom"')) return;
      expect(validate(policy)).toBe(issues.length === 0);
      verdicts[issues.length === 0 ? 'taken' : 'refused']++;
    }),
    { numRuns: 1500 },
  );
  expect(Math.min(verdicts.taken, verdicts.refused)).toBeGreaterThan(100);
});
