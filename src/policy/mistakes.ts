import { HeadgateError } from '../common/errors.js';

/** The way to a value in a policy: `['rules', 0, 'limit']`. */
export type FieldPath = readonly PropertyKey[];

/** Something wrong with a field. The message names it and gives the remedy. */
export interface FieldMistake {
  path: FieldPath;
  message: string;
}

/** Something wrong at a place in the file. */
export interface Mistake {
  line: number;
  column: number;
  message: string;
}

/** The most mistakes that one error spells out. */
export const MAX_LISTED = 20;

/** One error for all the mistakes, a line each, in the `file:line:column:` form that editors link to. */
export function policyError(file: string, mistakes: readonly Mistake[], unlisted = 0): HeadgateError {
  const lines = mistakes
    .toSorted((one, other) => one.line - other.line || one.column - other.column)
    .map(({ line, column, message }) => `${file}:${line}:${column}: ${message}`);
  if (unlisted > 0) lines.push(`${file}: and ${unlisted} more.`);
  return new HeadgateError('INVALID_POLICY', lines.join('\n'));
}

/** A path as code would write it: `rules[0].limit`. */
export function fieldName(path: FieldPath): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`));
  return steps.join('').replace(/^\./, '') || 'The policy';
}
