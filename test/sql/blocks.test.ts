import { expect, test } from 'vitest';
import { countingTurns } from '../support/turns.js';
import { newFile, onPostgres, onSqlite, openDatabase, PATIENT, usePostgres } from './subject.js';

const server = usePostgres();
const FAR_FUTURE = 2 ** 52;
const SLOW = 120_000;

test(
  'Postgres lists blocks among a million rows from a few pages of its index',
  async () => {
    const { limiter, table, pool } = onPostgres(server.url, PATIENT);
    const messages = [];
    pool.client.on('connect', (connection) => {
      const query = connection.query.bind(connection);
      connection.query = (text) => messages.push(text) && query(text);
    });
    await limiter('1/1s').block('bob', '1h');
    await server.query(`ALTER TABLE ${table} SET UNLOGGED;
      INSERT INTO ${table} SELECT 'api:w1000:' || n, '', ${FAR_FUTURE} FROM generate_series(1000000, 1999999) AS n`);
    messages.length = 0;
    expect(await limiter('1/1s').blocks()).toMatchObject([{ key: 'bob' }]);

    const listings = messages.filter((text) => text.includes(':penalty:'));
    expect(listings).toHaveLength(1);
    const [explained] = await server.query(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${listings[0]}`);
    const [{ Plan }] = explained['QUERY PLAN'];
    expect(Plan['Shared Hit Blocks'] + Plan['Shared Read Blocks']).toBeLessThan(20);
  },
  SLOW,
);

/** A SQLite store in which bob is blocked, with `count` more rows under `prefix` that hold no block. */
async function crowdedSqlite(prefix, count, options) {
  const { limiter, database } = onSqlite(openDatabase(newFile(), options), PATIENT);
  await limiter('1/1s').block('bob', '1h');
  database.exec(`WITH RECURSIVE numbers(n) AS (SELECT 1000000 UNION ALL SELECT n + 1 FROM numbers LIMIT ${count})
    INSERT INTO headgate SELECT '${prefix}' || n, x'00', ${FAR_FUTURE} FROM numbers`);
  return { limiter: limiter('1/1s'), database };
}

test(
  'SQLite lists blocks among a million rows with two searches of its index',
  async () => {
    const statements = [];
    const { limiter, database } = await crowdedSqlite('api:w1000:', 1e6, { verbose: (sql) => statements.push(sql) });
    statements.length = 0;
    expect(await limiter.blocks()).toMatchObject([{ key: 'bob' }]);
    const plans = statements
      .filter((sql) => sql.includes(':penalty:'))
      .map((sql) => database.prepare(`EXPLAIN QUERY PLAN ${sql}`).get().detail);
    expect(plans).toEqual(Array(2).fill('SEARCH headgate USING PRIMARY KEY (key>? AND key<?)'));
  },
  SLOW,
);

test('other work runs while SQLite looks through many penalties', async () => {
  const { limiter } = await crowdedSqlite(':penalty:api:', 50_000);
  const { result, turns } = await countingTurns(() => limiter.blocks());
  expect(result).toMatchObject([{ key: 'bob' }]);
  expect(turns).toBeGreaterThan(5);
});
