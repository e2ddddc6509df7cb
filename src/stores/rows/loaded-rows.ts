import type { Algorithm, Rows } from '../../limits/algorithm.js';
import { PENALTY_WIDTH, penaltyExpiresAt } from '../local/penalty.js';
import type { RowTable } from '../local/row-table.js';
import { decodeRow, encodeRow } from './codec.js';

/** A row to write back. */
export interface RowWrite {
  readonly key: string;
  /** Undefined if the row must be deleted. */
  readonly value: Uint8Array | undefined;
  /** The row may be deleted from this time on, in epoch milliseconds on the store's clock. */
  readonly expiresAt: number;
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

  listOf(): number[] | undefined {
    return this.#list;
  }

  setList(_row: number, list: number[] | undefined): void {
    this.#list = list;
  }

  listResized(): void {}
}

/** The rows that one batch has read, and what it has made of them. */
export class LoadedRows {
  /** By row key. `row` is undefined once the row has been deleted. */
  readonly #used = new Map<string, { before: readonly number[]; row: LoadedRow | undefined }>();

  constructor(private readonly stored: ReadonlyMap<string, Uint8Array>) {}

  /** The rows whose keys start with `prefix`. */
  table(prefix: string, kind: RowKind): RowTable {
    const table = {
      rows: undefined as unknown as Rows,
      find: (key: string): number => {
        const row = this.#find(prefix + key, kind);
        if (row === undefined) return -1;
        row.kind = kind;
        table.rows = row;
        return 0;
      },
      add: (key: string): number => {
        table.rows = this.#replace(prefix + key, new LoadedRow(kind, []));
        return 0;
      },
      delete: (key: string): void => this.#replace(prefix + key, undefined),
    };
    return table;
  }

  /** The rows that have changed. A refusal or a peek changes none. */
  writes(now: number): RowWrite[] {
    const writes: RowWrite[] = [];
    for (const [key, { before, row }] of this.#used) {
      const after = row?.kind.save(row, 0) ?? [];
      if (after.length === before.length && after.every((number, index) => number === before[index])) continue;
      const value = after.length > 0 ? encodeRow(after) : undefined;
      writes.push({ key, value, expiresAt: Math.max(now, row?.kind.expiresAt(row, 0, now) ?? now) });
    }
    return writes;
  }

  #find(key: string, kind: RowKind): LoadedRow | undefined {
    const used = this.#used.get(key);
    if (used !== undefined || !this.stored.has(key)) return used?.row;
    const numbers = decodeRow(this.stored.get(key));
    const row = new LoadedRow(kind, numbers);
    // A row that could not be loaded counts as missing.
    const loaded = row.cells.some((cell, index) => cell !== (index === 0 ? -Infinity : 0)) ? row : undefined;
    this.#used.set(key, { before: loaded === undefined ? [] : numbers, row: loaded });
    return loaded;
  }

  #replace<Row extends LoadedRow | undefined>(key: string, row: Row): Row {
    this.#used.set(key, { before: this.#used.get(key)?.before ?? decodeRow(this.stored.get(key)), row });
    return row;
  }
}
