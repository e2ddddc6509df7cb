import type { Algorithm, Observation } from '../../limits/algorithm.js';
import type { LimitResult } from '../call.js';
import { openRow, type RowTable } from './row-table.js';

/** One limit of one limiter, on its rows. Its fields are the result of the last `measure`. */
export class Counter implements LimitResult {
  readonly limit: number;
  remaining = 0;
  resetAfterMs = 0;
  retryAfterMs = 0;

  constructor(
    readonly algorithm: Algorithm,
    readonly table: RowTable,
  ) {
    this.limit = algorithm.capacity;
  }

  fits(key: string, cost: number, now: number): boolean {
    return this.limit > 0 && this.usedBy(key, now) + this.roomNeeded(key, cost) <= this.limit;
  }

  /** Works out the result for `cost`, having charged it if it fits and `charge` is set. */
  measure(key: string, cost: number, charge: boolean, now: number, slot?: number): void {
    this.measureRow(this.table.find(key), key, cost, charge, now, slot);
  }

  /** `measure`, for a key whose row has just been looked for. `found` is that row, or -1. */
  protected measureRow(found: number, key: string, cost: number, charge: boolean, now: number, slot?: number): void {
    const { algorithm, table, limit } = this;
    const used = this.used(found, now);
    const needed = this.roomNeeded(key, cost);
    if (charge && cost > 0 && used + needed <= limit) {
      const row = found < 0 ? table.add(key, now) : found;
      this.remaining = limit - used - cost;
      this.retryAfterMs = 0;
      this.resetAfterMs = algorithm.charge(table.rows, row, now, cost, slot);
      table.onCharged?.(now);
    } else {
      this.inspect(found, used, needed, now);
    }
  }

  /** A copy of the last result, which was for `key` at `now`. */
  result(_key: string, _now: number): LimitResult {
    const { limit, remaining, resetAfterMs, retryAfterMs } = this;
    return { limit, remaining, resetAfterMs, retryAfterMs };
  }

  /** Charges `units`, whether or not they fit. Returns the charge's `clearAt`. */
  charge(key: string, units: number, now: number): number {
    const row = openRow(this.table, key, now);
    const resetAfterMs = this.algorithm.charge(this.table.rows, row, now, units);
    this.table.onCharged?.(now);
    return now + resetAfterMs;
  }

  /** Charges `extra` more units. If that is below 0, it gives units of the charge that clears at `clearAt` back. */
  adjust(key: string, extra: number, clearAt: number, now: number): void {
    if (extra > 0 && !this.algorithm.holdsSlots) this.charge(key, extra, now);
    const row = extra < 0 ? this.table.find(key) : -1;
    if (row >= 0) this.algorithm.refund(this.table.rows, row, now, -extra, clearAt);
  }

  /** Adds an earlier charge. In the result, `resetAfterMs` is that charge's own, and 0 if it no longer counts. */
  backfill(key: string, units: number, clearAt: number, now: number): LimitResult {
    const { table, limit } = this;
    const row = clearAt > now ? openRow(table, key, now) : table.find(key);
    this.resetAfterMs = clearAt > now ? this.algorithm.backfill(table.rows, row, now, units, clearAt) - now : 0;
    this.remaining = limit - this.used(row, now);
    this.retryAfterMs = 0;
    table.onCharged?.(now);
    return this.result(key, now);
  }

  /** Makes `row`, which the table has just found or added, agree with a shared store. */
  follow(row: number, seen: Observation, now: number): void {
    this.algorithm.follow(this.table.rows, row, now, seen);
    this.table.onCharged?.(now);
  }

  /** The units that the key has used. */
  usedBy(key: string, now: number): number {
    return this.used(this.table.find(key), now);
  }

  /** The free units that a call must find. */
  protected roomNeeded(_key: string, cost: number): number {
    return cost;
  }

  private used(row: number, now: number): number {
    return row < 0 ? 0 : this.algorithm.used(this.table.rows, row, now);
  }

  private inspect(row: number, used: number, needed: number, now: number): void {
    const { algorithm, table, limit } = this;
    this.remaining = limit - used;
    this.resetAfterMs = 0;
    this.retryAfterMs = needed > limit || limit === 0 ? Infinity : 0;
    if (used === 0) return;
    this.resetAfterMs = algorithm.timeUntil(table.rows, row, now, 0);
    if (this.retryAfterMs > 0 || used + needed <= limit) return;
    this.retryAfterMs = algorithm.timeUntil(table.rows, row, now, limit - needed);
    table.onRefused?.(row);
  }
}
