import { Algorithm, type Observation, type Rows } from './algorithm.js';
import { baseLimit, type Limit, type WindowOptions, windowSizing } from './limit.js';

/**
 * Two clock-aligned counters, the previous one weighed by how much of it the sliding window still covers.
 * Small and smooth, but an estimate: bursts can put more than `limit` into one window.
 */
export function slidingWindowCounter(options: WindowOptions): Limit {
  const sizing = windowSizing('slidingWindowCounter', options);
  return baseLimit('sliding-window-counter', sizing, `c${sizing.windowMs}`);
}

const TIME = 0;
const PREVIOUS = 1;
const CURRENT = 2;
const WIDTH = 3;

/** A row as it stands at `time`, in the window from `start`. */
interface Counts {
  time: number;
  start: number;
  previous: number;
  current: number;
}

/** The counts of the current window and of the one before it. */
export class SlidingWindowCounter extends Algorithm {
  readonly width = WIDTH;

  private read(cells: Float64Array, row: number, now: number): Counts {
    const at = row * WIDTH;
    const written = cells[at + TIME];
    const time = Math.max(now, written);
    const start = Math.floor(time / this.windowMs) * this.windowMs;
    const rolled = written < start;
    const last = written >= start - this.windowMs ? cells[at + CURRENT] : 0;
    return { time, start, previous: rolled ? last : cells[at + PREVIOUS], current: rolled ? 0 : last };
  }

  private write(cells: Float64Array, row: number, time: number, previous: number, current: number): void {
    cells[row * WIDTH + TIME] = time;
    cells[row * WIDTH + PREVIOUS] = previous;
    cells[row * WIDTH + CURRENT] = current;
  }

  used({ cells }: Rows, row: number, now: number): number {
    const { time, start, previous, current } = this.read(cells, row, now);
    return Math.ceil((previous * (start + this.windowMs - time)) / this.windowMs) + current;
  }

  charge({ cells }: Rows, row: number, now: number, cost: number): number {
    const { time, start, previous, current } = this.read(cells, row, now);
    this.write(cells, row, time, previous, current + cost);
    return start + 2 * this.windowMs - now;
  }

  timeUntil({ cells }: Rows, row: number, now: number, units: number): number {
    const { start, previous, current } = this.read(cells, row, now);
    const { windowMs } = this;
    const at =
      current <= units
        ? start + windowMs - Math.floor(((units - current) * windowMs) / previous)
        : start + 2 * windowMs - Math.floor((units * windowMs) / current);
    return Math.max(1, at - now);
  }

  refund({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const { time, start, previous, current } = this.read(cells, row, now);
    const windowsLeft = (clearAt - start) / this.windowMs;
    if (windowsLeft === 2 && current > 0) this.write(cells, row, time, previous, Math.max(0, current - units));
    if (windowsLeft === 1 && previous > 0) this.write(cells, row, time, Math.max(0, previous - units), current);
  }

  backfill({ cells }: Rows, row: number, now: number, units: number, clearAt: number): number {
    const { time, start, previous, current } = this.read(cells, row, now);
    const windowsLeft = Math.min(2, (clearAt - start) / this.windowMs);
    if (windowsLeft === 2) this.write(cells, row, time, previous, current + units);
    else if (windowsLeft === 1) this.write(cells, row, time, previous + units, current);
    else return now;
    return start + windowsLeft * this.windowMs;
  }

  follow(rows: Rows, row: number, now: number, { used, charged, clearAt }: Observation): void {
    const { windowMs } = this;
    const { time, start, previous, current } = this.read(rows.cells, row, now);
    // Other processes' hits are taken to be spread evenly over the time since this row was written.
    const unseen = Math.max(0, used - charged - this.used(rows, row, now));
    const since = Math.max(rows.cells[row * WIDTH + TIME], time - windowMs);
    const unseenInCurrent = since >= start ? unseen : Math.ceil((unseen * (time - start)) / (time - since));
    const inCurrent = clearAt > start + windowMs ? Math.min(used, current + charged + unseenInCurrent) : 0;
    const weight = (start + windowMs - time) / windowMs;
    const agrees = Math.ceil(previous * weight) + inCurrent === used;
    this.write(rows.cells, row, time, agrees ? previous : Math.floor((used - inCurrent) / weight), inCurrent);
  }

  // The wait may end late in a window, so the next window's quota can follow at once.
  override minSpanMs(units: number, cost: number): number {
    return Math.max(0, super.minSpanMs(units, cost) - this.windowMs);
  }
}
