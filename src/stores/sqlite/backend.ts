import type { Block } from '../call.js';
import type { Backend, Batch, BatchResult, BlockQuery, Obstacle } from '../remote/backend.js';
import { type Remedies, withRemedy } from '../remote/remedies.js';
import type { RemoteSettings } from '../remote/store.js';
import { withTimeout } from '../remote/watchdog.js';
import { applyBatch, applyCalls } from '../rows/apply-batch.js';
import { blocksInRows } from '../rows/blocks.js';
import { Sweeper } from '../rows/sweeper.js';
import { SqliteConnection, type SqliteDatabase } from './connection.js';

const REMEDIES: Remedies = [
  [/disk is full|disk I\/O error/, "Check that the database's disk works and has free space."],
  [/readonly database|unable to open/, 'Open the database for writing, in a folder that this process may write to.'],
  [/not a database|malformed/, 'The file is damaged, or is not an SQLite database. Restore it, or use a new file.'],
  [/not open|closed/, 'Keep the database open until `await store.close()` has finished.'],
  [/no such column|no column named|ON CONFLICT/, 'Another table has this name. Pass a different `table`.'],
];

const USED_BYTES = `SELECT (page_count - freelist_count) * page_size AS bytes
  FROM pragma_page_count, pragma_freelist_count, pragma_page_size`;

/** Applies each batch in one SQLite transaction, on this machine's clock. */
export class SqliteBackend implements Backend {
  readonly kind = 'sqlite';
  readonly label = 'SQLite';
  readonly #connection: SqliteConnection;
  readonly #sweeper: Sweeper;

  constructor(database: SqliteDatabase, tableName: string, settings: RemoteSettings) {
    const { timers, clock = Date.now } = settings;
    const connection = new SqliteConnection(database, tableName, timers);
    this.#connection = connection;
    this.#sweeper = new Sweeper(timers, () =>
      withTimeout(settings, (signal) => connection.transaction(signal, (table) => table.sweep(clock()))),
    );
  }

  async execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    // A batch that was given up has not been applied, so it needs no receipt. A probe has no calls, and writes its
    // receipt to learn whether the disk has room.
    const apply = batch.calls.length > 0 ? applyCalls : applyBatch;
    try {
      const { writes, result } = await this.#connection.transaction(signal, (table) => {
        const applied = apply(batch, table, Date.now());
        table.write(applied.writes);
        return applied;
      });
      this.#sweeper.onCommit(writes);
      return result;
    } catch (error) {
      throw withRemedy(error, REMEDIES);
    }
  }

  /** This is asked only while a batch waits, and a batch waits only for the lock. */
  obstacle(): Obstacle {
    return { reason: 'another transaction keeps the database locked', starting: !this.#connection.hasStarted };
  }

  blocks(query: BlockQuery): AsyncIterable<Block[]> {
    return blocksInRows(query, (after, before, count) =>
      this.#connection.transaction(query.signal, (table) => ({
        rows: table.range(after, before, count),
        time: Date.now(),
      })),
    );
  }

  async usedBytes(signal: AbortSignal): Promise<number> {
    const row = await this.#connection.whenFree(signal, () => this.#connection.prepare(USED_BYTES).get());
    return Number((row as { bytes: number | bigint }).bytes);
  }

  close(): void {
    this.#sweeper.stop();
  }
}
