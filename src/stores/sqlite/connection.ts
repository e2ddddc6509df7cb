import type { Timers } from '../remote/timers.js';
import { type SqliteStatement, SqliteTable } from './table.js';

/** What Headgate uses of a database from better-sqlite3, `node:sqlite` or `bun:sqlite`. */
export interface SqliteDatabase {
  prepare(sql: string): unknown;
  exec(sql: string): unknown;
}

// The drivers give SQLite's error codes in three different ways, but all pass on its messages.
/** Another connection has the lock, or the application is using this one. */
const BUSY = /is locked|is busy|locking protocol|within a transaction/;
const RETRY_AFTER_MS = 1;

/** What is prepared once the database has been set up. */
interface Prepared {
  readonly table: SqliteTable;
  readonly begin: SqliteStatement;
  readonly commit: SqliteStatement;
}

/** Runs transactions on the user's connection. It waits for a lock with timers, so the event loop goes on. */
export class SqliteConnection {
  /** Whether the database has ever been set up. */
  hasStarted = false;
  #prepared: Prepared | undefined;

  constructor(
    private readonly database: SqliteDatabase,
    private readonly tableName: string,
    private readonly timers: Timers,
  ) {}

  /** Runs `work` with the write lock, and commits. After `signal` has fired, it does not start. */
  transaction<Result>(signal: AbortSignal, work: (table: SqliteTable) => Result): Promise<Result> {
    return this.whenFree(signal, () => {
      this.#prepared ??= this.#setUp();
      const { table, begin, commit } = this.#prepared;
      begin.run();
      try {
        const result = work(table);
        commit.run();
        return result;
      } catch (error) {
        this.#rollBack();
        // If the table was dropped, the next transaction makes it again.
        this.#prepared = undefined;
        throw error;
      }
    });
  }

  /** Tries `work` until it does not find the database locked. */
  async whenFree<Result>(signal: AbortSignal, work: () => Result): Promise<Result> {
    for (;;) {
      signal.throwIfAborted();
      try {
        return this.#withoutWaiting(work);
      } catch (error) {
        if (!BUSY.test((error as Error).message)) throw error;
      }
      await new Promise<void>((resolve) => this.timers.after(RETRY_AFTER_MS, resolve, true));
    }
  }

  prepare(sql: string): SqliteStatement {
    return this.database.prepare(sql) as SqliteStatement;
  }

  /** SQLite waits for a lock by sleeping. That is off during `work` only, since the application may rely on it. */
  #withoutWaiting<Result>(work: () => Result): Result {
    const { timeout } = this.prepare('PRAGMA busy_timeout').get() as { timeout: number | bigint };
    if (Number(timeout) === 0) return work();
    this.database.exec('PRAGMA busy_timeout = 0');
    try {
      return work();
    } finally {
      this.database.exec(`PRAGMA busy_timeout = ${timeout}`);
    }
  }

  #setUp(): Prepared {
    // This fails while the application has a transaction open, whose rollback would take the new table with it.
    this.database.exec('BEGIN; COMMIT');
    // With a write-ahead log, readers do not hold up a commit, and a commit is one append.
    this.database.exec('PRAGMA journal_mode = WAL');
    const table = new SqliteTable((sql) => this.prepare(sql), this.tableName);
    this.hasStarted = true;
    return { table, begin: this.prepare('BEGIN IMMEDIATE'), commit: this.prepare('COMMIT') };
  }

  #rollBack(): void {
    try {
      this.database.exec('ROLLBACK');
    } catch {
      // After some errors, such as a full disk, SQLite has rolled back by itself.
    }
  }
}
