import { DAY_MS } from '../../common/duration.js';
import type { Rows } from '../../limits/algorithm.js';
import type { Claim } from '../call.js';
import { openRow, type RowTable } from './row-table.js';

// A key's penalty is its block and its record of offences. It belongs to the limiter's name, not to a limit, so no
// change of tier or per-call limit avoids a block. Redis runs the same steps in stores/redis/lua/penalty.ts.

/** How long unsettled charges prevent a lockout. Only those of a process that died stay unsettled so long. */
export const PENDING_MS = 60_000;

/** Cells in a penalty's row. */
export const PENALTY_WIDTH = 5;

const BLOCKED_UNTIL = 0;
const OFFENCES = 1;
/** 1 from an offence until the next admission, so that one run of refusals is one offence. */
const PUNISHED = 2;
/** The units of provisional charges that are not yet settled. */
const PENDING = 3;
const PENDING_UNTIL = 4;

/** The end of the row's block, which may be in the past. */
export function blockedUntil({ cells }: Rows, row: number): number {
  return cells[row * PENALTY_WIDTH + BLOCKED_UNTIL];
}

/** The time from which forgetting the row changes nothing. Offences are remembered for a day after their block. */
export function penaltyExpiresAt({ cells }: Rows, row: number): number {
  const at = row * PENALTY_WIDTH;
  const offencesUntil = cells[at + BLOCKED_UNTIL] + (cells[at + OFFENCES] > 0 ? DAY_MS : 0);
  return Math.max(offencesUntil, cells[at + PENDING] > 0 ? cells[at + PENDING_UNTIL] : -Infinity);
}

/** The penalties of one limiter's keys. */
export class Penalties {
  constructor(readonly table: RowTable) {}

  /** How much longer the key is blocked, or 0. */
  blockedMs(key: string, now: number): number {
    const row = this.table.find(key);
    return row < 0 ? 0 : Math.max(0, blockedUntil(this.table.rows, row) - now);
  }

  /** Blocks the key, unless it is already blocked for longer. */
  block(key: string, durationMs: number, now: number): void {
    const cells = this.#edit(openRow(this.table, key, now), now);
    cells[BLOCKED_UNTIL] = Math.max(cells[BLOCKED_UNTIL], now + durationMs);
  }

  /** Notes an admission under a lockout. */
  admit({ limitSet, key, cost }: Claim, now: number): void {
    const row = limitSet.provisional ? openRow(this.table, key, now) : this.table.find(key);
    if (row < 0 || (!limitSet.provisional && this.#read(row, PUNISHED) === 0)) return;
    const cells = this.#edit(row, now);
    cells[PUNISHED] = 0;
    if (!limitSet.provisional) return;
    cells[PENDING] += cost;
    cells[PENDING_UNTIL] = now + PENDING_MS;
  }

  /** Notes that a provisional charge has been settled. */
  settle({ key, cost }: Claim, now: number): void {
    const row = this.table.find(key);
    const pending = row < 0 ? 0 : this.#pending(row, now);
    if (pending > 0) this.#edit(row, now)[PENDING] = Math.max(0, pending - cost);
  }

  /** Notes a refusal of a call that was `shortfall` units too large, and blocks the key if that is an offence. */
  refuse({ limitSet: { lockoutMs }, key }: Claim, shortfall: number, now: number): void {
    const row = openRow(this.table, key, now);
    const offences = this.#offences(row, now);
    if ((offences > 0 && this.#read(row, PUNISHED) === 1) || this.#pending(row, now) >= shortfall) return;
    const cells = this.#edit(row, now);
    cells[BLOCKED_UNTIL] = now + lockoutMs[Math.min(offences, lockoutMs.length - 1)];
    cells[OFFENCES] = offences + 1;
    cells[PUNISHED] = 1;
  }

  /** Makes the key's block agree with a shared store. Under a lockout, a block is taken to be for an offence. */
  follow({ limitSet, key }: Claim, blockedMs: number, now: number): void {
    if (this.blockedMs(key, now) === blockedMs) return;
    const cells = this.#edit(openRow(this.table, key, now), now);
    if (blockedMs > 0 && limitSet.lockoutMs.length > 0 && cells[BLOCKED_UNTIL] <= now) {
      cells[OFFENCES]++;
      cells[PUNISHED] = 1;
    }
    cells[BLOCKED_UNTIL] = now + blockedMs;
  }

  #read(row: number, cell: number): number {
    return this.table.rows.cells[row * PENALTY_WIDTH + cell];
  }

  #offences(row: number, now: number): number {
    return now < this.#read(row, BLOCKED_UNTIL) + DAY_MS ? this.#read(row, OFFENCES) : 0;
  }

  #pending(row: number, now: number): number {
    return now < this.#read(row, PENDING_UNTIL) ? this.#read(row, PENDING) : 0;
  }

  /** The row's cells, ready to be written: what has expired is cleared, so that a later time cannot revive it. */
  #edit(row: number, now: number): Float64Array {
    const cells = this.table.rows.cells.subarray(row * PENALTY_WIDTH, (row + 1) * PENALTY_WIDTH);
    cells[OFFENCES] = this.#offences(row, now);
    cells[PENDING] = this.#pending(row, now);
    return cells;
  }
}
