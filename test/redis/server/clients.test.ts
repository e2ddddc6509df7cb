import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createClient, RESP_TYPES } from 'redis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { redisStore } from '../../../src/stores/redis/index.js';
import { eventually } from '../../support/process.js';
import { clients, EVERY_CLIENT, ready } from '../clients.js';
import { admitted, algorithms, degraded, PATIENT, sharedServer, subject, together } from '../subject.js';

const server = sharedServer();

/** Every call of a limiter, against Redis itself. */
async function expectToWork({ limiter, store, log }) {
  const api = limiter(Object.values(algorithms(3)));
  const first = await api.consume('ann');
  expect(first).toMatchObject({ allowed: true, remaining: 2, degraded: false });
  expect(admitted(await together(10, () => api.consume('ann')))).toBe(2);
  expect(await api.refund(first)).toBe(true);
  expect(await api.peek('ann')).toMatchObject({ allowed: true, remaining: 1 });
  await api.block('ann', '1m');
  expect(await api.consume('ann')).toMatchObject({ reason: 'blocked' });
  await api.reset('ann');
  expect(await api.consume('ann')).toMatchObject({ allowed: true, remaining: 2 });
  expect(await store.usedBytes()).toBeGreaterThan(100_000);
  expect(log).toEqual([]);
}

test.each(EVERY_CLIENT)('%s works from its first call, made while it is still connecting', async (name) => {
  await expectToWork(subject(clients[name].single(server.port), PATIENT));
});

test.each([
  ['ioredis', { protocol: 2 }],
  ['ioredis', { protocol: 3, replyMapping: 'resp3' }],
  ['ioredis', { lazyConnect: true }],
  ['ioredis 5', { lazyConnect: true }],
  ['iovalkey', { lazyConnect: true }],
  ['ioredis', { enableOfflineQueue: false }],
  ['ioredis', { enableAutoPipelining: true }],
  ['ioredis', { stringNumbers: true }],
  ['node-redis', { RESP: 2 }],
  ['node-redis 5', { RESP: 3 }],
  ['node-redis', { disableOfflineQueue: true }],
  ['node-redis', { commandOptions: { typeMapping: { [RESP_TYPES.NUMBER]: String } } }],
])('%s works with %j', async (name, options) => {
  await expectToWork(subject(clients[name].single(server.port, options), PATIENT));
});

test.each(['node-redis', 'node-redis 5'])('a pool of %s works', async (name) => {
  await expectToWork(subject(await ready(clients[name].pool(server.port)), PATIENT));
});

test('any other client works through sendCommand', async () => {
  const client = clients['node-redis'].single(server.port);
  await expectToWork(subject(undefined, { ...PATIENT, sendCommand: (...command) => client.sendCommand(command) }));
});

test.each(['ioredis', 'ioredis 5', 'iovalkey', 'node-redis'])("%s's keyPrefix goes before every key", async (name) => {
  const app = subject(clients[name].single(server.port, { keyPrefix: 'app:' }), PATIENT);
  await expectToWork(app);
  const keys = await server.call('KEYS', `*${app.prefix}*`);
  expect(keys.length).toBeGreaterThanOrEqual(7);
  for (const key of keys) expect(key.startsWith(`app:${app.prefix}v1:`)).toBe(true);
});

test('processes with different clients share one limit', async () => {
  const limit = algorithms(5).slidingWindow;
  const limiters = EVERY_CLIENT.map((name) =>
    subject(clients[name].single(server.port), { ...PATIENT, prefix: 'mixed:' }).limiter(limit),
  );
  const decisions = await together(200, (index) => limiters[index % limiters.length].consume('ann'));
  expect([admitted(decisions), degraded(decisions)]).toEqual([5, 0]);
});

test('a node-redis client that was never connected is named as the cause, and used once it is', async () => {
  const client = createClient({ url: server.url });
  const { limiter, log, store } = subject(client, PATIENT);
  expect(await limiter('5/1m').consume('ann')).toMatchObject({ allowed: true, degraded: true });
  expect(log[0]).toContain('connect() was never called');
  await client.connect();
  onTestFinished(() => client.destroy());
  await eventually(() => store.status().up);
  expect(await limiter('5/1m').consume('ann')).toMatchObject({ remaining: 3, degraded: false });
});

test('stores that share a client add one listener between them', () => {
  const client = clients.ioredis.single(server.port);
  for (let count = 0; count < 20; count++) redisStore({ client });
  expect(client.listenerCount('error')).toBe(1);
});

test("a user's fake timers do not stop the traffic", async () => {
  const { limiter } = subject(await ready(clients.ioredis.single(server.port)), PATIENT);
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  expect(await limiter('5/1m').consume('ann')).toMatchObject({ remaining: 4, degraded: false });
});

describe.each([
  ['ioredis', "new (require('ioredis'))(url)", 'client.disconnect()'],
  ['node-redis', "await require('redis').createClient({ url }).connect()", 'client.destroy()'],
])('a script on %s exits by itself once its client is closed', (_name, open, close) => {
  test.each([
    ['after a call', `await consume(); ${close}`, 'false'],
    ['with the breaker open', `await consume(); ${close}; await consume()`, 'false true'],
  ])('%s', async (_when, steps, printed) => {
    const script = `(async (url) => {
      const client = ${open};
      const store = require('headgate/redis').redisStore({ client, timeout: '1m', logger: { warn() {} } });
      const limiter = require('headgate').createLimiter({ name: 'script', store, limit: '100/1d' });
      const consume = async () => console.log((await limiter.consume('ann')).degraded);
      ${steps};
    })(process.argv[1])`;
    const { stdout } = await promisify(execFile)(process.execPath, ['-e', script, server.url], { timeout: 20_000 });
    expect(stdout.trim().replace('\n', ' ')).toBe(printed);
  });
});

test.each([
  [{ client: undefined }, 'client'],
  [{ client: 'redis://localhost' }, 'client'],
  [{ client: Promise.resolve() }, 'client'],
  [{ client: undefined, sendCommand: 'send' }, 'sendCommand'],
  [{ sendCommand() {} }, 'sendCommand'],
  [{ prefix: '{app}:' }, 'prefix'],
  [{ timeout: 250 }, 'timeout'],
  [{ processes: 0 }, 'processes'],
  [{ logger: {} }, 'logger.warn'],
  [{ clock: 5 }, 'clock'],
  [{ timeOut: '1s' }, 'timeOut'],
])('%j is an error that names %s', (options, option) => {
  const make = () => redisStore({ client: createClient(), ...options });
  expect(make).toThrow(expect.objectContaining({ name: 'HeadgateError', option }));
});
