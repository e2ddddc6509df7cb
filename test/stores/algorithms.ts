import {
  calendarQuota,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../src/index.js';

/** Each algorithm as `limit` a day. */
export const DAILY = {
  slidingWindow: (limit) => slidingWindow({ limit, window: '1d' }),
  slidingWindowLog: (limit) => slidingWindowLog({ limit, window: '1d' }),
  slidingWindowCounter: (limit) => slidingWindowCounter({ limit, window: '1d' }),
  fixedWindow: (limit) => fixedWindow({ limit, window: '1d' }),
  'fixedWindow from the first hit': (limit) => fixedWindow({ limit, window: '1d', start: 'first-hit' }),
  tokenBucket: (capacity) => tokenBucket({ capacity, refill: `${Math.max(1, capacity)}/1d` }),
  calendarQuota: (limit) => calendarQuota({ limit, per: 'day' }),
};
