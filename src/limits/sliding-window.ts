import { type EntryBounds, HitHistory } from './hit-history.js';
import { baseLimit, type Limit, type Sizing, type SlidingLimit, type WindowOptions, windowSizing } from './limit.js';

/**
 * Never more than `limit` in any span of `window`, in bounded memory. This is what `'100/1m'` means.
 *
 * Up to a limit of 64 it is exact. Above that, a few hits that come close together share an entry and expire together.
 * A call is then refused only if the true count is within 1/64 of the limit of refusing it.
 */
export function slidingWindow(options: WindowOptions): Limit {
  return slidingWindowOf(windowSizing('slidingWindow', options));
}

/** `slidingWindow` for options that have been checked. */
export function slidingWindowOf(sizing: Sizing): Limit {
  return baseLimit('sliding-window', sizing, `w${sizing.windowMs}`);
}

/** An entry covers at most this share of the window, and of the limit. */
const SHARE = 1 / 64;

/** Which hits of a sliding window may share an entry. */
export function entryBoundsOf({ size, windowMs }: Limit): EntryBounds {
  return { grainMs: Math.ceil(windowMs * SHARE), maxUnits: Math.ceil(size * SHARE) };
}

/** A hit history with a bounded number of entries: two neighbours of one grain are too large to be one entry. */
export class SlidingWindow extends HitHistory {
  constructor(limit: SlidingLimit) {
    super(limit, entryBoundsOf(limit));
  }
}
