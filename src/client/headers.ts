import { type Item, parseDictionary, parseList } from 'structured-headers';

/** What a response says is left of the limit that is nearest to running out. */
export interface Quota {
  /** The calls that would still be admitted. */
  readonly remaining: number;
  /** The wait until there is more. 0 if the server did not say. */
  readonly resetAfterMs: number;
  /** Set where the reset was a timestamp, which is rounded up to a second. */
  readonly rounded?: boolean;
  /** Set, beside `rounded`, where this call was the first of its window. */
  readonly first?: boolean;
}

/** All that a response says about when to call again. */
export interface Advice {
  readonly quota: Quota | undefined;
  /** Above 0, if there is one. */
  readonly retryAfterMs: number | undefined;
}

const SECOND_MS = 1000;

/** `X-RateLimit-Reset` is seconds from now, epoch seconds or epoch milliseconds. Only its size tells which. */
const MIN_EPOCH_SECONDS = 1e9;
const MIN_EPOCH_MS = 1e12;

/** Reads a response's headers, of every style. What is malformed counts as absent. `now` is epoch milliseconds. */
export function readAdvice(headers: Headers, now: number): Advice {
  const fromCache = (toNumber(headers.get('age')) ?? 0) > 0;
  return {
    quota: fromCache ? undefined : (readCombined(headers) ?? readDraft6(headers) ?? readLegacy(headers, now)),
    retryAfterMs: readRetryAfter(headers, now),
  };
}

/** The quota that allows fewer calls, or as few for longer. */
export function tighter(one: Quota, other: Quota): Quota {
  if (one.remaining !== other.remaining) return one.remaining < other.remaining ? one : other;
  return one.resetAfterMs > other.resetAfterMs ? one : other;
}

function readRetryAfter(headers: Headers, now: number): number | undefined {
  const text = headers.get('retry-after');
  const seconds = toNumber(text);
  const date = toDate(text);
  const waitMs = date === undefined ? (seconds ?? 0) * SECOND_MS : date - serverTime(headers, now);
  return waitMs > 0 ? waitMs : undefined;
}

/** `RateLimit`: a dictionary in draft 7, and since then a list with an item for each limit. */
function readCombined(headers: Headers): Quota | undefined {
  const text = headers.get('ratelimit');
  if (text === null) return undefined;
  const fields = parsed(parseDictionary, text);
  if (fields?.has('remaining')) return toQuota(fields.get('remaining')?.[0], fields.get('reset')?.[0]);
  const quotas = (parsed(parseList, text) ?? []).flatMap(([, parameters]) => readItem(parameters) ?? []);
  return quotas.length > 0 ? quotas.reduce(tighter) : undefined;
}

/** Draft 12 renamed `r` and `t` to `a` and `w`, and added `c`, the cost of the call. */
function readItem(parameters: Item[1]): Quota | undefined {
  const units = parameters.get('a') ?? parameters.get('r');
  const cost = parameters.get('c');
  const calls = isAmount(units) && isAmount(cost) && cost > 1 ? units / cost : units;
  return toQuota(calls, parameters.get('w') ?? parameters.get('t'));
}

function readDraft6(headers: Headers): Quota | undefined {
  return toQuota(toNumber(headers.get('ratelimit-remaining')), toNumber(headers.get('ratelimit-reset')));
}

function readLegacy(headers: Headers, now: number): Quota | undefined {
  const reset = toNumber(headers.get('x-ratelimit-reset')) ?? 0;
  const quota = toQuota(toNumber(headers.get('x-ratelimit-remaining')), reset);
  if (quota === undefined || reset < MIN_EPOCH_SECONDS) return quota;
  const rounded = reset < MIN_EPOCH_MS;
  return {
    remaining: quota.remaining,
    resetAfterMs: Math.max(0, (rounded ? reset * SECOND_MS : reset) - serverTime(headers, now)),
    rounded,
    first: toNumber(headers.get('x-ratelimit-limit')) === quota.remaining + 1,
  };
}

function toQuota(remaining: unknown, resetSeconds: unknown): Quota | undefined {
  if (!isAmount(remaining)) return undefined;
  return { remaining: Math.floor(remaining), resetAfterMs: isAmount(resetSeconds) ? resetSeconds * SECOND_MS : 0 };
}

/** The time on the server's clock: ours, as far as that falls within the second that `Date` names. */
function serverTime(headers: Headers, now: number): number {
  const date = toDate(headers.get('date'));
  return date === undefined ? now : Math.min(Math.max(now, date), date + SECOND_MS);
}

function isAmount(value: unknown): value is number {
  return typeof value === 'number' && value >= 0;
}

function toNumber(text: string | null): number | undefined {
  return text !== null && /^\d{1,15}(\.\d{1,9})?$/.test(text) ? Number(text) : undefined;
}

/** An HTTP date, which starts with a weekday and is in GMT even in the old form that names no zone. */
function toDate(text: string | null): number | undefined {
  // Left to itself, Date.parse finds a date in "-5" and in "soon 1".
  if (text === null || !/^(mon|tue|wed|thu|fri|sat|sun).{16,40}$/i.test(text)) return undefined;
  const time = Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text);
  return Number.isNaN(time) ? undefined : time;
}

function parsed<Value>(parse: (text: string) => Value, text: string): Value | undefined {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}
