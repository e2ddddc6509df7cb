import { DAY_MS } from '../common/duration.js';
import { wholeNumber } from '../common/options.js';
import { toKey } from '../limiter/input.js';
import { fixedWindow } from '../limits/fixed-window.js';
import { MAX_UNITS } from '../limits/limit.js';
import { toLimits } from '../limits/spec.js';
import { type Claim, type LimitResult, type LimitSet, plainLimitSet, type StoreResult } from '../stores/call.js';
import type { ClientRateLimitInfo } from './types.js';

// express-rate-limit's stores only count, and count refused requests too. To ours that is a limit too large to reach.

/** express-rate-limit's default for `windowMs`. */
export const DEFAULT_WINDOW_MS = 60_000;

/** The limit set that counts hits in windows of `windowMs`, each opened by its first hit. */
export function countingLimitSet(windowMs: number): LimitSet {
  const wholeMs = wholeNumber('INVALID_OPTION', 'windowMs', Math.floor(windowMs), 1, 366 * DAY_MS);
  const limits = toLimits(fixedWindow({ limit: MAX_UNITS, window: `${wholeMs}ms`, start: 'first-hit' }), 'windowMs');
  return plainLimitSet('hits', limits, 'fallback');
}

/** A key as our stores take it. A `keyGenerator` may give anything, and all requests that get nothing share a count. */
export function storedKey(key: unknown): string {
  return toKey(String(key) || '\0');
}

/** The claim of one hit. */
export function hitOn(limitSet: LimitSet, key: unknown): Claim {
  return { limitSet, key: storedKey(key), cost: 1 };
}

/** The count in a result that was taken at `now`. */
export function countOf({ remaining, resetAfterMs }: LimitResult, now: number): ClientRateLimitInfo {
  return { totalHits: MAX_UNITS - remaining, resetTime: new Date(now + resetAfterMs) };
}

/** The count that a peek found, if there is one. */
export function foundIn({ limits: [result] }: StoreResult, now: number): ClientRateLimitInfo | undefined {
  return result.remaining < MAX_UNITS ? countOf(result, now) : undefined;
}
