import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import { type Timers, timersOver } from './remote/timers.js';

/** Node's own timers. A user's fake timers replace the globals, and must not stop the traffic to a real store. */
export const nodeTimers: Timers = timersOver(timers, performance);
