import { invalid } from '../common/errors.js';
import { wholeNumber } from '../common/options.js';
import { digest } from '../common/text.js';
import { MAX_UNITS } from '../limits/limit.js';

/** What to count by: a non-empty string or an integer. `42` and `'42'` are one key. */
export type Key = string | number | bigint;

const MAX_KEY_LENGTH = 128;

/** The key as stores hold it. A long one becomes its digest, so no client can choose how much memory it takes. */
export function toKey(key: unknown): string {
  if (typeof key === 'string' && key !== '') return key.length <= MAX_KEY_LENGTH ? key : `sha256:${digest(key)}`;
  if (Number.isSafeInteger(key) || typeof key === 'bigint') return toKey(String(key));
  throw invalid('INVALID_KEY', 'key', key, 'Pass a non-empty string or an integer.');
}

/** The cost, checked. */
export function toCost(cost: unknown): number {
  return wholeNumber('INVALID_COST', 'cost', cost, 0, MAX_UNITS);
}
