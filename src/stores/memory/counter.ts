import { escapeName } from '../../common/text.js';
import type { Algorithm } from '../../limits/limit.js';
import type { LimitResult, Shortcut } from '../store.js';
import type { Guards } from './guards.js';
import type { Table } from './table.js';
import type { Tables } from './tables.js';

/** One limit of one limiter, bound to its table. Its fields are the reading of the last call. */
export class Counter implements Shortcut {
  readonly size: number;
  room = 0;
  resetAfterMs = 0;
  waitMs = 0;
  at = 0;
  private readonly id: string;
  private table: Table | undefined = undefined;

  constructor(
    private readonly name: string,
    private readonly limit: Algorithm,
    private readonly tables: Tables,
    private readonly guards: Guards,
  ) {
    this.size = limit.size;
    this.id = `${escapeName(name)}:${limit.stateId}`;
  }

  decide(key: string, cost: number, charge: boolean): boolean {
    if (this.guards.inUse && this.guards.has(this.name, key)) return false;
    const now = this.tables.clock();
    this.at = now;
    this.measure(key, cost, charge, now);
    return true;
  }

  fits(key: string, cost: number, now: number): boolean {
    return this.size > 0 && this.used(this.find(key), now) + cost <= this.size;
  }

  /** Takes the reading for `cost`, having charged it if it fits and `charge` is set. */
  measure(key: string, cost: number, charge: boolean, now: number): void {
    const { size } = this;
    const row = this.find(key);
    const used = this.used(row, now);
    if (charge && cost > 0 && used + cost <= size) {
      this.room = size - used - cost;
      this.waitMs = 0;
      this.resetAfterMs = this.charge(key, row, cost, now);
    } else {
      this.inspect(row, used, cost, now);
    }
  }

  /** A copy of the reading. */
  read(): LimitResult {
    return { size: this.size, room: this.room, resetAfterMs: this.resetAfterMs, waitMs: this.waitMs };
  }

  /** Charges `units` more, or gives back that many fewer of the charge that clears at `clearAt`. */
  adjust(key: string, units: number, clearAt: number, now: number): void {
    const row = this.find(key);
    if (units > 0) this.charge(key, row, units, now);
    else if (units < 0 && row >= 0) this.limit.credit((this.table as Table).page, row, now, -units, clearAt);
  }

  forget(key: string): void {
    this.tables.get(this.id)?.delete(key);
  }

  private used(row: number, now: number): number {
    return row < 0 ? 0 : this.limit.used((this.table as Table).page, row, now);
  }

  private inspect(row: number, used: number, cost: number, now: number): void {
    const { limit, size } = this;
    this.room = size - used;
    this.resetAfterMs = 0;
    this.waitMs = cost > size || size === 0 ? Infinity : 0;
    if (used === 0) return;
    const { page } = this.table as Table;
    this.resetAfterMs = limit.drain(page, row, now, 0);
    if (this.waitMs > 0 || used + cost <= size) return;
    this.waitMs = limit.drain(page, row, now, size - cost);
    page.refused[row] = 1;
  }

  private charge(key: string, found: number, cost: number, now: number): number {
    const row = found < 0 ? this.add(key, now) : found;
    const resetAfterMs = this.limit.charge((this.table as Table).page, row, now, cost);
    this.tables.trim(now);
    return resetAfterMs;
  }

  private find(key: string): number {
    if (this.table === undefined || this.table.retired) this.bind(this.tables.get(this.id));
    return this.table === undefined ? -1 : this.table.find(key);
  }

  private add(key: string, now: number): number {
    const table = this.tables.open(this.id, this.limit.width, now);
    if (table !== this.table) this.bind(table);
    return table.add(key);
  }

  private bind(table: Table | undefined): void {
    this.table = table;
    table?.serve(this.limit);
  }
}
