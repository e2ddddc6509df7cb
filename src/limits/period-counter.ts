import { Algorithm, type Observation, type Rows } from './algorithm.js';

const ENDS_AT = 0;
const USED = 1;
const WIDTH = 2;

/** A counter that starts from 0 when its period ends. Fixed windows and calendar quotas differ only in when that is. */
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

  timeUntil({ cells }: Rows, row: number, now: number): number {
    return cells[row * WIDTH + ENDS_AT] - now;
  }

  refund({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const at = row * WIDTH;
    if (now < clearAt && cells[at + ENDS_AT] === clearAt) cells[at + USED] = Math.max(0, cells[at + USED] - units);
  }

  backfill({ cells }: Rows, row: number, now: number, units: number, clearAt: number): number {
    const at = row * WIDTH;
    if (now >= cells[at + ENDS_AT]) {
      cells[at + ENDS_AT] = Math.min(clearAt, this.endOfPeriod(now));
      cells[at + USED] = 0;
    }
    // Processes open 'first-hit' windows at slightly different times. Two that overlap by half are the same window.
    if (clearAt <= cells[at + ENDS_AT] - this.windowMs / 2) return now;
    cells[at + USED] += units;
    return cells[at + ENDS_AT];
  }

  follow({ cells }: Rows, row: number, _now: number, { used, clearAt }: Observation): void {
    cells[row * WIDTH + ENDS_AT] = clearAt;
    cells[row * WIDTH + USED] = used;
  }

  override leaseMs(resetAfterMs: number): number {
    return resetAfterMs;
  }

  // A window stays open when refunds have emptied it.
  override expired({ cells }: Rows, row: number, now: number): boolean {
    return now >= cells[row * WIDTH + ENDS_AT];
  }
}
