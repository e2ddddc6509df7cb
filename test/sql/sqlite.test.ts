import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sqliteStore } from '../../src/stores/sqlite/index.js';
import { eventually } from '../support/process.js';
import { expectToRideOut, newFile, onSqlite, openDatabase, PATIENT, together, usedInStore } from './subject.js';

/** Starts another program that holds the write lock. Gives the function that kills it. */
async function lockFromOutside(file) {
  const code = `new (require('better-sqlite3'))(process.argv[1]).exec('BEGIN IMMEDIATE');
    console.log('locked');
    process.stdin.resume();`;
  const child = spawn(process.execPath, ['-e', code, file], { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  return () => child.kill('SIGKILL');
}

test('it sets up a new file, and the counts outlive the connection', async () => {
  const file = newFile();
  const first = onSqlite(openDatabase(file), PATIENT);
  await together(3, () => first.limiter('5/1h').consume('ann'));
  expect(first.database.pragma('journal_mode', { simple: true })).toBe('wal');
  expect(first.store.status()).toMatchObject({ kind: 'sqlite', up: true });
  expect(await first.store.usedBytes()).toBeGreaterThan(4000);
  first.database.close();

  const { limiter } = onSqlite(openDatabase(file).defaultSafeIntegers(), PATIENT);
  expect(await limiter('5/1h').consume('ann')).toMatchObject({ remaining: 1, degraded: false });
});

test('the calls of one turn are one transaction', async () => {
  const statements = [];
  const { limiter } = onSqlite(openDatabase(newFile(), { verbose: (sql) => statements.push(sql) }), PATIENT);
  const api = limiter('500/1h');
  await api.peek('ann');
  statements.length = 0;
  await together(200, (index) => api.consume(index % 2));
  expect(statements.filter((sql) => /^(BEGIN|INSERT|COMMIT)/.test(sql)).map((sql) => sql.split(' ')[0])).toEqual([
    'BEGIN',
    'INSERT',
    'INSERT',
    'COMMIT',
  ]);
});

describe("on the application's own connection", () => {
  test.each(['before', 'after'])('a transaction opened %s the first call is waited for, not joined', async (when) => {
    const { limiter, database } = onSqlite(openDatabase(newFile()), PATIENT);
    const api = limiter('5/1h');
    if (when === 'after') await api.peek('ann');
    database.exec('BEGIN; CREATE TABLE orders (id)');
    const deciding = api.consume('ann');
    await new Promise((resolve) => setTimeout(resolve, 20));
    database.exec('ROLLBACK');
    expect(await deciding).toMatchObject({ remaining: 4, degraded: false });
    expect(await usedInStore(api, 'ann')).toBe(1);
  });

  test('its busy timeout is kept, and the store does not sleep in it', async () => {
    const file = newFile();
    const { limiter, database } = onSqlite(openDatabase(file, { timeout: 600_000 }), PATIENT);
    // This lock can be released only by a timer, so a store that held the event loop would wait for ten minutes.
    const other = openDatabase(file).exec('BEGIN EXCLUSIVE');
    setTimeout(() => other.exec('COMMIT'), 50);
    expect(await limiter('5/1h').consume('ann')).toMatchObject({ remaining: 4, degraded: false });
    expect(database.pragma('busy_timeout', { simple: true })).toBe(600_000);
  });
});

describe('no call hangs and the ledger balances when', () => {
  test('another program keeps the database locked, and then dies', async () => {
    const file = newFile();
    let kill;
    await expectToRideOut(onSqlite(openDatabase(file)), {
      begin: async () => (kill = await lockFromOutside(file)),
      end: () => kill(),
      cause: /^headgate: SQLite is unavailable: another transaction keeps the database locked/,
    });
  });

  test('the database is read-only', async () => {
    const subject = onSqlite();
    await expectToRideOut(subject, {
      begin: () => subject.database.pragma('query_only = on'),
      end: () => subject.database.pragma('query_only = off'),
      cause: /readonly database\. Open the database for writing/,
    });
  });

  test('the disk is full', async () => {
    const { limiter, database, log } = onSqlite();
    const api = limiter('3/1h');
    await usedInStore(api, 0);
    // SQLite gives the error of a full disk when a file would grow past this.
    database.pragma('max_page_count = 3');
    for (let round = 0; round < 4; round++) {
      const decisions = await together(1000, (key) => api.consume(key));
      expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(round < 3 ? 1000 : 0);
    }
    expect(log[0]).toMatch(/disk is full\. Check that the database's disk/);

    database.pragma('max_page_count = 100000');
    expect(await together(1000, (key) => usedInStore(api, key))).toEqual(Array(1000).fill(3));
    expect(database.pragma('integrity_check', { simple: true })).toBe('ok');
  });
});

test('a table that was dropped is made again', async () => {
  const { limiter, database, store } = onSqlite();
  await limiter('5/1h').consume('ann');
  database.exec('DROP TABLE headgate');
  await limiter('5/1h').consume('ann');
  await eventually(() => store.status().up);
  expect(await usedInStore(limiter('5/1h'), 'ann')).toBe(1);
});

test.each([
  ['is closed', (file) => openDatabase(file).close(), /not open\. Keep the database open/],
  [
    'is some other file',
    (file) => writeFileSync(file, 'x'.repeat(5000)) ?? openDatabase(file),
    /not an SQLite database/,
  ],
  ['has another table of that name', (file) => openDatabase(file).exec('CREATE TABLE headgate (id)'), /Another table/],
])('the log gives a remedy when the database %s', async (_, open, line) => {
  const { limiter, log } = onSqlite(open(newFile()));
  expect(await limiter('5/1h').consume('ann')).toMatchObject({ allowed: true, degraded: true });
  expect(log).toEqual([expect.stringMatching(line)]);
});

test('wrong options are refused', () => {
  const database = openDatabase(':memory:');
  expect(() => sqliteStore({ database: 'limits.db' })).toThrow(
    /database is "limits.db", which is not a supported database\. Pass an open/,
  );
  expect(() => sqliteStore({})).toThrow(/database is undefined, which is not/);
  expect(() => sqliteStore({ database, table: 'main.limits' })).toThrow(/table cannot be/);
  expect(() => sqliteStore({ client: database })).toThrow(/sqliteStore has no option "client"/);
});
