import { setTimeout as sleep } from 'node:timers/promises';
import express from 'express';
import { rateLimit as theirRateLimit } from 'express-rate-limit';
import fc from 'fast-check';
import { Cluster, Redis } from 'ioredis';
import { Redis as Valkey, Cluster as ValkeyCluster } from 'iovalkey';
import { RedisStore as TheirStore } from 'rate-limit-redis';
import { createClient, createCluster } from 'redis';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { RedisStore, rateLimit } from '../../src/express-rate-limit/index.js';
import { startCluster } from '../support/cluster.js';
import { eventually, freePort } from '../support/process.js';
import { scriptCalls, startRedis } from '../support/redis.js';
import { appWith, inTurn, quiet, useServer } from './support.js';

const send = useServer();
const statusOf = async (app, request) => (await send(app, request)).status;
const host = '127.0.0.1';
const MIDDLEWARE = [
  ['our rateLimit', rateLimit],
  ["express-rate-limit's", theirRateLimit],
];

let redis;
let prefixes = 0;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.stop());
afterEach(() => vi.useRealTimers());

function byCall(client) {
  client.on('error', () => {});
  onTestFinished(() => client.disconnect());
  return { sendCommand: (command, ...args) => client.call(command, ...args) };
}

async function connected(client) {
  onTestFinished(() => client.destroy());
  return client.on('error', () => {}).connect();
}

/** A store with keys of its own, and the patience that a busy machine needs. */
function storeOn(sender, options = {}) {
  const store = new RedisStore({ ...sender, prefix: `rl${prefixes++}:`, timeout: '20s', ...options });
  store.init({ windowMs: 60_000, logger: quiet });
  return store;
}

const totals = (counts) => counts.map(({ totalHits }) => totalHits).sort((a, b) => a - b);
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

test.each([
  ['ioredis', () => byCall(new Redis(redis.port, host))],
  ['iovalkey', () => byCall(new Valkey(redis.port, host))],
  [
    'node-redis',
    async () => {
      const client = await connected(createClient({ url: redis.url }));
      return { sendCommand: (...args) => client.sendCommand(args) };
    },
  ],
])('on %s, two stores with one prefix count each of 200 hits once, in few commands', async (name, connect) => {
  const stores = [storeOn(await connect(), { prefix: name }), storeOn(await connect(), { prefix: name })];
  const before = await scriptCalls(redis);
  expect(totals(await Promise.all(upTo(200).map((hit) => stores[hit % 2].increment('key'))))).toEqual(upTo(200));
  expect((await scriptCalls(redis)) - before).toBeLessThan(20);
  const [key] = await redis.call('KEYS', `${name}*key`);
  expect(await redis.call('PTTL', key)).toBeGreaterThan(0);
});

test.each(MIDDLEWARE)('inside %s, random requests fare as they do with rate-limit-redis', async (_, middleware) => {
  const sender = byCall(new Redis(redis.port, host));
  const options = fc.record({
    limit: fc.nat(3),
    skipFailedRequests: fc.boolean(),
    skipSuccessfulRequests: fc.boolean(),
  });
  const request = fc.record({
    path: fc.constantFrom('/200', '/404'),
    from: fc.constantFrom('203.0.113.7', '2001:db8::1'),
  });
  const steps = fc.array(fc.oneof({ weight: 8, arbitrary: request }, fc.constant('reset')), { minLength: 8 });
  async function run(limiter, steps) {
    const app = appWith(limiter);
    return inTurn(steps.length, async (index) => {
      if (steps[index] === 'reset') return limiter.resetKey('203.0.113.7');
      const { status, headers } = await send(app, steps[index]);
      return [status, headers['x-ratelimit-remaining'], (await limiter.getKey('203.0.113.7'))?.totalHits || 0];
    });
  }
  await fc.assert(
    fc.asyncProperty(options, steps, async (options, steps) => {
      const theirs = new TheirStore({ ...sender, prefix: `rl${prefixes++}:` });
      const expected = await run(theirRateLimit({ ...options, logger: quiet, store: theirs }), steps);
      expect(await run(middleware({ ...options, logger: quiet, store: storeOn(sender) }), steps)).toEqual(expected);
    }),
    { numRuns: 25 },
  );
});

test("a window ends by Redis's clock, and is reported on ours, however far off that is", async () => {
  vi.useFakeTimers({ now: Date.parse('2001-01-01'), toFake: ['Date'] });
  const store = storeOn(byCall(new Redis(redis.port, host)));
  store.init({ windowMs: 200 });
  const [first] = await Promise.all([store.increment('key'), store.increment('key')]);
  expect(first).toEqual({ totalHits: 1, resetTime: new Date(Date.now() + 200) });
  await eventually(async () => (await store.get('key')) === undefined);
  expect((await store.increment('key')).totalHits).toBe(1);
});

test('a decrement is not overtaken by the next hit, and takes no count below 0', async () => {
  const store = storeOn(byCall(new Redis(redis.port, host)));
  await store.decrement('key');
  await store.increment('key');
  const [, , { totalHits }] = await Promise.all([
    store.decrement('key'),
    store.decrement('key'),
    store.increment('key'),
  ]);
  expect(totalHits).toBe(1);
});

test('SCRIPT FLUSH loses no hit', async () => {
  const store = storeOn(byCall(new Redis(redis.port, host)));
  await store.increment('key');
  await redis.call('SCRIPT', 'FLUSH');
  expect((await store.increment('key')).totalHits).toBe(2);
});

describe.each(MIDDLEWARE)('inside %s', (_, middleware) => {
  let visitors = 0;

  function appOn(port, timeout) {
    const logger = { ...quiet, warn: vi.fn() };
    const store = new RedisStore({ ...byCall(new Redis(port, host)), timeout });
    return { logger, app: appWith(middleware({ limit: 2, store, logger })) };
  }

  /** Resolves once a request is counted in Redis again. */
  const shared = (app, server) =>
    eventually(async () => {
      const from = `198.18.${++visitors >> 8}.${visitors & 255}`;
      await send(app, { from });
      return (await server.call('KEYS', `*:${from}`)).length > 0;
    });

  test.each([
    ['frozen', (server) => server.freeze(), (server) => server.thaw()],
    ['dead', (server) => server.kill(), (server) => server.restart()],
  ])(
    'while Redis is %s limits hold, a spent client stays spent, and then counts are shared again',
    async (_, fail, mend) => {
      const server = await startRedis();
      onTestFinished(() => server.stop());
      const { app, logger } = appOn(server.port, '1s');
      await shared(app, server);
      await inTurn(2, () => send(app));

      await fail(server);
      expect(await inTurn(3, () => statusOf(app, { from: '203.0.113.8' }))).toEqual([200, 200, 429]);
      expect(await statusOf(app)).toBe(429);
      expect(logger.warn).toHaveBeenCalledWith(expect.stringContaining('Redis is unavailable'));

      await mend(server);
      await shared(app, server);
    },
  );

  test('a Redis that starts after the app is used once it is there', async () => {
    const port = await freePort();
    const { app } = appOn(port);
    expect(await inTurn(3, () => statusOf(app))).toEqual([200, 200, 429]);
    const server = await startRedis({ port });
    onTestFinished(() => server.stop());
    await shared(app, server);
  });
});

test('in an outage get and decrement go on in memory, and resetKey rejects', async () => {
  const store = storeOn({
    sendCommand() {
      throw new Error('The client is closed');
    },
  });
  await inTurn(3, () => store.increment('key'));
  await store.decrement('key');
  expect((await store.get('key')).totalHits).toBe(2);
  await expect(store.resetKey('key')).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
});

describe('on a Cluster', () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster.stop());

  test.each([
    ['sendCommand over ioredis', () => byCall(new Cluster([{ host, port: cluster.ports[0] }]))],
    ['sendCommand over iovalkey', () => byCall(new ValkeyCluster([{ host, port: cluster.ports[0] }]))],
    [
      'sendCommandCluster over node-redis',
      async () => {
        const client = await connected(createCluster({ rootNodes: [{ url: cluster.primaries[0].url }] }));
        return { sendCommandCluster: ({ key, isReadOnly, command }) => client.sendCommand(key, isReadOnly, command) };
      },
    ],
  ])('%s shares every count from the first hit, over all nodes, and logs nothing', async (name, connect) => {
    const sender = await connect();
    const stores = upTo(4).map(() => storeOn(sender, { prefix: name }));
    const logger = { ...quiet, warn: vi.fn() };
    for (const store of stores) store.init({ windowMs: 60_000, logger });
    const keys = upTo(100).map((index) => `}{${index}`);

    const counts = await Promise.all(
      keys.map((key) => Promise.all(stores.slice(0, 2).map((store) => store.increment(key)))),
    );
    expect(counts.map(totals)).toEqual(keys.map(() => [1, 2]));
    await stores[2].decrement(keys[0]);
    await stores[3].resetKey(keys[1]);
    expect([(await stores[0].get(keys[0])).totalHits, await stores[0].get(keys[1])]).toEqual([1, undefined]);
    for (const node of cluster.primaries) expect(await node.call('KEYS', `${name}*`)).not.toEqual([]);
    expect(logger.warn).not.toHaveBeenCalled();
  });
});

test.each([
  [undefined, 'sendCommand'],
  [{ client: {} }, 'sendCommand'],
  [{ sendCommand() {}, sendCommandCluster() {} }, 'sendCommand'],
  [{ sendCommand() {}, prefix: 5 }, 'prefix'],
  [{ sendCommand() {}, timeout: 250 }, 'timeout'],
  [{ sendCommand() {}, onStoreError: 'closed' }, 'onStoreError'],
])('new RedisStore(%o) names the mistake', (options, option) => {
  expect(() => new RedisStore(options)).toThrow(expect.objectContaining({ option }));
});

test('an option that RedisStore does not know is logged', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  new RedisStore({ sendCommand() {}, resetExpiryOnChange: true });
  expect(warn).toHaveBeenCalledExactlyOnceWith('headgate: RedisStore has no option "resetExpiryOnChange".');
});

describe('in an outage', () => {
  /** A store whose Redis can be cut off, and another that reads what Redis has. */
  function cuttable(options = {}, limit = 5) {
    const { sendCommand } = byCall(new Redis(redis.port, host));
    const line = { isCut: false };
    const store = storeOn(
      { sendCommand: (...command) => (line.isCut ? Promise.reject(new Error('cut off')) : sendCommand(...command)) },
      options,
    );
    store.init({ windowMs: 60_000, limit, logger: quiet });
    const witness = storeOn({ sendCommand }, { prefix: store.prefix });
    async function hitsInRedis(key) {
      line.isCut = false;
      await store.close();
      return (await witness.get(key))?.totalHits ?? 0;
    }
    return { store, witness, line, hitsInRedis };
  }

  test('counts go on from what Redis last said, and hits and decrements reach Redis afterwards', async () => {
    const { store, witness, line, hitsInRedis } = cuttable();
    await inTurn(3, () => store.increment('old'));
    line.isCut = true;
    await store.decrement('old');
    expect(totals(await inTurn(2, () => store.increment('old')))).toEqual([3, 4]);
    await store.decrement('old');
    // Another process opens this key's window in Redis, at another time than this one does.
    await witness.increment('new');
    await sleep(5);
    await inTurn(3, () => store.increment('new'));
    await store.decrement('new');
    expect([await hitsInRedis('old'), await hitsInRedis('new')]).toEqual([3, 3]);
  });

  test.each([
    [5, 1, [200, 200, 200, 429]],
    [10, 4, [200, 200, 429, 429]],
    [3, 8, [200, 429, 429, 429]],
  ])(
    'with 2 of %i used and %i processes, this one admits its share of the rest',
    async (limit, processes, statuses) => {
      const { store, line, hitsInRedis } = cuttable({ processes });
      const app = appWith(rateLimit({ limit, store, logger: quiet }));
      await inTurn(2, () => send(app, { from: '203.0.113.7' }));
      line.isCut = true;
      expect(await inTurn(4, () => statusOf(app, { from: '203.0.113.7' }))).toEqual(statuses);
      expect(await hitsInRedis('203.0.113.7')).toBe(6);
    },
  );

  test.each(MIDDLEWARE)("'deny' answers 503 inside %s, and 'allow' passes all", async (_, middleware) => {
    const [strict, lenient] = ['deny', 'allow'].map((onStoreError) => {
      const { store, line } = cuttable({ onStoreError });
      line.isCut = true;
      // Express's own handler answers errors here, as in an application that has none.
      const app = express()
        .set('env', 'test')
        .use(middleware({ limit: 1, store, logger: quiet }));
      return app.use((_request, response) => response.end());
    });
    expect(await send(strict)).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
    expect(await inTurn(3, () => statusOf(lenient))).toEqual([200, 200, 200]);
  });

  test("under 'allow', a decrement takes back a hit that Redis counted, and none for one that it did not", async () => {
    const { store, line, hitsInRedis } = cuttable({ onStoreError: 'allow' });
    await inTurn(3, () => store.increment('key'));
    line.isCut = true;
    await store.increment('key');
    await inTurn(2, () => store.decrement('key'));
    expect(await hitsInRedis('key')).toBe(2);
  });

  test('keys that are spent amid a flood of strangers are still known', async () => {
    const { store, line } = cuttable();
    const flood = (from, count) =>
      inTurn(count / 10_000, (wave) =>
        Promise.all(upTo(10_000).map((index) => store.increment(from + wave * 10_000 + index))),
      );
    await flood(0, 260_000);
    const spent = upTo(50).map((index) => `spent-${index}`);
    await inTurn(5, () => Promise.all(spent.map((key) => store.increment(key))));
    await flood(1e6, 20_000);
    line.isCut = true;
    expect(totals(await Promise.all(spent.map((key) => store.increment(key))))).toEqual(spent.map(() => 6));
  }, 60_000);
});

describe.each([
  ['ours', RedisStore],
  ['rate-limit-redis', TheirStore],
])('a subclass of %s', (_, Base) => {
  test('has itself as the `this` of sendCommand, and names keys with its own prefixKey', async () => {
    class TenantStore extends Base {
      constructor(client, tenant, prefix) {
        super({
          prefix,
          sendCommand(...command) {
            return this.client.call(...command);
          },
        });
        Object.assign(this, { client, tenant });
      }

      prefixKey(key) {
        return `${this.prefix}${this.tenant}:${key.toLowerCase()}`;
      }
    }
    const client = new Redis(redis.port, host);
    onTestFinished(() => client.disconnect());
    const prefix = `rl${prefixes++}:`;
    const [here, there, other] = ['a', 'a', 'b'].map((tenant) => new TenantStore(client, tenant, prefix));
    for (const store of [here, there, other]) await store.init({ windowMs: 60_000 });
    const counts = [await here.increment('Ann'), await there.increment('ann'), await other.increment('ann')];
    expect(counts.map(({ totalHits }) => totalHits)).toEqual([1, 2, 1]);
    await here.decrement('ANN');
    expect((await there.get('ann')).totalHits).toBe(1);
    await here.resetKey('ANN');
    expect((await there.increment('ann')).totalHits).toBe(1);
  });
});
