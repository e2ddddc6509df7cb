import { readFileSync } from 'node:fs';
import pg from 'pg';
import postgres from 'postgres';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLimiter } from '../../src/index.js';
import { limitSetCache } from '../../src/limiter/limit-set.js';
import { postgresStore } from '../../src/stores/postgres/index.js';
import { startPgBouncer } from '../support/postgres.js';
import { startProxy } from '../support/proxy.js';
import { POSTGRES_CLIENTS } from './clients.js';
import { newTable, onPostgres, PATIENT, together, usedInStore, usePostgres } from './subject.js';

const server = usePostgres();
const keysIn = async (table) => (await server.query(`SELECT key FROM ${table} ORDER BY key`)).map(({ key }) => key);

/** Collects the messages that are sent through a pg pool. */
function messagesOf({ client }) {
  const messages = [];
  client.on('connect', (connection) => {
    const query = connection.query.bind(connection);
    connection.query = (text) => messages.push(text) && query(text);
  });
  return messages;
}

describe('setting up', () => {
  test("the manual's SQL makes the table that the store makes, and is enough for a role that cannot create one", async () => {
    const [, migration] = /```sql\n(.*?)```/s.exec(readFileSync('docs/postgres.md', 'utf8'));
    await server.query(`CREATE ROLE app LOGIN; ${migration}`);
    for (const createTable of [true, false]) {
      const { limiter } = onPostgres(server.urlFor('app'), { ...PATIENT, table: 'headgate', createTable });
      expect(await limiter('2/1h').consume('ann')).toMatchObject({ remaining: Number(createTable), degraded: false });
    }
    const own = onPostgres(server.url, PATIENT);
    await own.limiter('2/1h').consume('ann');
    const shapeOf = (table) =>
      server.query(`SELECT attname, atttypid, attnotnull, attcollation, reloptions, relpersistence
        FROM pg_attribute JOIN pg_class ON oid = attrelid WHERE relname = '${table}' AND attnum > 0 ORDER BY attnum`);
    expect(await shapeOf(own.table)).toEqual(await shapeOf('headgate'));
  });

  test.each([
    ['createTable is false', { createTable: false }, /does not exist\. Create the table with the SQL/],
    ['the schema is missing', { table: 'nowhere.limits' }, /Create the schema/],
    ['the name is taken', { table: 'orders' }, /Another table has this name/],
    ['the role may not create it', { user: 'reader' }, /permission denied.* Grant the role/],
    ['the role does not exist', { user: 'nobody' }, /Check the client's user and password/],
  ])('the log gives a remedy when %s', async (_, { user = 'postgres', ...options }, line) => {
    if (user === 'reader') await server.query('CREATE ROLE reader LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC');
    await server.query('CREATE TABLE IF NOT EXISTS orders (id int)');
    const { limiter, log } = onPostgres(server.urlFor(user), { ...PATIENT, ...options });
    expect(await limiter('2/1h').consume('ann')).toMatchObject({ allowed: true, degraded: true });
    expect(log).toEqual([expect.stringMatching(line)]);
  });

  test('a table in a schema keeps its letter case, and is made again if it is dropped', async () => {
    await server.query('CREATE SCHEMA "Shop"');
    const { limiter, store, log } = onPostgres(server.url, { ...PATIENT, table: 'Shop.Limits' });
    await limiter('2/1h').consume('ann');
    await server.query('DROP TABLE "Shop"."Limits"');
    expect(await limiter('2/1h').consume('ann')).toMatchObject({ remaining: 1, degraded: false });
    expect(log).toEqual([]);
    expect(store.status()).toMatchObject({ kind: 'postgres', up: true });
    expect(await store.usedBytes()).toBeGreaterThan(8000);
  });

  test('the first call may take longer than the timeout, to connect and make the table', async () => {
    const proxy = await startProxy(server.port);
    onTestFinished(proxy.stop);
    // Connecting, looking for the table, making it and the batch are five round trips.
    proxy.delayReplies(250);
    const { limiter } = onPostgres(server.url.replace(String(server.port), proxy.port), { timeout: '1s' });
    expect(await limiter('2/1h').consume('ann')).toMatchObject({ remaining: 1, degraded: false });
  });

  test.each([
    [{ client: new pg.Client() }, /client is not a Pool from pg.*not a Client/],
    [{ client: 'postgres://ann:secret@db/shop' }, /client is "postgres:\/\/…@db\/shop"/],
    [{ client: undefined }, /client is undefined, which is not/],
    [{ table: 'limits"; DROP TABLE orders; --' }, /table cannot be/],
    [{ table: 'a.b.c' }, /table cannot be/],
    [{ table: 'x'.repeat(64) }, /up to 63/],
    [{ createTable: 'false' }, /createTable cannot be "false"/],
    [{ prefix: 'shop' }, /postgresStore has no option "prefix"/],
  ])('wrong options are refused: %#', (options, message) => {
    expect(() => postgresStore({ client: new pg.Pool(), ...options })).toThrow(message);
  });
});

test("limits follow the server's clock", async () => {
  const { limiter, table } = onPostgres(server.url, PATIENT);
  const serverTime = async () => (await server.query('SELECT clock_timestamp() AS now'))[0].now.getTime();
  const before = await serverTime();
  vi.useFakeTimers({ toFake: ['Date'], now: 0 });
  const decision = await limiter('2/1h')
    .consume('ann')
    .finally(() => vi.useRealTimers());
  expect(decision).toMatchObject({ remaining: 1, degraded: false });
  const [{ expires_at }] = await server.query(`SELECT expires_at FROM ${table} WHERE key LIKE 'api:%'`);
  expect(expires_at - 3_600_000).toBeGreaterThanOrEqual(before);
  expect(expires_at - 3_600_000).toBeLessThanOrEqual(await serverTime());
});

describe('what a batch costs', () => {
  test('the calls of one turn take two round trips, and write no penalty even under a lockout', async () => {
    const { store, pool, table } = onPostgres(server.url, PATIENT);
    const messages = messagesOf(pool);
    const limitSet = limitSetCache({ name: 'api', store, onStoreError: 'deny', lockoutMs: [60_000] })('5/1h');
    const consume = (key) => store.decide([{ limitSet, key: String(key), cost: 1 }], true);
    await consume('ann');
    await server.query(`ALTER TABLE ${table} ADD CHECK (key NOT LIKE ':penalty:%')`);
    messages.length = 0;
    expect((await together(200, consume)).every(([{ charged }]) => charged)).toBe(true);
    expect(messages).toHaveLength(2);
    expect(pool.client.totalCount).toBe(1);
  });

  test('a refusal and a peek leave no placeholder behind', async () => {
    const { limiter, table } = onPostgres(server.url, PATIENT);
    expect(await limiter('5/1h').consume('ann', { cost: 6 })).toMatchObject({ allowed: false, degraded: false });
    await limiter('5/1h').peek('bob');
    expect(await keysIn(table)).toEqual([expect.stringMatching(/^:receipt:/)]);
  });
});

test("the application's settings for its own queries change nothing, and are left as they were", async () => {
  const settings = { default_transaction_isolation: 'serializable', bytea_output: 'escape', statement_timeout: 0 };
  const transform = { column: { from: (name) => name.toUpperCase() } };
  const clients = [1, 2, 3].map(() => postgres(server.url, { max: 1, transform, connection: settings }));
  onTestFinished(() => Promise.all(clients.map((client) => client.end())));
  const table = newTable();
  const stores = clients.map((client) => postgresStore({ client, table, ...PATIENT }));
  const decisions = await together(3, async (index) => {
    const limiter = createLimiter({ name: 'api', store: stores[index], limit: '40/1h' });
    const own = [];
    while (own.length < 20) own.push(await limiter.consume('ann'));
    await stores[index].close();
    return own;
  });
  expect(decisions.flat().filter(({ allowed, degraded }) => allowed && !degraded)).toHaveLength(40);
  expect((await clients[0]`SHOW statement_timeout`.values())[0]).toEqual(['0']);
});

test('every driver works through PgBouncer in transaction mode, with more clients than connections', async () => {
  const bouncer = await startPgBouncer(server);
  onTestFinished(bouncer.stop);
  const table = newTable();
  const drivers = [...Object.keys(POSTGRES_CLIENTS), 'pg'];
  const limiters = drivers.map((driver) => onPostgres(bouncer.url, { ...PATIENT, driver, table }).limiter('60/1h'));
  const decisions = await together(drivers.length, async (index) => {
    const own = [];
    while (own.length < 25) own.push(await limiters[index].consume('ann'));
    return own;
  });
  expect(decisions.flat().filter(({ degraded }) => degraded)).toEqual([]);
  expect(decisions.flat().filter(({ allowed }) => allowed)).toHaveLength(60);
  expect(await usedInStore(limiters[0], 'ann')).toBe(60);
});
