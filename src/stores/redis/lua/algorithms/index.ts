import type { AlgorithmName } from '../../../../limits/limit.js';
import type { LuaAlgorithm } from '../algorithm.js';
import { calendarQuotaLua } from './calendar-quota.js';
import { concurrencyLua } from './concurrency.js';
import { fixedWindowLua } from './fixed-window.js';
import { slidingWindowLua } from './sliding-window.js';
import { slidingWindowCounterLua } from './sliding-window-counter.js';
import { slidingWindowLogLua } from './sliding-window-log.js';
import { tokenBucketLua } from './token-bucket.js';

const ALGORITHMS: Readonly<Record<AlgorithmName, LuaAlgorithm>> = {
  'sliding-window': slidingWindowLua,
  'token-bucket': tokenBucketLua,
  'fixed-window': fixedWindowLua,
  'sliding-window-counter': slidingWindowCounterLua,
  'sliding-window-log': slidingWindowLogLua,
  'calendar-quota': calendarQuotaLua,
  concurrency: concurrencyLua,
};

/** Every algorithm, in the order of its number. */
export const ALGORITHM_NAMES = Object.keys(ALGORITHMS) as AlgorithmName[];

/** An algorithm's Lua. */
export const luaOf = (name: AlgorithmName): LuaAlgorithm => ALGORITHMS[name];

/** The number by which the script knows an algorithm, from 1. */
export const numberOf = (name: AlgorithmName): number => ALGORITHM_NAMES.indexOf(name) + 1;
