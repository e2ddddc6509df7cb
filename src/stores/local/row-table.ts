import type { Rows } from '../../limits/algorithm.js';

/** The rows of one limit of one limiter, or of that limiter's penalties, by key. */
export interface RowTable {
  /** Holds the row that was last found or added. */
  readonly rows: Rows;
  /** The key's row, or -1. */
  find(key: string): number;
  /** Gives a new row to a key that has none. */
  add(key: string, now: number): number;
  delete(key: string): void;
  /** Hears that the last row was charged, and so may have grown. A bounded store may now evict any row. */
  onCharged?(now: number): void;
  /** Hears that the row's key was refused. */
  onRefused?(row: number): void;
}

/** The key's row, added if it has none. */
export function openRow(table: RowTable, key: string, now: number): number {
  const row = table.find(key);
  return row < 0 ? table.add(key, now) : row;
}
