import { bytesToHex } from '@noble/hashes/utils.js';
import { memoize } from '../../common/cache.js';
import { HeadgateError, invalid } from '../../common/errors.js';
import { digest } from '../../common/text.js';
import { toKey } from '../../limiter/input.js';

// A client is what a rule counts by, as text that is safe to store and show: an address, `id:…` or `key:…`.
// No address starts with either prefix, so the three kinds never share a counter.

const DIGEST_DIGITS = 32;

/** The client for a caller's id. */
export function idClient(id: string): string {
  return `id:${toKey(id)}`;
}

// `join` copies the text. With `+`, V8 would keep the whole digest in memory.
const digested = memoize(16_384, (text) => ['key', digest(text).slice(0, DIGEST_DIGITS)].join(':'));

/** The client for a `key` value, which may be a secret. */
export function keyClient(value: unknown): string {
  return digested(toText("key's result", value));
}

/** An id or a `key` value as text. `option` names it in the error. */
export function toText(option: string, value: unknown): string {
  const text = textOf(value);
  if (text !== undefined) return text;
  throw invalid('INVALID_KEY', option, value, 'Give a non-empty string, an integer, or an id such as an ObjectId.');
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

/** The error for a result of `identify` that is no caller. It leaves the value out: that may be an API key. */
export function notACaller(): HeadgateError {
  const message = 'identify must give { id, tier } for a caller that you have verified, or nothing.';
  return new HeadgateError('INVALID_KEY', message, { option: 'identify' });
}
