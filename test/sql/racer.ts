// One of the processes in ./processes.test.ts. It is given a driver, where the database is, and a table.
import Database from 'better-sqlite3';
import { createLimiter } from '../../src/index.js';
import { limitSetCache } from '../../src/limiter/limit-set.js';
import { postgresStore } from '../../src/stores/postgres/index.js';
import { sqliteStore } from '../../src/stores/sqlite/index.js';
import { DAILY } from '../stores/algorithms.js';
import { connect } from './clients.js';

const [driver, location, table] = process.argv.slice(2);
// A standing clock keeps midnight out of the race.
const options = { table, timeout: '30s', clock: () => Date.UTC(2029, 0, 1) };
const client = driver === 'better-sqlite3' ? undefined : connect(driver, location).client;
const store = client
  ? postgresStore({ client, ...options })
  : sqliteStore({ database: new Database(location), ...options });

const JOBS = {
  /** Makes 40 decisions, each over all the keys, in small batches that interleave with those of other processes. */
  async race({ algorithm, keys }) {
    // The lockout makes refusals write penalties, which are not among a batch's first locks.
    const rule = { name: algorithm, store, onStoreError: 'fallback', lockoutMs: [60_000] };
    const claims = keys.map((key) => ({ limitSet: limitSetCache(rule)(DAILY[algorithm](100)), key, cost: 1 }));
    const decisions = [];
    while (decisions.length < 40) {
      for (const [{ charged, limits, decidedBy }] of await Promise.all([1, 2].map(() => store.decide(claims, true)))) {
        decisions.push({ allowed: charged, remaining: limits[0].remaining, degraded: decidedBy !== undefined });
      }
    }
    return decisions;
  },

  /** Stops this process just before it commits a call, while it holds the locks. */
  async freeze() {
    const limiter = createLimiter({ name: 'api', store, limit: '10/1h' });
    await limiter.peek('ann');
    const connection = await client.connect();
    const query = connection.query.bind(connection);
    connection.query = (text) => {
      if (text.endsWith('COMMIT')) process.kill(process.pid, 'SIGSTOP');
      return query(text);
    };
    connection.release();
    return [await limiter.consume('ann')];
  },
};

process.on('message', async ({ job, ...details }) => {
  const decisions = await JOBS[job](details);
  process.send(decisions.map(({ allowed, remaining, degraded }) => ({ allowed, remaining, degraded })));
});
process.on('disconnect', () => process.exit());
process.send('ready');
