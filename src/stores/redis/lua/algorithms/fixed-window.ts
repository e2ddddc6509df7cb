import type { FixedWindowLimit } from '../../../../limits/limit.js';
import type { LuaAlgorithm } from '../algorithm.js';
import { periodCounterLua } from './period-counter.js';

/** The steps of `FixedWindow`. */
export const fixedWindowLua: LuaAlgorithm<FixedWindowLimit> = {
  parameters: ['window', 'aligned'],
  argumentsOf: ({ windowMs, start }) => [windowMs, Number(start === 'clock')],
  ...periodCounterLua('(aligned == 1 and now - now % window or now) + window'),
};
