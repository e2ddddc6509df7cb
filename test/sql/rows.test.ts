import { describe, expect, test } from 'vitest';
import {
  calendarQuota,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../src/index.js';
import { START } from '../stores/stores.js';
import { eventually } from '../support/process.js';
import golden from './format-v1.json';
import { onPostgres, onSqlite, PATIENT, together, usePostgres } from './subject.js';

const server = usePostgres();

/** A store on its own clock, with a way to run SQL on its table, which the text calls TABLE_NAME. */
const SUBJECTS = {
  Postgres(options) {
    const subject = onPostgres(server.url, options);
    const sql = (text) => server.query(text.replaceAll('TABLE_NAME', subject.table));
    return { ...subject, sql, bytes: (hex) => `'\\x${hex}'` };
  },
  SQLite(options) {
    const subject = onSqlite(undefined, options);
    function sql(text) {
      const statement = subject.database.prepare(text.replaceAll('TABLE_NAME', 'headgate'));
      return statement.reader ? statement.all() : statement.run();
    }
    return { ...subject, sql, bytes: (hex) => `x'${hex}'` };
  },
};

const LIMITS = [
  slidingWindow({ limit: 10, window: '1m' }),
  slidingWindowLog({ limit: 10, window: '1m' }),
  slidingWindowCounter({ limit: 10, window: '1m' }),
  fixedWindow({ limit: 10, window: '1m', name: 'per minute' }),
  fixedWindow({ limit: 10, window: '1m', start: 'first-hit' }),
  tokenBucket({ capacity: 10, refill: '0.25/s' }),
  calendarQuota({ limit: 10, per: 'month', timeZone: 'Europe/Berlin' }),
];

describe.each(Object.keys(SUBJECTS))('%s', (name) => {
  function open() {
    const time = { now: START };
    const subject = SUBJECTS[name]({ ...PATIENT, clock: () => time.now });
    const count = async () => Number((await subject.sql('SELECT count(*) AS n FROM TABLE_NAME'))[0].n);
    return { ...subject, time, count };
  }

  test('a history writes exactly the bytes of format 1', async () => {
    const { limiter, time, sql } = open();
    const api = limiter(LIMITS);
    await api.consume('203.0.113.7');
    time.now += 1501;
    await api.consume('203.0.113.7', { cost: 2 });
    await api.block("O'Brien ü", '1h');
    const rows = await sql("SELECT * FROM TABLE_NAME WHERE key NOT LIKE ':receipt:%' ORDER BY key");
    const written = rows.map(({ key, value, expires_at }) => [key, value.toString('hex'), Number(expires_at)]);
    expect(written).toEqual(golden);
  });

  test('the bytes of format 1 are read', async () => {
    const { limiter, time, sql, bytes } = open();
    await limiter(LIMITS).peek('ann');
    for (const [key, hex, expiresAt] of golden) {
      await sql(`INSERT INTO TABLE_NAME VALUES ('${key}', ${bytes(hex)}, ${expiresAt})`);
    }
    time.now += 2000;
    for (const limit of LIMITS) expect(await limiter(limit).peek('203.0.113.7')).toMatchObject({ remaining: 7 });
    expect(await limiter(LIMITS).peek("O'Brien ü")).toMatchObject({ allowed: false, retryAfterMs: 3_599_501 });
  });

  test('a damaged row counts as no usage, and a row of a later format is never overwritten', async () => {
    const { limiter, sql, bytes, log } = open();
    const api = limiter('5/1m');
    await together(2, (key) => api.consume(key));
    await sql(`UPDATE TABLE_NAME SET value = ${bytes('01ff')} WHERE key = 'api:w60000:0'`);
    await sql(`UPDATE TABLE_NAME SET value = ${bytes('0201')} WHERE key = 'api:w60000:1'`);
    expect(await api.consume(0)).toMatchObject({ remaining: 4, degraded: false });
    expect(await api.consume(1)).toMatchObject({ degraded: true });
    expect(log[0]).toMatch(/a row is in format 2.* Upgrade Headgate/);
    expect((await sql("SELECT value FROM TABLE_NAME WHERE key = 'api:w60000:1'"))[0].value.toString('hex')).toBe(
      '0201',
    );
  });

  test('keys and names with quotes, NUL, lone surrogates or another letter case stay distinct', async () => {
    const { limiter } = open();
    const texts = ['ann', 'Ann', 'ann ', "ann'", 'ann"', 'ann\\', 'ann,', '{ann}', 'ann\0', 'ann\0x', 'ann%00', 'NULL'];
    texts.push('\ud800', '\udc00', '\ufffd', '%uD800', '😀', 'é', 'e\u0301', '1', '1.0', ':', 'a:b', "'); --", '$1');
    const first = await together(texts.length, (index) => limiter('100/1m').consume(texts[index], { cost: index }));
    const again = await together(texts.length, (index) => limiter('100/1m').consume(texts[index], { cost: 1 }));
    const named = await together(texts.length, (index) => limiter('100/1m', { name: texts[index] }).consume('k'));
    expect([...first, ...again, ...named].filter(({ degraded }) => degraded)).toEqual([]);
    expect(again.map(({ remaining }) => remaining)).toEqual(texts.map((_, index) => 99 - index));
    expect(named.map(({ remaining }) => remaining)).toEqual(texts.map(() => 99));
  });

  test('the longest names and key fit in the index', async () => {
    const noise = (length, seed) =>
      String.fromCharCode(...Array.from({ length }, (_, index) => 0x4e00 + ((index ** 3 * seed) % 20_011)));
    const limit = slidingWindow({ limit: 5, window: '1m', name: noise(200, 7) });
    const long = open().limiter(limit, { name: noise(200, 11) });
    await long.consume(noise(128, 13));
    expect(await long.consume(noise(128, 13))).toMatchObject({ remaining: 3, degraded: false });
  });

  test('on its own clock, it deletes rows that have expired and keeps those that have not', async () => {
    const { limiter, sql } = SUBJECTS[name](PATIENT);
    await limiter('5/1h').consume('ann');
    await sql(`INSERT INTO TABLE_NAME SELECT 'old', value, ${Date.now() - 60_000} FROM TABLE_NAME LIMIT 1`);
    await together(600, (key) => limiter('5/1h').consume(key));
    await eventually(async () => (await sql("SELECT 1 FROM TABLE_NAME WHERE key = 'old'")).length === 0);
    expect(await sql("SELECT 1 FROM TABLE_NAME WHERE key LIKE 'api:%'")).toHaveLength(601);
  });

  // RUNS=20 makes it a million keys.
  const keys = 50_000 * Number(process.env.RUNS ?? 1);
  test(`${keys} short-lived keys leave the table small, and live rows stay`, { timeout: keys * 2 }, async () => {
    const { limiter, time, count, log } = open();
    const lasting = limiter('5/1d', { name: 'lasting' });
    await together(1500, (key) => lasting.consume(key));
    await lasting.block('ann', '1d');
    const brief = limiter('5/1s');
    let [serial, largest] = [0, 0];
    // Each round is a second, so only its own keys are alive.
    async function round() {
      time.now += 1000;
      await together(1000, () => brief.consume(String(serial++).padStart(9, '0')));
      await new Promise((resolve) => setTimeout(resolve, 1));
      return count();
    }
    while (serial < keys) largest = Math.max(largest, await round());
    expect(largest).toBeLessThan(20_000);
    await eventually(async () => (await round()) < 5000);
    const remaining = (await together(1500, (key) => lasting.peek(key))).map((decision) => decision.remaining);
    expect(new Set(remaining)).toEqual(new Set([4]));
    expect(await lasting.peek('ann')).toMatchObject({ allowed: false });
    expect(log).toEqual([]);
  });
});
