import { Buffer } from 'node:buffer';
import type { RowWrite } from '../rows/apply-batch.js';
import type { RowRange } from '../rows/blocks.js';
import { SWEEP_KEY } from '../rows/keys.js';
import { LATEST_EXPIRY } from '../rows/loaded-rows.js';
import { SWEEP_STEP, type SweepStep } from '../rows/sweeper.js';
import type { Query } from './connections.js';

// Each method sends one message of plain statements. Nothing is prepared, and no setting outlives its transaction, so
// any pooler can pass them on. Such a message has no parameters: the values are in its text. That is safe because they
// are only numbers, hexadecimal digits, and row keys, which rows/keys.ts has reduced to harmless characters.

/** How long a process that has frozen inside a transaction keeps its locks. */
const MAX_IDLE_MS = 1000;
/** The advisory lock under which tables are made: "headgate" in ASCII. */
const CREATE_LOCK = '7522525836451345509';
const NOW_SECONDS = "date_part('epoch', clock_timestamp())";
const NOW_MS = `floor(${NOW_SECONDS} * 1000)::bigint`;
const ON_CONFLICT_REPLACE = 'ON CONFLICT (key) DO UPDATE SET value = excluded.value, expires_at = excluded.expires_at';

const arrayOf = (items: readonly (string | number)[], type = 'text'): string => `'{${items.join(',')}}'::${type}[]`;
const hexOf = (bytes: Uint8Array): string => Buffer.from(bytes).toString('hex');

/** What a transaction found once it had its locks. */
export interface Snapshot {
  readonly stored: ReadonlyMap<string, Uint8Array>;
  /** The server's time, in epoch milliseconds. */
  readonly time: number;
}

/** The table of rows in Postgres. */
export class PostgresTable {
  readonly #begin: string;

  /** `name` is quoted. The server ends a statement soon after the store has stopped waiting for it. */
  constructor(
    private readonly name: string,
    timeoutMs: number,
  ) {
    // Only at this isolation level does a statement see what was committed while the one before it waited for a lock.
    this.#begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = ${MAX_IDLE_MS};
      SET LOCAL statement_timeout = ${Math.min(2 ** 31 - 1, Math.ceil(timeoutMs) + MAX_IDLE_MS)};`;
  }

  /** Makes the table if it is missing. It looks first, so that a role which may not create tables can use one. */
  async create(query: Query): Promise<void> {
    if ((await query(`SELECT (to_regclass('${this.name}') IS NULL)::text`)) === 'false') return;
    // Without the lock, `IF NOT EXISTS` fails when two sessions run it at once. The room that is left in each page
    // lets a row be rewritten there, with no change to the index.
    await query(`${this.#begin}
      SET LOCAL client_min_messages = warning;
      SELECT pg_advisory_xact_lock(${CREATE_LOCK});
      CREATE TABLE IF NOT EXISTS ${this.name} (
        key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL, expires_at bigint NOT NULL
      ) WITH (fillfactor = 70);
      COMMIT`);
  }

  /**
   * Begins a transaction, locks the rows of `locked` in their sorted order, and then reads those and `others`.
   * A missing row is locked by inserting an empty placeholder. An existing one is locked and left unchanged.
   */
  async lockAndRead(query: Query, locked: ReadonlySet<string>, others: Iterable<string>): Promise<Snapshot> {
    const keys = [...locked].sort();
    const lock = `INSERT INTO ${this.name} (key, value, expires_at) SELECT unnest(${arrayOf(keys)}), '', 0
      ON CONFLICT (key) DO UPDATE SET expires_at = 0 WHERE false`;
    for (const key of others) if (!locked.has(key)) keys.push(key);
    // One line of text is much cheaper for a driver than a row for each key, and no setting of the driver changes it.
    const answer = await query(`${this.#begin} ${lock};
      SELECT concat(${NOW_SECONDS}, ',', array_to_string(ARRAY(
        SELECT (SELECT encode(value, 'hex') FROM ${this.name} WHERE key = wanted) FROM unnest(${arrayOf(keys)}) wanted
      ), ',', ''))`);
    const [seconds, ...values] = answer.split(',');
    const stored = new Map<string, Uint8Array>();
    for (const [index, hex] of values.entries()) if (hex !== '') stored.set(keys[index], Buffer.from(hex, 'hex'));
    return { stored, time: Number(seconds) * 1000 };
  }

  /** Stores `writes`, deletes the rows of `unused`, and commits. All those rows must be locked. */
  async writeAndCommit(query: Query, writes: readonly RowWrite[], unused: readonly string[]): Promise<void> {
    const deleted = [...unused];
    const [keys, values, expiries]: [string[], string[], number[]] = [[], [], []];
    for (const { key, value, expiresAt } of writes) {
      if (value === undefined) {
        deleted.push(key);
      } else {
        keys.push(key);
        values.push(hexOf(value));
        expiries.push(expiresAt);
      }
    }
    const upsert = `INSERT INTO ${this.name} (key, value, expires_at)
      SELECT unnest(${arrayOf(keys)}), decode(unnest(${arrayOf(values)}), 'hex'), unnest(${arrayOf(expiries, 'bigint')})
      ${ON_CONFLICT_REPLACE};`;
    const removal = deleted.length > 0 ? `DELETE FROM ${this.name} WHERE key = ANY (${arrayOf(deleted)});` : '';
    await query(`${upsert} ${removal} COMMIT`);
  }

  /** Deletes the expired rows among the next few. It skips locked rows, so it never waits for a batch. */
  async sweep(query: Query, time: number | undefined): Promise<SweepStep> {
    const { name } = this;
    const expired = `expires_at <= ${time === undefined ? `(SELECT ${NOW_MS})` : Math.floor(time)}`;
    const answer = await query(`${this.#begin}
      WITH place AS (
        SELECT coalesce((SELECT encode(value, 'escape') FROM ${name} WHERE key = '${SWEEP_KEY}'), '') AS key
      ), step AS (
        SELECT key, expires_at FROM ${name} WHERE key > (SELECT key FROM place) ORDER BY key LIMIT ${SWEEP_STEP}
      ), deleted AS (
        DELETE FROM ${name} WHERE key = ANY (ARRAY(
          SELECT key FROM ${name} WHERE key = ANY (ARRAY(SELECT key FROM step WHERE ${expired})) AND ${expired}
          FOR UPDATE SKIP LOCKED
        )) RETURNING 1
      ), next AS (
        SELECT CASE WHEN count(*) = ${SWEEP_STEP} THEN max(key) ELSE '' END AS key FROM step
      ), moved AS (
        INSERT INTO ${name} (key, value, expires_at)
        SELECT '${SWEEP_KEY}', decode(next.key, 'escape'), ${LATEST_EXPIRY} FROM next, place WHERE next.key <> place.key
        ${ON_CONFLICT_REPLACE}
      )
      SELECT (SELECT count(*) FROM step) || ',' || (SELECT count(*) FROM deleted);
      COMMIT`);
    const [seen, deleted] = answer.split(',').map(Number);
    return { seen, deleted };
  }

  /** The first `count` rows between two keys, and the server's time. */
  async range(query: Query, after: string, before: string, count: number): Promise<RowRange> {
    const answer = await query(`SELECT array_to_string(ARRAY[${NOW_MS}::text] || ARRAY(
      SELECT key || ' ' || encode(value, 'hex') FROM ${this.name}
      WHERE key > '${after}' AND key < '${before}' ORDER BY key LIMIT ${count}
    ), ',')`);
    const [time, ...pairs] = answer.split(',');
    const rows = pairs.map((pair) => pair.split(' ')).map(([key, hex]) => [key, Buffer.from(hex, 'hex')] as const);
    return { rows, time: Number(time) };
  }

  /** The size of the table and its index. */
  async usedBytes(query: Query): Promise<number> {
    return Number(await query(`SELECT coalesce(pg_total_relation_size(to_regclass('${this.name}')), 0)::text`));
  }
}
