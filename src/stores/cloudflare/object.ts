import type { Block } from '../call.js';
import type { Batch, BatchResult } from '../remote/backend.js';
import { applyBatch } from '../rows/apply-batch.js';
import { blocksInRows, type RangeReader } from '../rows/blocks.js';
import { penaltyPrefixOf } from '../rows/keys.js';
import { SWEEP_STEP } from '../rows/sweeper.js';
import { type SqliteStatement, SqliteTable } from '../sqlite/table.js';
import type { ObjectStorage } from './platform.js';
import { type BlocksPage, type BlocksRequest, CONTENT_TYPE, fromJson, type Paths, toJson } from './wire.js';

/** The rest between two walks through the table. Each alarm is billed, and a receipt is kept this long anyway. */
const SWEEP_EVERY_MS = 3_600_000;
/** A page of blocks ends when about this many rows have been read. */
const ROWS_A_PAGE = 1000;

/**
 * The Durable Object that holds the counts of `durableObjectStore`. Export it from your worker, and list it under
 * `new_sqlite_classes`. It keeps nothing in memory, and sets no timer, so it costs no time while it is idle.
 *
 * @example
 * export { RateLimitObject } from 'headgate/cloudflare';
 */
export class RateLimitObject {
  readonly #storage: ObjectStorage;
  /** Undefined until it is used, so that an object whose storage was deleted stays empty. */
  #table: SqliteTable | undefined;

  constructor(state: { readonly storage: ObjectStorage }) {
    this.#storage = state.storage;
  }

  /** Answers a store. Cloudflare holds the response back until the writes are safe. */
  async fetch(request: Request): Promise<Response> {
    const path = new URL(request.url).pathname as keyof Paths;
    if (path !== '/v1/batch' && path !== '/v1/blocks') return new Response(null, { status: 404 });
    const message = fromJson<Batch | BlocksRequest>(await request.text());
    // An alarm cannot tell what has expired by the user's clock.
    if (message.time === undefined && (await this.#storage.getAlarm()) === null) await this.#sweepIn(SWEEP_EVERY_MS);
    const answer = 'calls' in message ? this.#apply(message) : await this.#listBlocks(message);
    return new Response(toJson(answer), { headers: { 'content-type': CONTENT_TYPE } });
  }

  /** Deletes some expired rows. When no row is left, it deletes the database too, which is billed even when empty. */
  async alarm(): Promise<void> {
    const table = this.#open();
    const { seen } = this.#storage.transactionSync(() => table.sweep(Date.now()));
    if (!table.isEmpty) return this.#sweepIn(seen === SWEEP_STEP ? 1 : SWEEP_EVERY_MS);
    this.#table = undefined;
    return this.#storage.deleteAll();
  }

  #apply(batch: Batch): BatchResult {
    const table = this.#open();
    const { writes, result } = applyBatch(batch, table, Date.now());
    // Each row written is billed. A batch that was applied and changed nothing, such as a refusal, needs no receipt.
    const isOnlyReceipt = writes.length === 1 && result.results !== undefined;
    if (!isOnlyReceipt) this.#storage.transactionSync(() => table.write(writes));
    return result;
  }

  /** One page covers all the names, so that listing usually takes one request to each object. */
  async #listBlocks({ names, time, after }: BlocksRequest): Promise<BlocksPage> {
    const inKeyOrder = names.toSorted((one, other) => (penaltyPrefixOf(one) < penaltyPrefixOf(other) ? -1 : 1));
    const blocks: Block[] = [];
    let last = after;
    let seen = 0;
    const read: RangeReader = (start, end, count) => {
      if (last < start) last = start;
      const rows = this.#open().range(last, end, count);
      last = rows.at(-1)?.[0] ?? last;
      seen += rows.length;
      return { rows, time: Date.now() };
    };
    for await (const found of blocksInRows({ names: inKeyOrder, time }, read)) {
      blocks.push(...found);
      if (seen >= ROWS_A_PAGE) return { blocks, next: last };
    }
    return { blocks, next: undefined };
  }

  #open(): SqliteTable {
    this.#table ??= new SqliteTable((query) => statementOf(this.#storage, query), '"headgate"');
    return this.#table;
  }

  #sweepIn(delayMs: number): Promise<void> {
    return this.#storage.setAlarm(Date.now() + delayMs);
  }
}

/** An object prepares and caches its statements itself. It gives a BLOB as an `ArrayBuffer`. */
function statementOf({ sql }: ObjectStorage, query: string): SqliteStatement {
  return {
    run: (...parameters) => sql.exec(query, ...parameters),
    get(...parameters): unknown {
      const [row] = sql.exec(query, ...parameters).toArray();
      return row?.value instanceof ArrayBuffer ? { ...row, value: new Uint8Array(row.value) } : row;
    },
  };
}
