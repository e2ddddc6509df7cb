import { oneOf, toFlag } from '../common/options.js';
import {
  baseLimit,
  type FixedWindowLimit,
  type Limit,
  type SoftOption,
  type WindowOptions,
  windowSizing,
} from './limit.js';
import { PeriodCounter } from './period-counter.js';

/** Options of {@link fixedWindow}. */
export interface FixedWindowOptions extends WindowOptions, SoftOption {
  /** `'clock'` (the default) aligns windows to the epoch; `'first-hit'` opens one at the first admitted hit. */
  start?: 'clock' | 'first-hit';
}

/** One counter a window. The cheapest limit, but a client can spend two windows' quota around their boundary. */
export function fixedWindow(options: FixedWindowOptions): Limit {
  const sizing = windowSizing('fixedWindow', options, 'start', 'soft');
  const start = oneOf('start', options.start ?? 'clock', ['clock', 'first-hit']);
  const soft = toFlag('soft', options.soft);
  return {
    ...baseLimit('fixed-window', sizing, `${start === 'clock' ? 'f' : 'h'}${sizing.windowMs}`),
    start,
    soft,
  };
}

/** A period counter whose periods all have one length. */
export class FixedWindow extends PeriodCounter {
  private readonly aligned: boolean;

  constructor(limit: FixedWindowLimit) {
    super(limit);
    this.aligned = limit.start === 'clock';
  }

  protected endOfPeriod(now: number): number {
    return (this.aligned ? Math.floor(now / this.windowMs) * this.windowMs : now) + this.windowMs;
  }
}
