import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { createLimiter } from '../../src/index.js';
import { postgresStore } from '../../src/stores/postgres/index.js';
import { sqliteStore } from '../../src/stores/sqlite/index.js';
import { startPostgres } from '../support/postgres.js';
import { eventually } from '../support/process.js';
import { connect } from './clients.js';

/** For tests in which the store must never be given up, however busy the machine is. */
export const PATIENT = { timeout: '30s' };

/** Runs a Postgres for the file. The result has the server's members once the tests begin. */
export function usePostgres(settings = undefined) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await startPostgres(settings)));
  afterAll(() => server.stop());
  return server;
}

let tables = 0;
export const newTable = () => `limits${++tables}`;

/** The path of a database that does not exist yet. */
export function newFile() {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-sqlite-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'limits.db');
}

export function openDatabase(file, options = undefined) {
  const database = new Database(file, options);
  onTestFinished(() => void database.close());
  return database;
}

/** A store that is closed when the test ends, with what it logs. */
function subjectOf(makeStore, options) {
  const log = [];
  const store = makeStore({ timeout: '300ms', logger: { warn: (line) => log.push(line) }, ...options });
  onTestFinished(() => store.close());
  return { store, log, limiter: (limit, more = {}) => createLimiter({ name: 'api', store, limit, ...more }) };
}

export function onPostgres(url, { driver = 'pg', poolSize = 10, table = newTable(), ...options } = {}) {
  const pool = connect(driver, url, poolSize);
  onTestFinished(pool.end);
  return { ...subjectOf(postgresStore, { client: pool.client, table, ...options }), pool, table };
}

export function onSqlite(database = openDatabase(newFile()), options = {}) {
  return { ...subjectOf(sqliteStore, { database, ...options }), database };
}

export const together = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

/** Waits until the store itself answers, and gives the units that it counts for the key. */
export async function usedInStore(limiter, key) {
  const { limit, remaining } = await eventually(async () => {
    const decision = await limiter.peek(key);
    return !decision.degraded && decision;
  });
  return limit - remaining;
}

/**
 * Keeps a store busy through one outage. While the fault lasts, every call must be answered and limits must hold.
 * Afterwards the store must count exactly what was admitted. `meanwhile` runs when probes have had time to pile up.
 */
export async function expectToRideOut({ store, limiter, log }, { begin, end, cause, meanwhile = () => {} }) {
  const busy = limiter('1000000/1h', { name: 'busy' });
  const small = limiter('20/1h');
  await usedInStore(small, 'ann');
  const calls = [];
  const load = setInterval(() => calls.push(busy.consume(`key ${calls.length % 3}`)), 5);
  onTestFinished(() => clearInterval(load));
  await eventually(() => calls.length > 10);

  await begin();
  try {
    await eventually(() => !store.status().up);
    const decisions = await together(50, () => small.consume('ann'));
    expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(20);
    const before = calls.length;
    await eventually(() => calls.length > before + 150);
    expect((await Promise.all(calls)).filter(({ degraded }) => degraded).length).toBeGreaterThan(20);
    await eventually(() => log.some((line) => cause.test(line)), { what: `${cause} in ${log.join('\n')}` });
    await meanwhile();
  } finally {
    await end();
  }

  await eventually(() => store.status().up);
  clearInterval(load);
  expect((await Promise.all(calls)).every(({ allowed }) => allowed)).toBe(true);
  const used = await together(3, (index) => usedInStore(busy, `key ${index}`));
  expect(used[0] + used[1] + used[2]).toBe(calls.length);
  expect(await usedInStore(small, 'ann')).toBe(20);
}
