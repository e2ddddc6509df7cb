import { type Item, parseDictionary, parseList } from 'structured-headers';
import { type Reset, readReset, SECOND_MS, serverTime, toNumber } from './reset-time.js';

/** What a response says is left of the limit that is nearest to running out. */
export interface Quota {
  /** The calls that would still be admitted. */
  readonly remaining: number;
  /** The wait until there is more. 0 if the server did not say. */
  readonly resetAfterMs: number;
  /** Set where the reset was a timestamp that is rounded up to a second. */
  readonly rounded?: boolean;
  /** Set together with `rounded`, where this call was the first of its window. */
  readonly first?: boolean;
}

/** All that a response says about when to call again. */
export interface Advice {
  /** Whether the server turned the call away for now. */
  readonly refused: boolean;
  readonly quota: Quota | undefined;
  /** Above 0, if there is one. */
  readonly retryAfterMs: number | undefined;
}

/** Vendors put their name before `ratelimit`, and a unit or a period on either side of `remaining`. */
const REMAINING_HEADER = /rate-?limit(-.+)?-remaining(-|$)/;
const RESET_HEADER = /rate-?limit(-time)?-reset(-(after|at|in|ms))?$/;
/** What may stand for `remaining` in the name of the same limit's reset. The more exact come first. */
const RESET_WORDS = ['reset-ms', 'reset-after', 'reset-in', 'reset', 'reset-at'];
const RETRY_HEADER = /(^|-)retry-after$/;
const RETRY_MS_HEADER = /(^|-)retry-after-ms$/;

/** Reads a response's headers, of every style. What is malformed counts as absent. `now` is epoch milliseconds. */
export function readAdvice({ status, headers }: Pick<Response, 'status' | 'headers'>, now: number): Advice {
  const serverNow = serverTime(headers, now);
  const fromCache = (toNumber(headers.get('age')) ?? 0) > 0;
  const quota = fromCache ? undefined : (readCombined(headers, serverNow) ?? readSeparate(headers, serverNow));
  // Some servers name the reset only when they refuse, in a header that does not match the one for what remains.
  const needsReset = status === 429 && (quota === undefined || (quota.remaining === 0 && quota.resetAfterMs === 0));
  const retryAfterMs =
    longestWait(headers, RETRY_MS_HEADER, serverNow) ??
    longestWait(headers, RETRY_HEADER, serverNow) ??
    (needsReset ? longestWait(headers, RESET_HEADER, serverNow) : undefined);
  // GitHub and others refuse with 403. Without these signs, a 403 is about permission.
  const limited =
    status === 403 && (headers.has('retry-after') || retryAfterMs !== undefined || quota?.remaining === 0);
  return { refused: status === 429 || status === 503 || limited, quota, retryAfterMs };
}

/** The quota that allows fewer calls, or as few for longer. */
export function tighter(one: Quota, other: Quota): Quota {
  if (one.remaining !== other.remaining) return one.remaining < other.remaining ? one : other;
  return one.resetAfterMs > other.resetAfterMs ? one : other;
}

function tightest(quotas: readonly Quota[]): Quota | undefined {
  return quotas.length > 0 ? quotas.reduce(tighter) : undefined;
}

/** The longest wait above 0 in the headers whose names match. */
function longestWait(headers: Headers, names: RegExp, serverNow: number): number | undefined {
  let longestMs = 0;
  headers.forEach((value, name) => {
    if (!names.test(name)) return;
    for (const reset of resetsIn(name, value, serverNow)) longestMs = Math.max(longestMs, reset?.afterMs ?? 0);
  });
  return longestMs > 0 ? longestMs : undefined;
}

/** The times in the header `name`. */
function resetsIn(name: string, header: string | null, serverNow: number): (Reset | undefined)[] {
  const unitMs = /-ms(-|$)/.test(name) ? 1 : SECOND_MS;
  return valuesOf(header).map((text) => readReset(text, serverNow, unitMs));
}

/** A header has several values if it lists several limits, or was sent twice. Parameters such as `;w=60` are dropped. */
function valuesOf(header: string | null): string[] {
  // The comma after the weekday of a date does not end a value.
  return header?.split(/(?<!day|mon|tue|wed|thu|fri|sat|sun),/i).map((value) => value.split(';')[0].trim()) ?? [];
}

/** `RateLimit`: a dictionary in draft 7, and since then a list with an item for each limit. */
function readCombined(headers: Headers, serverNow: number): Quota | undefined {
  const text = headers.get('ratelimit');
  if (text === null) return undefined;
  const fields = parsed(parseDictionary, text);
  if (fields?.has('remaining'))
    return toQuota(fields.get('remaining')?.[0], readReset(String(fields.get('reset')?.[0]), serverNow));
  return tightest((parsed(parseList, text) ?? []).flatMap(([, parameters]) => readItem(parameters, serverNow) ?? []));
}

/** Draft 12 renamed `r` and `t` to `a` and `w`, and added `c`, the cost of the call. */
function readItem(parameters: Item[1], serverNow: number): Quota | undefined {
  const units = parameters.get('a') ?? parameters.get('r');
  const cost = parameters.get('c');
  const calls = isAmount(units) && isAmount(cost) && cost > 1 ? units / cost : units;
  return toQuota(calls, readReset(String(parameters.get('w') ?? parameters.get('t')), serverNow));
}

/** The styles with one header for what remains and another for the reset: draft 6, and else all the vendors' own. */
function readSeparate(headers: Headers, serverNow: number): Quota | undefined {
  const quotas = quotasIn(headers, 'ratelimit-remaining', serverNow);
  if (quotas.length > 0) return tightest(quotas);
  headers.forEach((_, name) => {
    if (REMAINING_HEADER.test(name)) quotas.push(...quotasIn(headers, name, serverNow));
  });
  return tightest(quotas);
}

/** A quota for each value of the header `name`. Its reset and its limit are in headers with the matching names. */
function quotasIn(headers: Headers, name: string, serverNow: number): Quota[] {
  const sibling = (word: string): string => name.replace('remaining', word);
  const resetName = RESET_WORDS.map(sibling).find((each) => headers.has(each));
  const resets = resetName === undefined ? [] : resetsIn(resetName, headers.get(resetName), serverNow);
  const limits = valuesOf(headers.get(sibling('limit'))).map(toNumber);
  return valuesOf(headers.get(name)).flatMap((text, index) => {
    // In a list of limits, a size of 0 stands for a period that has no limit.
    if (index > 0 && limits[index] === 0) return [];
    return toQuota(toNumber(text), resets[index], limits[index]) ?? [];
  });
}

function toQuota(calls: unknown, reset: Reset | undefined, limit?: number): Quota | undefined {
  if (!isAmount(calls)) return undefined;
  const remaining = Math.min(Math.floor(calls), Number.MAX_SAFE_INTEGER);
  const quota = { remaining, resetAfterMs: reset?.afterMs ?? 0 };
  return reset?.rounded ? { ...quota, rounded: true, first: limit === remaining + 1 } : quota;
}

function isAmount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0;
}

function parsed<Value>(parse: (text: string) => Value, text: string): Value | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}
