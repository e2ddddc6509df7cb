import type { Algorithm, Rows } from '../../limits/algorithm.js';
import { PENALTY_WIDTH, penaltyExpiresAt } from '../local/penalty.js';
import type { RowTable } from '../local/row-table.js';
import { decodeRow, encodeRow } from './codec.js';
import { rowKeyOf } from './keys.js';

/** The expiry of a row that is kept for good. It fits an integer column. */
export const LATEST_EXPIRY = Number.MAX_SAFE_INTEGER;

/** Gives the bytes of a row, or undefined if it does not exist. A `Map` fits. Each row is asked for once. */
export interface StoredRows {
  get(key: string): Uint8Array | undefined;
  /** Whether any row's key starts with `prefix`. Where each `get` is a query, this saves one for most calls. */
  hasAny?(prefix: string): boolean;
}

/** A row to write back. */
export interface RowWrite {
  readonly key: string;
  /** Undefined if the row must be deleted. */
  readonly value: Uint8Array | undefined;
  /** The row may be deleted from this time on, in whole epoch milliseconds on the store's clock. */
  readonly expiresAt: number;
  /** Whether the row held nothing before. */
  readonly isNew: boolean;
}

/** How one kind of row is turned into numbers, and back. */
export type RowKind = Pick<Algorithm, 'width' | 'save' | 'load' | 'expiresAt'>;

/** The rows of penalties. */
export const PENALTY_ROWS: RowKind = {
  width: PENALTY_WIDTH,
  save: ({ cells }) => [...cells],
  load({ cells }, _row, numbers): void {
    if (numbers.length === PENALTY_WIDTH) cells.set(numbers);
  },
  expiresAt: penaltyExpiresAt,
};

/** One key's row, decoded for the time of a batch. */
class LoadedRow implements Rows {
  readonly cells: Float64Array;
  #list: number[] | undefined;

  /** `kind` is that of the limit which used the row last. */
  constructor(
    public kind: RowKind,
    numbers: readonly number[],
  ) {
    this.cells = new Float64Array(kind.width);
    this.cells[0] = -Infinity;
    kind.load(this, 0, numbers);
  }

  get isBlank(): boolean {
    return this.cells[0] === -Infinity && this.cells.every((cell, index) => index === 0 || cell === 0);
  }

  listOf(): number[] | undefined {
    return this.#list;
  }

  setList(_row: number, list: number[] | undefined): void {
    this.#list = list;
  }

  listResized(): void {}
}

const NO_ROWS: StoredRows = new Map();

/** What a batch knows of one row key. */
interface Entry {
  readonly rowKey: string;
  /** The numbers that are stored. */
  readonly before: readonly number[];
  /** Undefined if the row is missing, or has been deleted. */
  row: LoadedRow | undefined;
}

/** The rows under one prefix, as one limit sees them. Limits that share their counts share `entries`. */
class LoadedTable implements RowTable {
  rows!: Rows;

  constructor(
    private readonly stored: StoredRows,
    private readonly entries: Map<string, Entry>,
    private readonly prefix: string,
    private readonly kind: RowKind,
  ) {}

  find(key: string): number {
    const { row } = this.#entryOf(key);
    if (row === undefined) return -1;
    row.kind = this.kind;
    this.rows = row;
    return 0;
  }

  add(key: string): number {
    this.#entryOf(key).row = new LoadedRow(this.kind, []);
    return this.find(key);
  }

  delete(key: string): void {
    this.#entryOf(key).row = undefined;
  }

  #entryOf(key: string): Entry {
    let entry = this.entries.get(key);
    if (entry === undefined) {
      const rowKey = rowKeyOf(this.prefix, key);
      const before = decodeRow(this.stored.get(rowKey));
      const row = before.length > 0 ? new LoadedRow(this.kind, before) : undefined;
      // A row that could not be loaded counts as missing.
      entry = { rowKey, before, row: row?.isBlank ? undefined : row };
      this.entries.set(key, entry);
    }
    return entry;
  }
}

/** The rows that one batch has read, and what it has made of them. */
export class LoadedRows {
  /** By prefix, and then by the limiter's key. */
  readonly #entries = new Map<string, Map<string, Entry>>();

  constructor(private readonly stored: StoredRows) {}

  /** The rows whose keys start with `prefix`. */
  table(prefix: string, kind: RowKind): RowTable {
    // Most limiters have blocked nobody.
    const stored = kind === PENALTY_ROWS && this.stored.hasAny?.(prefix) === false ? NO_ROWS : this.stored;
    const entries = this.#entries.get(prefix) ?? new Map<string, Entry>();
    this.#entries.set(prefix, entries);
    return new LoadedTable(stored, entries, prefix, kind);
  }

  /** The rows that have changed. A refusal or a peek changes none. */
  writes(now: number): RowWrite[] {
    const writes: RowWrite[] = [];
    for (const entries of this.#entries.values()) {
      for (const { rowKey, before, row } of entries.values()) {
        const after = row?.kind.save(row, 0) ?? [];
        if (after.length === before.length && after.every((number, index) => number === before[index])) continue;
        const value = after.length > 0 ? encodeRow(after) : undefined;
        const expiresAt = Math.ceil(Math.min(LATEST_EXPIRY, Math.max(now, row?.kind.expiresAt(row, 0, now) ?? now)));
        writes.push({ key: rowKey, value, expiresAt, isNew: before.length === 0 });
      }
    }
    return writes;
  }
}
