import type { AlgorithmName } from '../../../../limits/limit.js';
import type { LuaTwin } from '../twin.js';
import { calendarQuotaLua } from './calendar-quota.js';
import { fixedWindowLua } from './fixed-window.js';
import { slidingWindowLua } from './sliding-window.js';
import { slidingWindowCounterLua } from './sliding-window-counter.js';
import { slidingWindowLogLua } from './sliding-window-log.js';
import { tokenBucketLua } from './token-bucket.js';

/** Every algorithm's Lua. */
export const twins: Readonly<Record<AlgorithmName, LuaTwin>> = {
  'sliding-window': slidingWindowLua,
  'token-bucket': tokenBucketLua,
  'fixed-window': fixedWindowLua,
  'sliding-window-counter': slidingWindowCounterLua,
  'sliding-window-log': slidingWindowLogLua,
  'calendar-quota': calendarQuotaLua,
};
