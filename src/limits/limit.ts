import { type Duration, parseDuration } from '../common/duration.js';
import { checkOptions, toName, wholeNumber } from '../common/options.js';
import { escapeName } from '../common/text.js';
import type { Schedule } from './calendar.js';

/** What every limit has. */
interface BaseLimit {
  readonly name: string | undefined;
  /** The most units that it holds: a window's limit, or a bucket's capacity. */
  readonly size: number;
  /** Its window. For a bucket, the time to fill from empty; for a calendar quota, a period's usual length. */
  readonly windowMs: number;
  /** It never refuses, and goes on counting past its size. */
  readonly soft?: boolean;
  /** Limits of one limiter with equal ids share their count. The size is not part of it, so usage outlives a resize. */
  readonly stateId: string;
  /** Equal for limits that differ at most in what a customer can have of their own: size, anchor and softness. */
  readonly family: string;
}

/** A limit that needs only a size and a window. */
export interface SlidingLimit extends BaseLimit {
  readonly algorithm: 'sliding-window' | 'sliding-window-log' | 'sliding-window-counter';
  /** A sliding window or log dates each charge this much later than it is made. At most 1/64 of the window. */
  readonly holdMs?: number;
}

/** What `fixedWindow` makes. */
export interface FixedWindowLimit extends BaseLimit {
  readonly algorithm: 'fixed-window';
  readonly start: 'clock' | 'first-hit';
}

/** What `tokenBucket` makes. It refills `ticksPerMs / scale` tokens in `periodMs`; both are whole numbers. */
export interface TokenBucketLimit extends BaseLimit {
  readonly algorithm: 'token-bucket';
  readonly periodMs: number;
  readonly ticksPerMs: number;
  readonly scale: number;
}

/** What `calendarQuota` makes. */
export interface CalendarQuotaLimit extends BaseLimit, Schedule {
  readonly algorithm: 'calendar-quota';
}

/** What `concurrency` makes. It has no window, so its `windowMs` is 0. */
export interface ConcurrencyLimit extends BaseLimit {
  readonly algorithm: 'concurrency';
  readonly ttlMs: number;
}

/** One limit, as made by `slidingWindow`, `tokenBucket` and the other builders. It is plain data. */
export type Limit = SlidingLimit | FixedWindowLimit | TokenBucketLimit | CalendarQuotaLimit | ConcurrencyLimit;

/** The name of an algorithm, as policy files spell it. */
export type AlgorithmName = Limit['algorithm'];

/** The largest limit, and the largest cost. */
export const MAX_UNITS = 1e12;

/** Far above any usage, and still an exact integer. */
const SOFT_CAPACITY = 1e15;

/** The size that a store enforces. To a store, a soft limit is one that is too large to reach. */
export function capacityOf({ size, soft }: Limit): number {
  return soft ? SOFT_CAPACITY : size;
}

/** Options that every limit takes. */
export interface LimitOptions {
  /** Shown in decisions and headers. Needed when one limiter has two limits of the same algorithm and window. */
  name?: string;
}

/** The option of the limits that count by period. */
export interface SoftOption {
  /** Never refuses, and goes on counting. The overage is a decision's `used` less its `limit`. False by default. */
  soft?: boolean;
}

/** Options of the limits that count in a window. */
export interface WindowOptions extends LimitOptions {
  /** The most units in a window, from 0 to 10^12. */
  limit: number;
  /** The window's length, up to 366 days. */
  window: Duration;
}

/** A limit's name, size and window, checked. */
export type Sizing = Pick<BaseLimit, 'name' | 'size' | 'windowMs'>;

/** Checks the name and size of a limit. `option` is what its builder calls the size. */
export function toSizing(name: unknown, option: string, size: unknown, windowMs: number): Sizing {
  return {
    name: name === undefined ? undefined : toName('name', name),
    size: wholeNumber('INVALID_LIMIT', option, size, 0, MAX_UNITS),
    windowMs,
  };
}

/** Checks a window limit's options. `more` names the options that `builder` reads itself. */
export function windowSizing(builder: string, options: WindowOptions, ...more: string[]): Sizing {
  checkOptions(builder, options, ['limit', 'window', 'name', ...more]);
  return toSizing(options.name, 'limit', options.limit, parseDuration('window', options.window));
}

/**
 * The fields that every limit has. `state` says what is counted and how, and becomes part of stored keys.
 * `variant` is whatever else makes this limit decide differently from one with the same state, size, anchor and softness.
 */
export function baseLimit<Name extends AlgorithmName>(
  algorithm: Name,
  { name, size, windowMs }: Sizing,
  state: string,
  variant = '',
): BaseLimit & { algorithm: Name } {
  const stateId = name === undefined ? state : `${state}#${escapeName(name)}`;
  return { algorithm, name, size, windowMs, stateId, family: variant === '' ? stateId : `${stateId}:${variant}` };
}

/** Whether two lists of limits decide in the same way. */
export function areEqual(limits: readonly Limit[], others: readonly Limit[]): boolean {
  if (limits.length !== others.length) return false;
  for (let index = 0; index < limits.length; index++) {
    const one = limits[index];
    const other = others[index];
    if (one === other) continue;
    if (one.size !== other.size || one.family !== other.family || one.soft !== other.soft) return false;
    if (anchorOf(one) !== anchorOf(other)) return false;
  }
  return true;
}

const anchorOf = (limit: Limit): number => (limit.algorithm === 'calendar-quota' ? limit.anchorMs : 0);
