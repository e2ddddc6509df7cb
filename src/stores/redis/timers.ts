import { performance } from 'node:perf_hooks';
import timers from 'node:timers';

// Taken once, so that a user's fake timers cannot stop the traffic to a real Redis.
export const { setImmediate, setInterval, clearInterval, setTimeout } = timers;
export const { nextTick } = process;

/** Milliseconds on a clock that never steps. */
export const uptimeMs: () => number = performance.now.bind(performance);
