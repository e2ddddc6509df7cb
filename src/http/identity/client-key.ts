import { memoize } from '../../common/cache.js';
import { HeadgateError } from '../../common/errors.js';
import { digest } from '../../common/text.js';
import { toKey, toText } from '../../limiter/input.js';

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

/** The error for a result of `identify` that is no caller. It leaves the value out: that may be an API key. */
export function notACaller(): HeadgateError {
  const message = 'identify must give { id, tier } for a caller that you have verified, or nothing.';
  return new HeadgateError('INVALID_KEY', message, { option: 'identify' });
}
