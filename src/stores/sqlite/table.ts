import type { RowWrite, StoredRows } from '../rows/apply-batch.js';
import type { RowRange } from '../rows/blocks.js';
import { SWEEP_KEY } from '../rows/keys.js';
import { LATEST_EXPIRY } from '../rows/loaded-rows.js';
import { SWEEP_STEP, type SweepStep } from '../rows/sweeper.js';

// SQLite's statements, apart from any driver. The caller provides the transaction around them.

/** A value that is bound to a `?`. */
export type SqliteValue = string | number | Uint8Array;

/** A prepared statement. */
export interface SqliteStatement {
  /** The first row, as an object with a BLOB as a `Uint8Array`. Undefined or null if there is none. */
  get(...parameters: SqliteValue[]): unknown;
  run(...parameters: SqliteValue[]): unknown;
}

type Row<Columns> = Columns | null | undefined;

/** The table of rows in one SQLite database. No statement has more than three parameters. */
export class SqliteTable implements StoredRows {
  readonly #select: SqliteStatement;
  readonly #next: SqliteStatement;
  readonly #upsert: SqliteStatement;
  readonly #delete: SqliteStatement;
  readonly #look: SqliteStatement;
  readonly #deleteExpired: SqliteStatement;
  readonly #first: SqliteStatement;

  /** Makes the table if it is missing. `name` is quoted. Without a rowid, a write changes one row of one tree. */
  constructor(prepare: (sql: string) => SqliteStatement, name: string) {
    const columns = 'key TEXT PRIMARY KEY, value BLOB NOT NULL, expires_at INTEGER NOT NULL';
    prepare(`CREATE TABLE IF NOT EXISTS ${name} (${columns}) WITHOUT ROWID`).run();
    this.#select = prepare(`SELECT value FROM ${name} WHERE key = ?`);
    this.#next = prepare(`SELECT key, value FROM ${name} WHERE key > ? AND key < ? ORDER BY key LIMIT 1`);
    this.#upsert = prepare(`INSERT INTO ${name} (key, value, expires_at) VALUES (?, ?, ?)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at`);
    this.#delete = prepare(`DELETE FROM ${name} WHERE key = ?`);
    this.#look = prepare(`SELECT count(*) AS seen, total(expires_at <= ?) AS expired, max(key) AS last
      FROM (SELECT key, expires_at FROM ${name} WHERE key > ? ORDER BY key LIMIT ${SWEEP_STEP})`);
    this.#deleteExpired = prepare(`DELETE FROM ${name} WHERE key > ? AND key <= ? AND expires_at <= ?`);
    this.#first = prepare(`SELECT key FROM ${name} LIMIT 1`);
  }

  /** Whether it has no rows at all. */
  get isEmpty(): boolean {
    return !this.#first.get();
  }

  get(key: string): Uint8Array | undefined {
    return (this.#select.get(key) as Row<{ value: Uint8Array }>)?.value;
  }

  /** The first `count` rows between two keys. */
  range(after: string, before: string, count: number): RowRange['rows'] {
    const rows: [string, Uint8Array][] = [];
    while (rows.length < count) {
      const row = this.#next.get(rows.at(-1)?.[0] ?? after, before) as Row<{ key: string; value: Uint8Array }>;
      if (!row) break;
      rows.push([row.key, row.value]);
    }
    return rows;
  }

  hasAny(prefix: string): boolean {
    // `~` sorts after every character that a row key can hold.
    return this.range(prefix, `${prefix}~`, 1).length > 0;
  }

  /** Stores what `applyBatch` gave. */
  write(writes: readonly RowWrite[]): void {
    for (const { key, value, expiresAt } of writes) {
      if (value === undefined) this.#delete.run(key);
      else this.#upsert.run(key, value, expiresAt);
    }
  }

  /** Deletes the expired rows among the next few. In a small table where nothing has expired, it writes nothing. */
  sweep(now: number): SweepStep {
    const after = new TextDecoder().decode(this.get(SWEEP_KEY));
    // A connection can be set to give every integer as a bigint.
    const step = this.#look.get(now, after) as { seen: number | bigint; expired: number; last: string };
    const seen = Number(step.seen);
    if (step.expired > 0) this.#deleteExpired.run(after, step.last, now);
    if (seen === SWEEP_STEP) this.#upsert.run(SWEEP_KEY, new TextEncoder().encode(step.last), LATEST_EXPIRY);
    else this.#delete.run(SWEEP_KEY);
    return { seen, deleted: step.expired };
  }
}
