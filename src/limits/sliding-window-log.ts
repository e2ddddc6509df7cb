import { HitHistory } from './hit-history.js';
import { baseLimit, type Limit, type WindowOptions, windowSizing } from './limit.js';

/**
 * The exact sliding window: a hit at `t` counts while `now < t + window`. It keeps an entry for each
 * millisecond with hits, so its memory grows with the limit, as does the work of refunding a hit deep in
 * the log. `slidingWindow` is nearly as exact, and has neither cost.
 */
export function slidingWindowLog(options: WindowOptions): Limit {
  const sizing = windowSizing('slidingWindowLog', options);
  return baseLimit('sliding-window-log', sizing, `l${sizing.windowMs}`);
}

/** A hit history with an entry for each millisecond. */
export class SlidingWindowLog extends HitHistory {
  constructor(limit: Limit) {
    super(limit, 1);
  }
}
