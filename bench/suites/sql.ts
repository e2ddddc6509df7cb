import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { createLimiter, type Store } from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { sqliteStore } from 'headgate/sqlite';
import pg from 'pg';
import { RateLimiterPostgres, RateLimiterSQLite } from 'rate-limiter-flexible';
import { startPostgres } from '../../test/support/postgres.js';
import { type Case, concurrently, ensure, type Row, race } from '../harness.js';
import { describe, keyOf, ROOMY, SEQUENCE_MASK, sequence, WINDOW_MS } from '../traffic.js';

const USUAL_KEYS = 10_000;
const TIMEOUT = '10s';

/** Our store and the peer's limiter, each with a table of its own, on databases with the same settings. */
interface Contenders {
  store: Store;
  peer: { consume(key: string): Promise<unknown> };
  stop(): void | Promise<void>;
}

/** Makes one of the peer's limiters, and waits until it has made its table. */
function peerOn(
  Limiter: typeof RateLimiterPostgres | typeof RateLimiterSQLite,
  storeClient: unknown,
  storeType: string,
) {
  const options = { storeClient, storeType, tableName: 'peer', points: ROOMY, duration: WINDOW_MS / 1000 };
  return new Promise<Contenders['peer']>((resolve, reject) => {
    const limiter = new Limiter(options as never, (error?: Error) => (error ? reject(error) : resolve(limiter)));
  });
}

/** Postgres as it is installed: each commit waits for the disk. Each contender has a pool of pg's default size. */
async function onPostgres(): Promise<Contenders> {
  const server = await startPostgres({ fsync: 'on' });
  const pools = [1, 2].map(() => new pg.Pool({ connectionString: server.url }).on('error', () => {}));
  const store = postgresStore({ client: pools[0], timeout: TIMEOUT });
  return { store, peer: await peerOn(RateLimiterPostgres, pools[1], 'pool'), stop: server.stop };
}

/** Both files are in WAL mode with `synchronous = NORMAL`, which is the peer's fastest set-up that survives a crash. */
async function onSqlite(): Promise<Contenders> {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
  const [ours, theirs] = ['ours.db', 'theirs.db'].map((file) =>
    new Database(join(folder, file)).exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL'),
  );
  return {
    store: sqliteStore({ database: ours, timeout: TIMEOUT }),
    peer: await peerOn(RateLimiterSQLite, theirs, 'better-sqlite3'),
    stop: () => rmSync(folder, { recursive: true }),
  };
}

const WORKS = [
  { inFlight: 1, keys: USUAL_KEYS, atLeast: { Postgres: 0.5, SQLite: 1 } },
  { inFlight: 32, keys: USUAL_KEYS, atLeast: { Postgres: 2, SQLite: 2.5 } },
  { inFlight: 256, keys: USUAL_KEYS, atLeast: { Postgres: 4, SQLite: 4 } },
  { inFlight: 32, keys: 1, atLeast: { Postgres: 10, SQLite: 10 } },
];

function contest(name: 'Postgres' | 'SQLite', start: () => Promise<Contenders>): Case {
  async function run(): Promise<Row[]> {
    const { store, peer, stop } = await start();
    const limiter = createLimiter({ name: 'api', store, limit: `${ROOMY}/1m` });
    let failures = 0;
    store.on('error', () => failures++);
    // Every key has a row before the first round, so that neither contender is timed while it fills its table.
    for (const each of [limiter, peer]) await concurrently(256, (serial) => each.consume(keyOf(serial)))(USUAL_KEYS);

    const rows: Row[] = [];
    for (const { inFlight, keys, atLeast } of WORKS) {
      const order = sequence({ keys });
      const ours = concurrently(inFlight, (serial) => limiter.consume(order[serial & SEQUENCE_MASK]));
      const theirs = concurrently(inFlight, (serial) => peer.consume(order[serial & SEQUENCE_MASK]));
      const work = `${name}, ${describe({ keys })}, ${inFlight} in flight`;
      rows.push(await race(work, { name, run: ours }, [{ name: 'rate-limiter-flexible', run: theirs }], atLeast[name]));
    }
    await store.close();
    await stop();
    ensure(failures === 0, `${name} to decide every call`);
    return rows;
  }
  return { name, run };
}

export default [contest('Postgres', onPostgres), contest('SQLite', onSqlite)] satisfies Case[];
