import { calendarQuotaLua } from './calendar-quota.js';
import { fixedWindowLua, periodCounterLua } from './fixed-window.js';
import type { LuaTwin } from './lua.js';
import { slidingWindowLua } from './sliding-window.js';
import { slidingWindowCounterLua } from './sliding-window-counter.js';
import { slidingWindowLogLua } from './sliding-window-log.js';
import { tokenBucketLua } from './token-bucket.js';

/** Every algorithm's Lua, by the name that its `luaCall` gives. */
export const twins: Readonly<Record<string, LuaTwin>> = {
  slidingWindow: slidingWindowLua,
  slidingWindowLog: slidingWindowLogLua,
  slidingWindowCounter: slidingWindowCounterLua,
  periodCounter: periodCounterLua,
  fixedWindow: fixedWindowLua,
  calendarQuota: calendarQuotaLua,
  tokenBucket: tokenBucketLua,
};
