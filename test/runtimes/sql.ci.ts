import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { execute } from '../command/command.js';
import { scratchFolder } from '../docs/pages.js';
import { startPostgres } from '../support/postgres.js';
import { commandFor } from './support.js';

async function outputOf(runtime, code) {
  const { stdout, stderr } = await execute(...commandFor(runtime, code));
  expect(stdout, stderr).not.toBe('');
  return JSON.parse(stdout);
}

test.each([
  ['node24', "import { DatabaseSync as Database } from 'node:sqlite';"],
  // conda-forge's Bun has no SQLite built in, and must be told where the library beside it is.
  [
    'bun',
    `import { Database } from 'bun:sqlite'; Database.setCustomSQLite('${join(process.env.BUN, '../../lib/libsqlite3.so')}');`,
  ],
])("%s's own SQLite shares a limit, waits for a lock, sweeps, and explains errors", async (runtime, driver) => {
  const output = await outputOf(
    runtime,
    `${driver}
    import { createLimiter } from 'headgate';
    import { sqliteStore } from 'headgate/sqlite';
    const [one, other] = [1, 2].map(() => new Database(${JSON.stringify(join(scratchFolder(), 'limits.db'))}));
    const log = [];
    let now = Date.now();
    const options = { timeout: '30s', clock: () => now, logger: { warn: (line) => log.push(line) } };
    const stores = [one, other].map((database) => sqliteStore({ database, ...options }));
    const limiters = stores.map((store) => createLimiter({ name: 'api', store, limit: '10/1m' }));
    const together = (length, call) => Promise.all(Array.from({ length }, (_, index) => call(index)));

    one.exec('PRAGMA busy_timeout = 600000');
    other.exec('BEGIN EXCLUSIVE');
    setTimeout(() => other.exec('COMMIT'), 50);
    const decisions = await together(40, (index) => limiters[index % 2].consume("O'Brien\\0"));
    const admitted = decisions.filter(({ allowed, degraded }) => allowed && !degraded).length;

    await together(400, (index) => limiters[0].consume('old ' + index));
    now += 120000;
    await together(200, (index) => limiters[0].consume('new ' + index));
    const rows = () => one.prepare('SELECT count(*) AS n FROM headgate').get().n;
    while (rows() > 200) await new Promise((resolve) => setTimeout(resolve, 10));
    const [bytes, { timeout }] = [await stores[0].usedBytes(), one.prepare('PRAGMA busy_timeout').get()];

    one.exec('PRAGMA query_only = on');
    other.close();
    for (const limiter of limiters) await limiter.consume('ann');
    console.log(JSON.stringify({ admitted, hasBytes: bytes > 0, timeout, log }));`,
  );
  const log = [/Open the database for writing/, /Keep the database open/].map((line) => expect.stringMatching(line));
  expect(output).toEqual({ admitted: 10, hasBytes: true, timeout: 600_000, log });
});

test('pg and postgres.js share a limit on Bun', async () => {
  const server = await startPostgres();
  onTestFinished(server.stop);
  const admitted = await outputOf(
    'bun',
    `import { createLimiter } from 'headgate';
    import { postgresStore } from 'headgate/postgres';
    import pg from 'pg';
    import postgres from 'postgres';
    const clients = [new pg.Pool({ connectionString: '${server.url}' }), postgres('${server.url}')];
    const stores = clients.map((client) => postgresStore({ client, timeout: '30s' }));
    const limiters = stores.map((store) => createLimiter({ name: 'api', store, limit: '10/1h' }));
    const decisions = await Promise.all(Array.from({ length: 40 }, (_, index) => limiters[index % 2].consume('ann')));
    console.log(decisions.filter(({ allowed }) => allowed).length);
    for (const client of clients) await client.end();`,
  );
  expect(admitted).toBe(10);
});
