import { bytesToHex } from '@noble/hashes/utils.js';
import { invalid } from '../common/errors.js';
import { wholeNumber } from '../common/options.js';
import { digest } from '../common/text.js';
import { MAX_UNITS } from '../limits/limit.js';

/** What to count by: a non-empty string, an integer, bytes, or an id such as MongoDB's ObjectId. `42` and `'42'` are one key. */
export type Key = string | number | bigint | Uint8Array | { toHexString(): string };

const MAX_KEY_LENGTH = 128;

/** The key as stores hold it. A long one becomes its digest, so no client can choose how much memory it takes. */
export function toKey(key: unknown): string {
  if (typeof key === 'string' && key !== '') return key.length <= MAX_KEY_LENGTH ? key : `sha256:${digest(key)}`;
  return toKey(toText('key', key));
}

/** A key or an id as text. `option` names it in the error. */
export function toText(option: string, value: unknown): string {
  const text = textOf(value);
  if (text !== undefined) return text;
  throw invalid('INVALID_KEY', option, value, 'Pass a non-empty string, an integer, or an id such as an ObjectId.');
}

/**
 * One word. It rules out `[object Object]`, and the text of dates and whole records, which would be no stable id.
 * It also rules out bytes that were printed as UTF-8, as by MongoDB's Binary, since different ids can then look the same.
 */
const ID_TEXT = /^[^\s{}[\]\ufffd]+$/;

/** The text of a non-empty string, an integer, or an object that prints as an id, as MongoDB's ObjectId does. */
export function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value || undefined;
  if (Number.isSafeInteger(value) || typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return undefined;
  // A Buffer prints as UTF-8, in which different binary ids can look the same.
  if (value instanceof Uint8Array) return bytesToHex(value) || undefined;
  const text: unknown = typeof value.toString === 'function' ? value.toString() : undefined;
  return typeof text === 'string' && ID_TEXT.test(text) ? text : undefined;
}

/** The cost, checked. */
export function toCost(cost: unknown): number {
  return wholeNumber('INVALID_COST', 'cost', cost, 0, MAX_UNITS);
}
