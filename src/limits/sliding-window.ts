import { HitHistory } from './hit-history.js';
import { baseLimit, type Limit, type Sizing, type WindowOptions, windowSizing } from './limit.js';

/**
 * Never more than `limit` in any span of `window`, in bounded memory. This is what `'100/1m'` means.
 *
 * Up to a limit of 64 it is exact. Above that, hits in the same 1/64 of a window share an entry with the
 * newest one's time, so a hit can count for up to 1.6% longer than the window, and never shorter.
 */
export function slidingWindow(options: WindowOptions): Limit {
  return slidingWindowOf(windowSizing('slidingWindow', options));
}

/** `slidingWindow` for options that have been checked. */
export function slidingWindowOf(sizing: Sizing): Limit {
  return baseLimit('sliding-window', sizing, `w${sizing.windowMs}`);
}

const ENTRIES = 64;

/** The span of time in which hits may share an entry. */
export function grainOf({ size, windowMs }: Limit): number {
  return size <= ENTRIES ? 1 : Math.ceil(windowMs / ENTRIES);
}

/** A hit history that keeps to about 64 entries. */
export class SlidingWindow extends HitHistory {
  constructor(limit: Limit) {
    super(limit, grainOf(limit));
  }
}
