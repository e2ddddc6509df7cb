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
    const { table } = this;
    return table === undefined || table.retired ? this.findUnbound(key) : table.find(key);
  }

  add(key: string, now: number): number {
    const { tables, algorithm } = this;
    if (algorithm === undefined) {
      tables.hasPenalties = true;
      tables.trim(now);
    }
    tables.makeRoom(now);
    if (this.table === undefined || this.table.retired)
      this.bind(tables.open(this.id, algorithm?.width ?? PENALTY_WIDTH));
    return (this.table as Table).add(key);
  }

  /** Every key that has a row, expired or not. If rows come and go meanwhile, a key can be given twice. */
  keys(): Iterable<string> {
    return this.tables.get(this.id)?.keys() ?? [];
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

  private findUnbound(key: string): number {
    if (this.algorithm === undefined && !this.tables.hasPenalties) return -1;
    this.bind(this.tables.get(this.id));
    return this.table?.find(key) ?? -1;
  }

  private bind(table: Table | undefined): void {
    this.table = table;
    if (this.algorithm !== undefined) table?.serve(this.algorithm);
  }
}
