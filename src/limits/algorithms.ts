import type { Algorithm } from './algorithm.js';
import { CalendarQuota } from './calendar-quota.js';
import { SharedSlots } from './concurrency.js';
import { FixedWindow } from './fixed-window.js';
import type { Limit } from './limit.js';
import { SlidingWindow } from './sliding-window.js';
import { SlidingWindowCounter } from './sliding-window-counter.js';
import { SlidingWindowLog } from './sliding-window-log.js';
import { TokenBucket } from './token-bucket.js';

/** The arithmetic of a limit. */
export function algorithmOf(limit: Limit): Algorithm {
  switch (limit.algorithm) {
    case 'sliding-window':
      return new SlidingWindow(limit);
    case 'sliding-window-log':
      return new SlidingWindowLog(limit);
    case 'sliding-window-counter':
      return new SlidingWindowCounter(limit);
    case 'fixed-window':
      return new FixedWindow(limit);
    case 'token-bucket':
      return new TokenBucket(limit);
    case 'calendar-quota':
      return new CalendarQuota(limit);
    case 'concurrency':
      return new SharedSlots(limit);
  }
}
