import { wholeNumber } from '../common/options.js';
import { toKey } from '../limiter/input.js';
import { DAY_MS } from '../limits/duration.js';
import { fixedWindow } from '../limits/fixed-window.js';
import { MOST_UNITS } from '../limits/limit.js';
import { toLimits } from '../limits/spec.js';
import type { Claim, Plan, Reading, Verdict } from '../stores/store.js';
import type { ClientRateLimitInfo } from './types.js';

// express-rate-limit's stores only count, and count refused requests too. To ours that is a limit too large to reach.

/** express-rate-limit's default for `windowMs`. */
export const DEFAULT_WINDOW_MS = 60_000;

/** The plan that counts hits in windows of `windowMs`, each opened by its first hit. */
export function countingPlan(windowMs: number): Plan {
  const wholeMs = wholeNumber('INVALID_OPTION', 'windowMs', Math.floor(windowMs), 1, 366 * DAY_MS);
  const limits = toLimits(fixedWindow({ limit: MOST_UNITS, window: `${wholeMs}ms`, start: 'first-hit' }), 'windowMs');
  return { name: 'hits', limits, lockoutMs: [], shadow: false, provisional: false };
}

/** A key as our stores take it. A `keyGenerator` may give anything, and all requests that get nothing share a count. */
export function storedKey(key: unknown): string {
  return toKey(String(key) || '\0');
}

/** The claim of one hit. */
export function hitOn(plan: Plan, key: unknown): Claim {
  return { plan, key: storedKey(key), cost: 1 };
}

/** The count in a reading that was taken at `now`. */
export function countOf({ room, resetAfterMs }: Reading, now: number): ClientRateLimitInfo {
  return { totalHits: MOST_UNITS - room, resetTime: new Date(now + resetAfterMs) };
}

/** The count that a look found, if there is one. */
export function foundIn({ readings: [reading] }: Verdict, now: number): ClientRateLimitInfo | undefined {
  return reading.room < MOST_UNITS ? countOf(reading, now) : undefined;
}

/** The end of the window that a look found, as `amend` takes it. */
export function windowEndOf({ at, readings }: Verdict): number[] {
  return [at + readings[0].resetAfterMs];
}
