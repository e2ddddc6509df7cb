import { oneOf } from '../common/options.js';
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

/** Options of {@link fixedWindow}. */
export interface FixedWindowOptions extends WindowOptions {
  /** `'clock'` (the default) aligns windows to the epoch; `'first-hit'` opens one at the first admitted hit. */
  start?: 'clock' | 'first-hit';
}

/** One counter a window. The cheapest limit, but a client can spend two windows' quota around their boundary. */
export function fixedWindow(options: FixedWindowOptions): Limit {
  const sizing = windowSizing('fixedWindow', options, 'start');
  const aligned = oneOf('start', options.start ?? 'clock', ['clock', 'first-hit']) === 'clock';
  return new FixedWindow(sizing, aligned);
}

const ENDS_AT = 0;
const USED = 1;
const WIDTH = 2;

/** A counter that starts afresh when its period ends. Fixed windows and calendar quotas differ only in when that is. */
export abstract class PeriodCounter extends Algorithm {
  readonly width = WIDTH;

  /** The end of a period that opens at `now`. */
  protected abstract endOfPeriod(now: number): number;

  used({ cells }: Rows, row: number, now: number): number {
    return now < cells[row * WIDTH + ENDS_AT] ? cells[row * WIDTH + USED] : 0;
  }

  charge({ cells }: Rows, row: number, now: number, cost: number): number {
    const at = row * WIDTH;
    if (now >= cells[at + ENDS_AT]) {
      cells[at + ENDS_AT] = this.endOfPeriod(now);
      cells[at + USED] = 0;
    }
    cells[at + USED] += cost;
    return cells[at + ENDS_AT] - now;
  }

  drain({ cells }: Rows, row: number, now: number): number {
    return cells[row * WIDTH + ENDS_AT] - now;
  }

  credit({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const at = row * WIDTH;
    if (now < clearAt && cells[at + ENDS_AT] === clearAt) cells[at + USED] = Math.max(0, cells[at + USED] - units);
  }

  // A window stays open when refunds have emptied it.
  override expired({ cells }: Rows, row: number, now: number): boolean {
    return now >= cells[row * WIDTH + ENDS_AT];
  }
}

/** A period counter whose periods all have one length. */
export class FixedWindow extends PeriodCounter {
  readonly algorithm: AlgorithmName = 'fixed-window';

  constructor(
    sizing: Sizing,
    readonly aligned: boolean,
  ) {
    super(sizing, `${aligned ? 'f' : 'h'}${sizing.windowMs}`);
  }

  protected endOfPeriod(now: number): number {
    return (this.aligned ? Math.floor(now / this.windowMs) * this.windowMs : now) + this.windowMs;
  }

  luaArguments(): number[] {
    return [this.windowMs, Number(this.aligned)];
  }

  share(processes: number): Algorithm {
    return new FixedWindow(this.sizing(processes), this.aligned);
  }
}

/** The twin of {@link PeriodCounter}, given Lua for `endOfPeriod`. State: the period's end and the units used. */
export function periodCounterLua(endOfPeriod: string): Omit<LuaTwin, 'parameters'> {
  return {
    load: `
      local used, wasClearAt = 0
      if state and #state == 16 then
        local endsAt, count = unpack('<dd', state)
        if now < endsAt and count % 1 == 0 and ${luaSane('endsAt', 'count')} then used, wasClearAt = count, endsAt end
      end`,
    charge: `
      local clearAt = wasClearAt or ${endOfPeriod}
      local head = pack('<dd', clearAt, used + cost)`,
    drain: `
      local drainedAt = wasClearAt`,
    credit: `
      if wasClearAt == clearAt then keep(i, clearAt, pack('<dd', clearAt, max(0, used - units)), wasClearAt) end`,
  };
}

export const fixedWindowLua: LuaTwin = {
  parameters: ['window', 'aligned'],
  ...periodCounterLua('(aligned == 1 and now - now % window or now) + window'),
};
