import type { Algorithm, Rows } from '../../limits/algorithm.js';
import { PENALTY_WIDTH } from '../local/penalty.js';
import type { RowTable } from '../local/row-table.js';
import type { Table } from './table.js';
import type { Tables } from './tables.js';

/** A lasting way to one table. The table itself is made for its first key, and dropped when it is empty. */
export class TableHandle implements RowTable {
  private table: Table | undefined = undefined;

  /** Without an `algorithm`, it is a table of penalties. */
  constructor(
    private readonly tables: Tables,
    private readonly id: string,
    private readonly algorithm: Algorithm | undefined,
  ) {}

  get rows(): Rows {
    return (this.table as Table).page;
  }

  find(key: string): number {
    if (this.table === undefined || this.table.retired) {
      if (this.algorithm === undefined && !this.tables.hasPenalties) return -1;
      this.bind(this.tables.get(this.id));
    }
    return this.table === undefined ? -1 : this.table.find(key);
  }

  add(key: string, now: number): number {
    if (this.algorithm === undefined) {
      this.tables.hasPenalties = true;
      this.tables.trim(now);
    }
    const table = this.tables.open(this.id, this.algorithm?.width ?? PENALTY_WIDTH, now);
    if (table !== this.table) this.bind(table);
    return table.add(key);
  }

  delete(key: string): void {
    this.tables.get(this.id)?.delete(key);
  }

  onCharged(now: number): void {
    this.tables.trim(now);
  }

  onRefused(row: number): void {
    (this.table as Table).page.refused[row] = 1;
  }

  private bind(table: Table | undefined): void {
    this.table = table;
    if (this.algorithm !== undefined) table?.serve(this.algorithm);
  }
}
