import { createHash } from 'node:crypto';
import { Redis } from 'ioredis';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { plainEngine } from '../../src/http/plain-request.js';
import { apiKeys } from '../../src/http/public.js';
import { memoryStore } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { startRedis } from '../support/redis.js';
import { latch, START, times } from './client.js';

const address = '203.0.113.7';
const keyed = (key) => ({ address, headers: { 'x-key': key } });
const byHeader = (_request, { header }) => header('x-key');

async function verdicts(engine, ...requests) {
  const seen = [];
  for (const request of requests) seen.push((await engine.check(request))?.allowed);
  return seen;
}

let redis;
let client;
beforeAll(async () => {
  redis = await startRedis();
  client = new Redis(redis.port, '127.0.0.1');
});
afterAll(async () => {
  client.disconnect();
  await redis.stop();
});
afterEach(() => vi.restoreAllMocks());

let serial = 0;
const clock = () => START;
const onRedis = () => redisStore({ client, clock, timeout: '5s', prefix: `${serial++}:` });

describe.each([
  ['in memory', () => memoryStore({ clock })],
  ['on Redis', onRedis],
])('%s', (_where, newStore) => {
  const engineOf = (options) => plainEngine({ name: 'api', store: newStore(), ...options });

  test.each([false, true])('a refused request is charged to none of its rules (reversed: %s)', async (reversed) => {
    const rules = [
      { name: 'user', limit: '5/1m' },
      { name: 'organisation', limit: '10/1m', key: () => 'acme' },
    ];
    const engine = engineOf({ rules: reversed ? rules.toReversed() : rules });
    const seen = await verdicts(engine, ...times(8, { id: 'ann' }), ...times(5, { id: 'bob' }));
    expect(seen).toEqual([...times(5, true), ...times(3, false), ...times(5, true)]);
  });

  test('ids, addresses and key values never share a counter', async () => {
    const engine = engineOf({ limit: '1/1m', key: byHeader });
    const requests = [{ address }, { id: address }, keyed(address), keyed(`id:${address}`), { id: 'x'.repeat(9000) }];
    expect(await verdicts(engine, ...requests, ...requests)).toEqual([...times(5, true), ...times(5, false)]);
  });

  test('per gives each method and route a counter, and a made-up method earns no new one', async () => {
    const engine = engineOf({ limit: '1/1m', paths: ['/a/:id', '/*'], per: ['method', 'route'] });
    const lines = ['GET /a/1', 'POST /a/1', 'GET /b', 'X /b', 'HEAD /a/2', 'get /c', 'Y /c'];
    const requests = lines.map((line) => ({ address, method: line.split(' ')[0], path: line.split(' ')[1] }));
    expect(await verdicts(engine, ...requests)).toEqual([true, true, true, true, false, false, false]);
    await engine.reset('api', address);
    await engine.block('api', { address, method: 'post' }, '1h');
    expect(await verdicts(engine, ...requests.slice(0, 3))).toEqual([true, false, true]);
  });

  test('an engine rebuilt on the same store keeps its counters, in any order of rules', async () => {
    const store = newStore();
    const rules = [
      { paths: ['/a'], limit: '1/1m' },
      { paths: ['/b'], limit: '1/1m' },
    ];
    await engineOf({ store, rules }).check({ address, path: '/a' });
    const rebuilt = engineOf({ store, rules: rules.toReversed() });
    expect(await verdicts(rebuilt, { address, path: '/a' }, { address, path: '/b' })).toEqual([false, true]);
    expect(await verdicts(engineOf({ name: 'other', store, rules }), { address, path: '/a' })).toEqual([true]);
  });

  test('peek, reset and block reach a client by address, id, key, event or request', async () => {
    const engine = engineOf({ limit: '2/1m', tiers: { pro: '3/1h', staff: 'unlimited' }, key: byHeader });
    const { client: shown } = (await engine.check(keyed('secret'))).rules[0];
    expect(shown).toMatch(/^key:[\da-f]{32}$/);
    await verdicts(engine, { address: '2001:db8::1' }, { id: 7, tier: 'pro' });
    const subjects = ['secret', { client: shown }, { request: keyed('secret') }, { address: '2001:db8::/56' }];
    for (const subject of subjects)
      expect(await engine.peek('api', subject)).toMatchObject({ remaining: 1, name: 'api' });
    expect(await engine.peek('api', { id: '7', tier: 'pro' })).toMatchObject({ limit: 3, remaining: 2, tier: 'pro' });

    await engine.block('api', { id: 7 }, '1d');
    expect(await engine.check({ id: 7, tier: 'pro' })).toMatchObject({ reason: 'blocked', retryAfterMs: 86_400_000 });
    await engine.reset('api', { id: 7 });
    expect(await engine.check({ id: 7, tier: 'pro' })).toMatchObject({ allowed: true, remaining: 2 });
  });

  test('a limit that is a function can be blocked, and is peeked at by its result', async () => {
    const engine = engineOf({ limit: async () => '2/1m' });
    await engine.check({ address });
    await expect(engine.peek('api', address)).rejects.toThrow(/is a function/);
    expect((await engine.peek('api', { address, limit: '2/1m' })).remaining).toBe(1);
    await engine.block('api', address, '1h');
    expect((await engine.check({ address })).reason).toBe('blocked');
  });

  test('a cost settled before the response counts only if the response does', async () => {
    const engine = engineOf({ limit: '100/1m', cost: async () => 10, count: 'successes', lockout: '1h' });
    for (const status of [500, 200]) {
      const check = await engine.check({ address });
      expect([await check.settle(40), await check.settle(5)]).toEqual([true, false]);
      await check.finish(status, undefined);
    }
    expect((await engine.peek('api', address)).remaining).toBe(60);
  });

  test('settling reaches a named rule of a stacked middleware, and can leave a debt', async () => {
    const [outer, inner] = [engineOf({ name: 'outer', limit: '10/1m' }), engineOf({ limit: '5/1m' })];
    const check = await inner.check({ address }, await outer.check({ address }));
    await expect(check.settle(1, 'typo')).rejects.toMatchObject({ code: 'UNKNOWN_RULE' });
    await expect(check.settle(-1)).rejects.toMatchObject({ code: 'INVALID_COST' });
    await check.settle(25, 'outer');
    expect(await verdicts(outer, { address })).toEqual([false]);
    expect((await inner.peek('api', address)).remaining).toBe(4);
  });
});

test("a request's rules take one round trip", async () => {
  const rules = ['a', 'b', 'c'].map((name) => ({ name, limit: ['5/1m', '9/1h'], key: async () => name }));
  const engine = plainEngine({ name: 'api', store: onRedis(), rules });
  await engine.check({ address });
  const sent = vi.spyOn(client, 'sendCommand');
  expect((await engine.check({ address })).remaining).toBe(3);
  expect(sent).toHaveBeenCalledTimes(1);
});

test('synchronous callbacks on the memory store make no promise', () => {
  const rule = { limit: () => '1/1m', cost: () => 1, key: () => 'k', skip: () => false, count: () => true };
  const engine = plainEngine({ ...rule, identify: () => ({ id: 1 }), address: () => address, respond: () => 'No' });
  expect(engine.check({}).finish(200, undefined)).toBeUndefined();
  expect(engine.check({}).refusal().body).toBe('No');
});

test('callbacks may give thenables, and all get one context; identify runs once', async () => {
  // biome-ignore lint/suspicious/noThenProperty: a database client's query is such an object
  const later = (value) => ({ then: (resolve) => resolve(value) });
  const identify = vi.fn(() => later({ id: 42n, tier: 'pro' }));
  const key = vi.fn(() => later('k'));
  const rules = ['a', 'b'].map((name) => ({
    name,
    limit: '5/1m',
    key,
    skip: () => later(false),
    cost: () => later(2),
  }));
  const check = await plainEngine({ identify, rules }).check({ address: `${address}:80`, method: 'put', path: '/A?b' });
  expect(check.limits.map(({ remaining }) => remaining)).toEqual([3, 3]);
  expect(identify).toHaveBeenCalledTimes(1);
  const context = key.mock.calls[1][1];
  expect(context).toMatchObject({ address, method: 'PUT', path: '/A', id: '42', tier: 'pro' });
});

test('a garbled request matches only rules without paths or methods', () => {
  const scopes = [{ paths: ['/*'] }, { methods: ['GET'] }, { name: 'all', except: ['/*'] }];
  const engine = plainEngine({ rules: scopes.map((scope) => ({ ...scope, limit: '9/1m' })) });
  expect(engine.check({ address }).rules.map(({ name }) => name)).toEqual(['all']);
});

test('a preflight asks no callback about credentials, is never refunded, and can have its own limit', async () => {
  const never = vi.fn();
  const engine = plainEngine({ limit: '1/1m', preflight: '2/1m', identify: never, key: never, count: 'failures' });
  const headers = { origin: 'https://example.com', 'access-control-request-method': 'PUT' };
  const seen = times(3, { address, method: 'OPTIONS', headers }).map((request) => {
    const check = engine.check(request);
    check.finish(204, undefined);
    return check.allowed;
  });
  expect(seen).toEqual([true, true, false]);
  expect(never).not.toHaveBeenCalled();
});

test('a count function that throws leaves the charge, and is logged', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  for (const count of [() => JSON.parse('{'), () => Promise.reject(new Error('broken'))]) {
    const engine = plainEngine({ limit: '1/1m', count });
    await engine.check({ address }).finish(200, undefined);
    expect(engine.check({ address }).allowed).toBe(false);
  }
  expect(logged).toHaveBeenCalledTimes(2);
});

test('a service token may be listed by its digest, and sent as a bearer token', async () => {
  const sha256 = createHash('sha256').update('nightly').digest('hex').toUpperCase();
  const engine = plainEngine({ limit: '0/1m', exempt: { header: 'Authorization', tokens: [{ sha256 }] } });
  const requests = ['Bearer nightly', sha256, ''].map((authorization) => ({ address, headers: { authorization } }));
  expect(await verdicts(engine, ...requests)).toEqual([undefined, false, false]);
});

describe('apiKeys', () => {
  const request = (key) => ({ address, headers: { 'x-api-key': key } });

  test('bounds parallel guesses, and shares one lookup among requests with one key', async () => {
    const held = latch();
    const lookup = vi.fn((key) => held.opened.then(() => key === 'real' && { id: 'acme' }));
    const engine = plainEngine({ limit: '1000/1m', identify: apiKeys({ lookup, misses: '5/1m' }) });
    const keys = [...times(50, 'real'), ...Array.from({ length: 50 }, (_, index) => `guess-${index}`)];
    const checks = keys.map((key) => engine.check(request(key)));
    held.open();
    const clients = (await Promise.all(checks)).map(({ rules }) => rules[0].client);
    expect(clients).toEqual([...times(50, 'id:acme'), ...times(50, address)]);
    expect(lookup).toHaveBeenCalledTimes(5);
  });

  test('sees a revocation at once, after which the key is a guess like any other', async () => {
    const lookup = vi.fn().mockReturnValueOnce({ id: 'acme' });
    const engine = plainEngine({
      limit: '0/1m',
      tiers: { default: '9/1m' },
      identify: apiKeys({ lookup, misses: '1/1m' }),
    });
    expect(await verdicts(engine, ...times(5, request('old')))).toEqual([true, ...times(4, false)]);
    expect(lookup).toHaveBeenCalledTimes(3);
  });
});

describe('events', () => {
  const rules = [
    { name: 'all', paths: ['/*'], limit: '2/1m', tiers: { pro: '9/1m' } },
    { name: 'trial', paths: ['/users/:id'], limit: '1/1m', shadow: true, key: byHeader },
  ];

  test("tell each rule's outcome, and no key value", async () => {
    const engine = plainEngine({ name: 'api', rules });
    const heard = [];
    for (const name of ['decision', 'refusal', 'shadow']) engine.on(name, (event) => heard.push({ name, event }));
    await verdicts(engine, ...times(3, { ...keyed('secret'), method: 'HEAD', path: '/users/7?a' }));
    expect(heard.map(({ name }) => name).join(' ')).toBe('decision decision shadow decision refusal shadow');
    const { event } = heard[2];
    expect(event).toMatchObject({ name: 'api', status: 200, method: 'GET', path: '/users/7', endpoint: '/users/:id' });
    expect(event.rules).toMatchObject([
      { name: 'all', allowed: true, shadow: false, degraded: false, client: address, route: '/*' },
      { name: 'trial', allowed: false, shadow: true, client: expect.stringMatching(/^key:[\da-f]+$/) },
    ]);
    expect(event.durationMs).toBeGreaterThan(0);
    expect(heard[4].event).toMatchObject({ status: 429, client: address, decision: { name: 'all' } });
  });

  test('have bounded labels, and stop when the listener is removed', async () => {
    const engine = plainEngine({ rules });
    const labels = [];
    const stop = engine.on('decision', ({ tier, method, endpoint }) => labels.push(`${tier} ${method} ${endpoint}`));
    const callers = [{ address }, { id: 1, tier: 'pro' }, { id: 2, tier: 'made-up' }];
    await verdicts(engine, ...callers.map((caller) => ({ ...caller, method: 'ODD', path: '/raw' })));
    stop();
    engine.check({ address, path: '/' });
    expect(labels).toEqual(['anonymous OTHER /*', 'pro OTHER /*', 'default OTHER /*']);
  });

  test('describe gives the rules as data', () => {
    expect(plainEngine({ name: 'api', onStoreError: 'deny', rules }).describe()).toMatchObject({
      name: 'api',
      rules: [
        { name: 'all', limit: [{ size: 2, windowMs: 60_000 }], tiers: { pro: [{ size: 9 }] }, onStoreError: 'deny' },
        { name: 'trial', paths: ['/users/:id'], keyed: true, shadow: true, count: 'all', cost: 1 },
      ],
    });
  });
});
