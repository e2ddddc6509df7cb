import { HitHistory } from './hit-history.js';
import { baseLimit, type Limit, type SlidingLimit, type WindowOptions, windowSizing } from './limit.js';

/**
 * The exact sliding window: a hit at `t` counts while `now < t + window`. It keeps an entry for each
 * millisecond with hits, so its memory grows with the limit. `slidingWindow` is nearly as exact, in bounded memory.
 */
export function slidingWindowLog(options: WindowOptions): Limit {
  const sizing = windowSizing('slidingWindowLog', options);
  return baseLimit('sliding-window-log', sizing, `l${sizing.windowMs}`);
}

/** A hit history with an entry for each millisecond. */
export class SlidingWindowLog extends HitHistory {
  constructor(limit: SlidingLimit) {
    super(limit, { grainMs: 1, maxUnits: 0 });
  }
}
