import type { Block } from '../call.js';
import type { Backend, Batch, BatchResult, BlockQuery, Obstacle } from '../remote/backend.js';
import type { RemoteSettings } from '../remote/store.js';
import { withTimeout } from '../remote/watchdog.js';
import { applyBatch } from '../rows/apply-batch.js';
import { blocksInRows } from '../rows/blocks.js';
import { rowsOf } from '../rows/keys.js';
import { Sweeper } from '../rows/sweeper.js';
import type { Connections, Query } from './connections.js';
import { codeOf, explained, isLasting, UNDEFINED_TABLE } from './errors.js';
import type { PostgresTable } from './table.js';

/** No caller waits for the sweeper, so a step may take longer than a batch. */
const SWEEP_TIMEOUT_MS = 5000;

/** Applies each batch in one Postgres transaction of two round trips, on the server's clock. */
export class PostgresBackend implements Backend {
  readonly kind = 'postgres';
  readonly label = 'Postgres';
  readonly #sweeper: Sweeper;
  #tableExists = false;
  #hasStarted = false;

  constructor(
    private readonly connections: Connections,
    private readonly table: PostgresTable,
    private readonly createsTable: boolean,
    { timers, clock }: RemoteSettings,
  ) {
    this.#sweeper = new Sweeper(timers, () =>
      withTimeout({ timers, timeoutMs: SWEEP_TIMEOUT_MS }, (signal) =>
        connections.use(signal, (query) => table.sweep(query, clock?.())),
      ),
    );
  }

  async execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    const attempt = (): Promise<BatchResult> => this.connections.use(signal, (query) => this.#transact(batch, query));
    try {
      return await attempt();
    } catch (error) {
      if (codeOf(error) === UNDEFINED_TABLE && this.createsTable) this.#tableExists = false;
      else if (isLasting(error)) throw explained(error);
      // The connection may have broken while it lay in the pool, or been ended because this process stalled.
      // The receipt makes a second attempt safe even if the first one was committed.
      return attempt().catch((again) => Promise.reject(explained(again)));
    }
  }

  obstacle(): Obstacle | undefined {
    const starting = !this.#hasStarted;
    if (this.connections.isWaiting) return { reason: 'the pool gave no connection in time', starting };
    return starting ? { reason: 'its first transaction did not finish in time', starting } : undefined;
  }

  blocks(blockQuery: BlockQuery): AsyncIterable<Block[]> {
    return blocksInRows(blockQuery, (after, before, count) =>
      this.connections.use(blockQuery.signal, async (query) => {
        await this.#makeTable(query);
        return this.table.range(query, after, before, count);
      }),
    );
  }

  usedBytes(signal: AbortSignal): Promise<number> {
    return this.connections.use(signal, (query) => this.table.usedBytes(query));
  }

  close(): void {
    this.#sweeper.stop();
  }

  async #makeTable(query: Query): Promise<void> {
    if (this.createsTable && !this.#tableExists) await this.table.create(query);
    this.#tableExists = true;
  }

  /**
   * The receipt's row is always locked. So a cancel waits for a transaction of the same sender that is still open, and
   * one that begins later finds the cancel's receipt.
   *
   * Penalties are read without a lock, because most keys have none, and locking a missing row means inserting it.
   * If the batch turns out to change one, it starts again with that row among its locks.
   */
  async #transact(batch: Batch, query: Query): Promise<BatchResult> {
    if (!this.#tableExists) await this.#makeTable(query);
    const { usuallyWritten: locked, usuallyRead } = rowsOf(batch);
    for (;;) {
      const { stored, time } = await this.table.lockAndRead(query, locked, usuallyRead);
      const { writes, result } = applyBatch(batch, stored, time);
      const written = new Set(writes.map(({ key }) => key));
      if (writes.every(({ key }) => locked.has(key))) {
        const placeholders = [...locked].filter((key) => !written.has(key) && !stored.has(key));
        await this.table.writeAndCommit(query, writes, placeholders);
        this.#hasStarted = true;
        this.#sweeper.onCommit(writes);
        return result;
      }
      // Taking the further locks now would break the order that prevents deadlocks.
      await query('ROLLBACK');
      for (const key of written) locked.add(key);
    }
  }
}
