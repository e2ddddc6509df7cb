import type { Rows, Standing } from '../../limits/algorithm.js';
import { SLOT_WAIT_MS, SlotAlgorithm } from '../../limits/concurrency.js';
import type { Limit } from '../../limits/limit.js';
import type { HeldSlots } from '../call.js';
import type { DroppedSlots } from '../dropped-slots.js';
import type { RowTable } from '../local/row-table.js';

// Slots in the memory store end with their process, so they need no expiry and no renewal. A count is enough.

const WIDTH = 2;
/** Tells a row from the key's earlier rows, so that a call from before a reset cannot release a later call's slots. */
const GENERATION = 0;
const USED = 1;

let generations = 0;

/** The number of slots that each key holds. */
export class SlotCount extends SlotAlgorithm {
  readonly width = WIDTH;

  constructor(
    limit: Limit,
    readonly dropped: DroppedSlots,
  ) {
    super(limit);
  }

  /** Asked when a call finds slots taken, which is when it matters whether their decisions still exist. */
  override timeUntil(): number {
    this.dropped.watchRecent();
    return SLOT_WAIT_MS;
  }

  used({ cells }: Rows, row: number): number {
    return cells[row * WIDTH + USED];
  }

  charge({ cells }: Rows, row: number, _now: number, cost: number): number {
    const at = row * WIDTH;
    if (cells[at + GENERATION] === -Infinity) cells[at + GENERATION] = ++generations;
    cells[at + USED] += cost;
    return SLOT_WAIT_MS;
  }

  override chargeInPlace(rows: Rows, row: number, now: number, cost: number, standing: Standing): boolean {
    const remaining = this.size - this.used(rows, row) - cost;
    if (remaining < 0) return false;
    standing.remaining = remaining;
    standing.resetAfterMs = this.charge(rows, row, now, cost);
    return true;
  }

  /** Nothing to do: the memory store follows no other store. */
  follow(): void {}
}

/** The slots that the calls of one limiter or rule hold, over all keys. */
export interface SlotTally {
  held: number;
}

/** One call's slots in a {@link SlotCount}. Make it just after the charge. */
export class CountedSlots implements HeldSlots {
  private readonly generation: number;

  constructor(
    private readonly table: RowTable,
    private readonly key: string,
    private units: number,
    private readonly tally: SlotTally,
  ) {
    const row = table.find(key);
    this.generation = table.rows.cells[row * WIDTH + GENERATION];
    tally.held += units;
  }

  release(): boolean {
    const { table, units } = this;
    this.units = 0;
    this.tally.held -= units;
    const row = units > 0 ? table.find(this.key) : -1;
    if (row < 0) return false;
    const { cells } = table.rows;
    if (cells[row * WIDTH + GENERATION] !== this.generation) return false;
    cells[row * WIDTH + USED] -= units;
    return true;
  }
}
