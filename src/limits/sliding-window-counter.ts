import {
  Algorithm,
  type AlgorithmName,
  type Limit,
  type Rows,
  type Sizing,
  type WindowOptions,
  windowSizing,
} from './limit.js';
import { type LuaTwin, luaSane } from './lua.js';

/**
 * Two clock-aligned counters, the previous one weighed by how much of it the sliding window still covers.
 * Small and smooth, but an estimate: bursts can put more than `limit` into one window.
 */
export function slidingWindowCounter(options: WindowOptions): Limit {
  return new SlidingWindowCounter(windowSizing('slidingWindowCounter', options));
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

class SlidingWindowCounter extends Algorithm {
  readonly algorithm: AlgorithmName = 'sliding-window-counter';
  readonly width = WIDTH;

  constructor(sizing: Sizing) {
    super(sizing, `c${sizing.windowMs}`);
  }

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

  drain({ cells }: Rows, row: number, now: number, units: number): number {
    const { start, previous, current } = this.read(cells, row, now);
    const { windowMs } = this;
    const at =
      current <= units
        ? start + windowMs - Math.floor(((units - current) * windowMs) / previous)
        : start + 2 * windowMs - Math.floor((units * windowMs) / current);
    return Math.max(1, at - now);
  }

  credit({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const { time, start, previous, current } = this.read(cells, row, now);
    const windowsLeft = (clearAt - start) / this.windowMs;
    if (windowsLeft === 2 && current > 0) this.write(cells, row, time, previous, Math.max(0, current - units));
    if (windowsLeft === 1 && previous > 0) this.write(cells, row, time, Math.max(0, previous - units), current);
  }

  luaArguments(): number[] {
    return [this.windowMs];
  }

  share(processes: number): Algorithm {
    return new SlidingWindowCounter(this.sizing(processes));
  }

  // The wait may end late in a window, so the next window's quota can follow at once.
  override leastSpanMs(units: number, cost: number): number {
    return Math.max(0, super.leastSpanMs(units, cost) - this.windowMs);
  }
}

/** State: the time of the last write, and the counts of the window before it and of its own. */
export const slidingWindowCounterLua: LuaTwin = {
  parameters: ['window'],
  load: `
    local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
    if state and #state == 24 then
      local written, before, within = unpack('<ddd', state)
      if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and ${luaSane('written', 'before + within')} then
        local wasStart = written - written % window
        if written > now then time = written end
        if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
        used, wasClearAt = current, wasStart + 2 * window
        if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
      end
    end`,
  charge: `
    local clearAt, head = start + 2 * window, pack('<ddd', time, previous, current + cost)`,
  drain: `
    local drainedAt = max(now + 1, current <= units
      and start + window - floor((units - current) * window / previous)
      or start + 2 * window - floor(units * window / current))`,
  credit: `
    local windowsLeft = (clearAt - start) / window
    if windowsLeft == 2 and current > 0 then current = max(0, current - units)
    elseif windowsLeft == 1 and previous > 0 then previous = max(0, previous - units)
    else return end
    keep(i, start + 2 * window, pack('<ddd', time, previous, current), wasClearAt)`,
};
