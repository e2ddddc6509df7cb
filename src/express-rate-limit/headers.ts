import { hash } from 'node:crypto';
import type { Response } from 'express';
import { nodeSink } from '../adapters/shared/node.js';
import { memoize } from '../common/cache.js';
import {
  HEADER_NAMES,
  type HeaderSink,
  type HeaderStyles,
  toQuotaPolicy,
  toSeconds,
  writeHeaderValues,
} from '../http/response/headers.js';
import type { Options, RateLimitInfo } from './types.js';

/** A second, in milliseconds. */
export const SECOND = 1000;
/** A minute, in milliseconds. */
export const MINUTE = 60 * SECOND;
/** An hour, in milliseconds. */
export const HOUR = 60 * MINUTE;
/** A day, in milliseconds. */
export const DAY = 24 * HOUR;

/** A policy's name in draft 8, such as `100-in-15min`. */
export function defaultIdentifier(limit: number, windowMs: number): string {
  if (windowMs < MINUTE) return `${limit}-in-${windowMs / SECOND}sec`;
  if (windowMs < HOUR) return `${limit}-in-${windowMs / MINUTE}min`;
  const [count, unit] = windowMs < DAY ? [windowMs / HOUR, 'hr'] : [windowMs / DAY, 'day'];
  return `${limit}-in-${count}${unit}${count > 1 ? 's' : ''}`;
}

/** The wait until the key's window ends, or all of a window if the store does not say. */
export function resetAfterMs({ resetTime }: RateLimitInfo, windowMs: number, now: number): number {
  return resetTime ? Math.max(0, resetTime.getTime() - now) : windowMs;
}

/** For a store that gives no reset time, which the legacy headers do not guess at. */
const timelessSink: HeaderSink<Response> = {
  names: HEADER_NAMES,
  set(response, name, value): void {
    if (name !== HEADER_NAMES.legacyReset) response.setHeader(name, value);
  },
};

/** Sets the headers that the options ask for. `identifier` is for draft 8. */
export function setHeaders(response: Response, info: RateLimitInfo, options: Options, identifier: string): void {
  const { legacyHeaders, standardHeaders, windowMs } = options;
  if (response.headersSent) return;
  const at = Date.now();
  const binding = { name: '', quoted: '', size: String(info.limit), windowSeconds: toSeconds(windowMs) };
  const draft = standardHeaders === 'draft-6' || standardHeaders === 'draft-7' ? standardHeaders : undefined;
  const styles: HeaderStyles = { legacy: legacyHeaders, draft };
  const policyText = draft === undefined ? '' : `${binding.size};w=${binding.windowSeconds}`;
  const values = { binding, policyText, remaining: info.remaining, resetAfterMs: resetAfterMs(info, windowMs, at), at };
  writeHeaderValues(info.resetTime ? nodeSink : timelessSink, response, styles, values);
  if (legacyHeaders && info.resetTime) response.setHeader('Date', dateText(at));
  if (standardHeaders !== 'draft-8') return;

  // Unlike our own draft 8, express-rate-limit's has spaces, a partition key, and an item from each stacked limiter.
  const { quoted, size, windowSeconds } = toQuotaPolicy(String(identifier), info.limit, windowMs);
  response.append(HEADER_NAMES.state, `${quoted}; r=${info.remaining}; t=${toSeconds(values.resetAfterMs)}`);
  response.append(
    HEADER_NAMES.policy,
    `${quoted}; q=${size}; w=${windowSeconds}; pk=:${partitionKey(String(info.key))}:`,
  );
}

const PARTITION_DIGITS = 12;
const partitionKey = memoize(16_384, (key) => btoa(hash('sha256', key).slice(0, PARTITION_DIGITS)));

let lastSecond = Number.NaN;
let lastDateText = '';

/** The clock that `X-RateLimit-Reset` is to be read against. A date is slow to print, so each second's is kept. */
function dateText(now: number): string {
  const second = Math.floor(now / SECOND);
  if (second !== lastSecond) {
    lastSecond = second;
    lastDateText = new Date(now).toUTCString();
  }
  return lastDateText;
}
