import { invalid } from './errors.js';
import { checkFunction } from './options.js';

/** Gives the time in epoch milliseconds. */
export type Clock = () => number;

/** Stored times are 48-bit integers, which last until the year 6429. */
export const LATEST_TIME = 2 ** 47;

/** A user's clock, made to give whole milliseconds or throw. */
export function toClock(clock: Clock): Clock {
  checkFunction('clock', clock);
  return () => {
    const now = clock();
    if (typeof now === 'number' && Math.abs(now) < LATEST_TIME) return Math.floor(now);
    throw invalid('INVALID_OPTION', "clock's result", now, 'Return epoch milliseconds, as Date.now does.');
  };
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** A delay that `setTimeout` can take: it fires a longer one at once. The caller checks the time on waking. */
export function timerDelay(delayMs: number): number {
  return Math.min(delayMs, MAX_TIMER_MS);
}
