import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { beforeEach, describe, expect, test } from 'vitest';
import {
  calendarQuota,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../../src/index.js';
import { decideOne } from '../../../src/limiter/decide.js';
import { limitSetCache } from '../../../src/limiter/limit-set.js';
import { HASH_TAGS, Keyspace, shardOf } from '../../../src/stores/redis/keys.js';
import { clients, ready } from '../clients.js';
import { algorithms, PATIENT, sharedServer, subject, together } from '../subject.js';

// What format version 1 stores for `history`, in hexadecimal. Running servers hold such bytes: never edit the file.
const V1 = JSON.parse(readFileSync(new URL('format-v1.json', import.meta.url), 'utf8'));
const START = Date.UTC(2027, 0, 15, 8);
const WINDOW = { limit: 10, window: '1m' };

/** Each limit, and how ann stands under it at START + 30 s: remaining, resetAfterMs, and the wait for a cost of 8. */
const STANDINGS = [
  [slidingWindow(WINDOW), 5, 50_000, 50_000],
  [slidingWindowLog(WINDOW), 5, 50_000, 50_000],
  [slidingWindowCounter(WINDOW), 6, 90_000, 50_000],
  [fixedWindow(WINDOW), 7, 30_000, 30_000],
  [fixedWindow({ ...WINDOW, start: 'first-hit' }), 5, 20_000, 20_000],
  [tokenBucket({ capacity: 10, refill: '1/1m' }), 5, 260_000, 140_000],
  [calendarQuota({ limit: 10, per: 'month', timeZone: 'Europe/Berlin' }), 5, 1_436_370_000, 1_436_370_000],
];

const server = sharedServer();
beforeEach(() => server.call('FLUSHALL'));

/** Every key but the receipts. */
const stateKeys = async (client) => (await client.keys('*')).filter((key) => !key.startsWith('headgate:v1:receipt:'));

async function open(options) {
  const client = await ready(clients.ioredis.single(server.port, { protocol: 2 }));
  const app = subject(client, { ...PATIENT, prefix: 'headgate:', ...options });
  const lockout = { lockoutMs: [60_000, 600_000], provisional: true };
  const login = limitSetCache({ name: 'login', store: app.store, onStoreError: 'deny', ...lockout })('1/1s');
  return { ...app, client, guess: (key) => decideOne(login, key, 1, true) };
}

describe('version 1', () => {
  let now;
  const clock = () => now;

  async function history({ limiter, guess }) {
    const api = limiter(STANDINGS.map(([limit]) => limit));
    now = START - 10_000;
    await api.consume('ann', { cost: 2 });
    now = START + 20_000;
    await api.consume('ann', { cost: 3 });
    await api.block('bob', '1m');
    await (await guess('cat')).adjust();
    await guess('cat');
  }

  async function restore() {
    const app = await open({ clock });
    for (const [key, hex] of Object.entries(V1.strings)) await app.client.set(key, Buffer.from(hex, 'hex'));
    for (const [key, members] of Object.entries(V1.sortedSets)) {
      for (const [score, hex] of members) await app.client.zadd(key, score, Buffer.from(hex, 'hex'));
    }
    now = START + 30_000;
    return app;
  }

  test.each(STANDINGS.map((row) => [row[0].stateId, ...row]))(
    'state %s is read',
    async (_id, limit, remaining, resetAfterMs, retryAfterMs) => {
      const api = (await restore()).limiter(limit);
      expect(await api.consume('ann', { cost: 8 })).toMatchObject({ remaining, resetAfterMs, retryAfterMs });
      expect(await api.consume('ann')).toMatchObject({ allowed: true, remaining: remaining - 1 });
    },
  );

  test('penalties are read: a block, and an offence that makes the next lockout longer', async () => {
    const { limiter, guess } = await restore();
    expect(await limiter('10/1m').consume('bob')).toMatchObject({ reason: 'blocked', retryAfterMs: 50_000 });
    expect(await guess('cat')).toMatchObject({ reason: 'blocked', retryAfterMs: 50_000 });
    now += 50_000;
    await (await guess('cat')).adjust();
    expect(await guess('cat')).toMatchObject({ reason: 'blocked', retryAfterMs: 600_000 });
  });

  test('is what is written, so that an older process can read it during a deployment', async () => {
    const app = await open({ clock });
    await history(app);
    const stored = { strings: {}, sortedSets: {} };
    for (const key of await stateKeys(app.client)) {
      if ((await app.client.type(key)) === 'string') {
        stored.strings[key] = (await app.client.getBuffer(key)).toString('hex');
      } else {
        const members = await app.client.zrangeBuffer(key, 0, -1);
        const entry = async (member) => [Number(await app.client.zscore(key, member)), member.toString('hex')];
        stored.sortedSets[key] = await Promise.all(members.map(entry));
      }
    }
    expect(stored).toEqual(V1);
  });

  test('escapes names, and stores a long key as its digest', async () => {
    const { limiter, client } = await open();
    const long = 'k'.repeat(129);
    await limiter(slidingWindow({ ...WINDOW, name: 'a:b' }), { name: '{50%}' }).consume(long);
    const digest = createHash('sha256').update(long).digest('hex');
    expect(await stateKeys(client)).toEqual([`headgate:v1:%7B50%25%7D:w60000#a%3Ab:sha256:${digest}`]);
  });

  test('picks these hash tags on Cluster', () => {
    expect(HASH_TAGS.join(' ')).toBe('u0 qp dj wz d2 pv uh iy ly h9 uv q6 9s qn dt ha');
    expect(['ann', '203.0.113.7', '42', 'é😀'].map(shardOf)).toEqual([1, 15, 0, 13]);
    expect(new Keyspace('headgate:', 'u0').blocksMarker).toBe('headgate:v1:{u0}:blocks');
  });
});

describe('every key has a TTL', () => {
  const ttls = async (client) => Promise.all((await client.keys('*')).map((key) => client.pttl(key)));

  test.each(Object.entries(algorithms(5)))(
    'that outlasts its use by about a second, under %s',
    async (_name, limit) => {
      const { limiter, client } = await open();
      const api = limiter(limit);
      const steps = {
        once: (key) => api.consume(key),
        flooded: (key) => together(20, () => api.consume(key)),
        refunded: async (key) => api.refund(await api.consume(key).then(() => api.consume(key))),
        indebted: async (key) => api.settle(await api.consume(key), 50),
      };
      for (const [key, step] of Object.entries(steps)) {
        await step(key);
        const { at, resetAfterMs } = await api.peek(key);
        const before = Date.now();
        const ttl = await client.pttl(`headgate:v1:api:${limit.stateId}:${key}`);
        expect(Date.now() + ttl).toBeGreaterThanOrEqual(at + resetAfterMs);
        // A refund does not shorten a TTL, which costs a write.
        if (key !== 'refunded') expect(before + ttl).toBeLessThan(at + resetAfterMs + limit.windowMs / 8 + 2000);
      }
    },
  );

  test('that a burst on a slow bucket seldom renews', async () => {
    const { limiter, client } = await open();
    const api = limiter(tokenBucket({ capacity: 1000, refill: '1/1m' }));
    const writesInPlace = async () =>
      Number(/cmdstat_setrange:calls=(\d+)/.exec(await client.info('commandstats'))?.[1] ?? 0);
    await api.consume('ann', { cost: 500 });
    const before = await writesInPlace();
    for (let hit = 0; hit < 100; hit++) {
      const { at, resetAfterMs } = await api.consume('ann');
      const ttl = await client.pttl('headgate:v1:api:b60000:ann');
      expect(Date.now() + ttl).toBeGreaterThanOrEqual(at + resetAfterMs);
    }
    expect((await writesInPlace()) - before).toBeGreaterThan(90);
  });

  test('after blocks, lockouts and refunds of everything', async () => {
    const { limiter, client, guess } = await open();
    const api = limiter(Object.values(algorithms(5)));
    await api.block('ann', '1m');
    await api.refund(await api.consume('bob'));
    await together(3, () => guess('cat'));
    const all = await ttls(client);
    expect(all.length).toBeGreaterThan(5);
    expect(all).not.toContain(-1);
  });
});

test('a peek and a refusal of a new key store nothing', async () => {
  const { limiter, client } = await open();
  const api = limiter(Object.values(algorithms(5)));
  await api.peek('ann');
  await api.consume('ann', { cost: 6 });
  expect(await stateKeys(client)).toEqual([]);
});
