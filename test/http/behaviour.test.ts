import { PassThrough } from 'node:stream';
import { Redis } from 'ioredis';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { apiKeys, problemDetails, reply } from '../../src/http/public.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { eventually } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { clocked, latch, START, times } from './client.js';
import { ON_BOTH_PROTOCOLS } from './frameworks.js';

const identify = (_request, { header }) => header('x-user') && { id: header('x-user'), tier: header('x-tier') };
const user = (id, tier) => ({ headers: { 'x-user': id, ...(tier && { 'x-tier': tier }) } });
const answering = (status) => ({ headers: { 'x-status': status } });
const post = { method: 'POST' };

let redis;
let client;
beforeAll(async () => {
  redis = await startRedis();
  client = new Redis(redis.port, '127.0.0.1');
  await client.ping();
});
afterAll(async () => {
  client.disconnect();
  await redis.stop();
});
afterEach(() => vi.restoreAllMocks());

describe.each(ON_BOTH_PROTOCOLS)('$name', ({ name, rateLimit, serve, guard, transport }) => {
  describe('the response', () => {
    test('has the default headers, then a 429 whose wait is true', async () => {
      const { stored, advance } = clocked();
      const { send } = await guard({ ...stored, limit: '2/1m' }, ({ decision }) => ({
        body: JSON.stringify(decision),
      }));
      const first = await send();
      expect(first.json()).toMatchObject({ allowed: true, limit: 2, remaining: 1, name: 'api' });
      expect(first.headers).toMatchObject({
        'x-ratelimit-limit': '2',
        'x-ratelimit-remaining': '1',
        'x-ratelimit-reset': String(START / 1000 + 60),
        ratelimit: '"api";r=1;t=60',
        'ratelimit-policy': '"api";q=2;w=60',
      });
      advance(13_500);
      await send();
      const refused = await send();
      expect(refused.status).toBe(429);
      expect(refused.headers).toMatchObject({
        'retry-after': '47',
        'x-ratelimit-reset': String(START / 1000 + 60),
        ratelimit: '"api";r=0;t=47',
        'cache-control': 'no-store',
        'content-type': 'application/json; charset=utf-8',
      });
      expect(refused.json()).toEqual({ error: 'Too Many Requests', message: expect.any(String), retry_after: 47 });
      advance(47_000);
      expect((await send()).status).toBe(200);
    });

    test('gives the longer wait when two limits are spent, and waiting that long works', async () => {
      const { stored, advance } = clocked();
      const { send, statuses } = await guard({ ...stored, limit: ['1/1m', '1/1h'] });
      await send();
      expect((await send()).headers['retry-after']).toBe('3600');
      advance(3_599_000);
      expect(await statuses('/')).toEqual([429]);
      advance(1000);
      expect(await statuses('/')).toEqual([200]);
    });

    test('has no Retry-After when no wait helps', async () => {
      const { status, headers, text } = await (await guard({ limit: '2/1m', cost: 3 })).send();
      expect([status, headers['retry-after']]).toEqual([429, undefined]);
      expect(JSON.stringify(headers) + text).not.toMatch(/NaN|Infinity/);
    });

    test.each([
      ['an object', async () => ({ up: 1 }), 429, 'application/json', '{"up":1}'],
      ['text', 'Slow down', 429, 'text/plain', 'Slow down'],
      ['a reply', reply('<b>', { status: 420, headers: { 'content-type': 'text/html' } }), 420, 'text/html', '<b>'],
      ['a Response', () => Response.json([1]), 429, 'application/json', '[1]'],
      ['problem details', problemDetails, 429, 'application/problem+json', '"violated-policies":["api"]'],
    ])('takes %s from respond, and keeps its headers', async (_kind, respond, status, type, body) => {
      const { send } = await guard({ ...clocked().stored, limit: '1/1m', respond });
      await send();
      const refused = await send();
      expect([refused.status, refused.headers['content-type'].split(';')[0]]).toEqual([status, type]);
      expect(refused.text).toContain(body);
      expect(refused.headers).toMatchObject({ 'retry-after': '60', 'x-ratelimit-remaining': '0' });
    });
  });

  describe('the client', () => {
    test('is one whatever its port, its spelling, or what it puts left of the header', async () => {
      const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
      const { statuses } = await guard({ limit: '1/1m', trustProxy: 1 });
      const from = (...addresses) => statuses(...addresses.map((address) => ({ from: address })));
      expect(await from('203.0.113.7:50001', '203.0.113.7:50002', '::ffff:203.0.113.7')).toEqual([200, 429, 429]);
      expect(await from('::ffff:203.0.113.8', '1.1.1.1, 203.0.113.8', '2.2.2.2,203.0.113.8')).toEqual([200, 429, 429]);
      expect(await from('[2001:db8::1]:1', '[2001:db8::1]:2', '2001:db8:0:ff::9')).toEqual([200, 429, 429]);
      expect(await from('junk', 'other junk')).toEqual([200, 429]);
      expect(warn.mock.calls).toEqual([[expect.stringContaining('no readable address')]]);
    });

    test('cannot be chosen by a header when no proxy is trusted, and one log line says what to set', async () => {
      const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
      const { statuses } = await guard({ limit: '1/1m' });
      expect(await statuses({ from: '1.1.1.1' }, { from: '2.2.2.2' }, { from: '3.3.3.3' })).toEqual([200, 429, 429]);
      expect(warn.mock.calls).toEqual([[expect.stringContaining('trustProxy')]]);
    });

    test("gets its tier's limit; an unknown plan gets the default tier, else the rule's limit", async () => {
      const tiers = { pro: '5/1m', staff: 'unlimited' };
      const withDefault = await guard({ identify, limit: '1/1m', tiers: { ...tiers, default: '3/1m' } });
      const without = await guard({ identify, limit: '1/1m', tiers });
      const seen = async ({ send }, options) => {
        const { headers } = await send('/', options);
        return [headers['x-ratelimit-limit'], headers['x-ratelimit-plan']];
      };
      expect(await seen(withDefault, {})).toEqual(['1', undefined]);
      expect(await seen(withDefault, user('a', 'pro'))).toEqual(['5', 'pro']);
      expect(await seen(withDefault, user('b', 'constructor'))).toEqual(['3', 'default']);
      expect(await seen(withDefault, user('c', 'staff'))).toEqual([undefined, 'staff']);
      expect(await seen(without, user('b', 'gold'))).toEqual(['1', undefined]);
    });

    test('with a new made-up API key each time is limited by address, and causes few lookups', async () => {
      const lookup = vi.fn(async (key) => key === 'real' && { id: 'acme' });
      const { statuses } = await guard({ identify: apiKeys({ lookup, misses: '3/1m' }), limit: '2/1m' });
      const keyed = (...keys) => statuses(...keys.map((key) => ({ headers: { 'x-api-key': key } })));
      expect(await keyed('real', ...'abcdef', 'real')).toEqual([200, 200, 200, 429, 429, 429, 429, 200]);
      expect(lookup.mock.calls.flat()).toEqual(['real', 'a', 'b', 'c', 'real']);
    });

    test('is its address when the key function gives nothing; opaque keys keep their case', async () => {
      const { statuses } = await guard({ limit: '1/1m', key: async (_request, { header }) => header('X-Key') });
      const keyed = (key) => ({ headers: { 'x-key': key } });
      expect(await statuses('/', '/', keyed('127.0.0.1'), keyed('k'), keyed('K'), keyed('k'))).toEqual([
        200, 429, 200, 200, 200, 429,
      ]);
    });

    test.each([
      ['gives an object', () => ({})],
      ['throws', () => JSON.parse('{')],
      ['rejects with nothing', () => Promise.reject()],
      ["rejects with 'route'", () => Promise.reject('route')],
    ])("takes the framework's error path when the key function %s", async (_fault, key) => {
      vi.spyOn(console, 'error').mockImplementation(() => {});
      const handle = vi.fn();
      expect(await (await guard({ limit: '5/1m', key }, handle)).statuses('/')).toEqual([500]);
      expect(handle).not.toHaveBeenCalled();
    });

    test('is exempt by range or token, and refused by range', async () => {
      const token = 'a-long-service-token';
      const { statuses } = await guard({
        limit: '0/1m',
        trustProxy: 1,
        exempt: { addresses: ['loopback', '10.0.0.0/8'], tokens: [token] },
        refuse: { addresses: ['10.6.6.0/24'] },
      });
      const bearing = (value) => ({ from: '203.0.113.7', headers: { 'x-service-token': value } });
      expect(await statuses('/', { from: '10.1.2.3' }, bearing(token))).toEqual([200, 200, 200]);
      expect(await statuses({ from: '127.0.0.1, 203.0.113.7' }, bearing(`${token}x`))).toEqual([429, 429]);
      expect(await statuses({ from: '10.6.6.6' })).toEqual([403]);
    });

    test('is not exempt as loopback when a proxy on the same machine forwards it', async () => {
      const { statuses } = await guard({ limit: '0/1m', trustProxy: false, exempt: { addresses: ['loopback'] } });
      expect(await statuses('/', { from: '203.0.113.7' }, { headers: { 'x-real-ip': '1.1.1.1' } })).toEqual([
        200, 429, 429,
      ]);
    });
  });

  describe('rules', () => {
    test('keep every spelling of a path from its handler', async () => {
      const handle = vi.fn(() => ({ body: 'ok' }));
      const { statuses } = await guard({ methods: ['POST'], paths: ['/login'], limit: '1/1m' }, handle);
      expect(await statuses(['/login', post], ['/login', post], ['/login?x=1', post])).toEqual([200, 429, 429]);
      const spellings = ['/login/', '/LOGIN', '//login', '/%6cogin', '/x/../login', '/login#x', '/index.php/login'];
      if (transport !== 'HTTP/2') spellings.push('http://host/login');
      await statuses(...spellings.map((path) => [path, post]));
      expect(handle).toHaveBeenCalledTimes(1);
      expect(await statuses('/health')).toEqual([200]);
    });

    test('cover a request that asks to be treated as one of their methods, on the same counter', async () => {
      const { statuses } = await guard({ methods: ['DELETE'], per: 'method', limit: '1/1m' });
      const asking = (name, value) => ['/any', { ...post, headers: { [name]: value } }];
      const disguised = [
        asking('x-http-method-override', 'delete'),
        asking('x-http-method', 'DELETE, GET'),
        asking('x-method-override', 'DELETE'),
        ['/any?a=1&_method=Delete', post],
        ['/any?%5F%6Dethod=DELETE', post],
      ];
      expect(await statuses(['/any', { method: 'DELETE' }], ...disguised)).toEqual([200, ...times(5, 429)]);
      expect(await statuses(asking('x-http-method-override', 'PUT'), ['/any?method=DELETE', post])).toEqual([200, 200]);
    });

    test('give a route one counter and one label, HEAD included', async () => {
      const options = { methods: ['GET'], paths: ['/users/:id'], per: ['method', 'route'], limit: '2/1m' };
      const { limiter, statuses } = await guard(options);
      const labels = new Set();
      limiter.on('decision', ({ method, endpoint }) => labels.add(`${method} ${endpoint}`));
      expect(await statuses('/users/1', '/users/2', ['/users/3', { method: 'HEAD' }])).toEqual([200, 200, 429]);
      expect([...labels]).toEqual(['GET /users/:id']);
    });

    test('leave out exceptions, skipped requests and shadows', async () => {
      const skip = async (_request, { header }) => header('x-skip');
      const rules = [
        { name: 'real', limit: '0/1m', except: ['/health'], skip },
        { name: 'trial', limit: '0/1m', shadow: true },
      ];
      const { send, statuses } = await guard({ rules });
      expect(await statuses('/health', { headers: { 'x-skip': '1' } }, '/')).toEqual([200, 200, 429]);
      expect(Object.keys((await send('/health')).headers).join()).not.toContain('ratelimit');
    });

    test('charge once when one middleware is mounted twice', async () => {
      const limiter = rateLimit({ limit: '2/1m' });
      expect(await (await serve([limiter, limiter])).statuses('/', '/', '/')).toEqual([200, 200, 429]);
    });

    test.each([
      ['first', ['2/1m', '9/1m']],
      ['last', ['9/1m', '2/1m']],
    ])('of stacked middleware report the binding limit when it comes %s', async (_place, limits) => {
      const limiters = limits.map((limit) => rateLimit({ name: `of-${limit[0]}`, limit }));
      const { send, statuses } = await serve(limiters, ({ decision }) => ({ body: decision.name }));
      const { headers, text } = await send();
      expect([text, headers['x-ratelimit-remaining'], headers.ratelimit]).toEqual(['of-2', '1', '"of-2";r=1;t=60']);
      expect(headers['ratelimit-policy'].split(', ')).toHaveLength(2);
      expect(await statuses('/', '/')).toEqual([200, 429]);
    });

    test("of stacked middleware keep the caller's tier when a limit without tiers binds", async () => {
      const plans = rateLimit({ identify: () => ({ id: 1, tier: 'pro' }), limit: '1/1m', tiers: { pro: '9/1m' } });
      const { send } = await serve([rateLimit({ limit: '2/1m' }), plans], ({ decision }) => ({ body: decision.tier }));
      const { headers, text } = await send();
      expect([text, headers['x-ratelimit-plan'], headers['x-ratelimit-limit']]).toEqual(['pro', 'pro', '2']);
    });

    test("count a CORS preflight apart from the caller's quota, but not without limit", async () => {
      const { statuses } = await guard({ limit: '2/1m' });
      const headers = { origin: 'https://example.com', 'access-control-request-method': 'POST' };
      expect(await statuses(...times(3, ['/any', { method: 'OPTIONS', headers }]))).toEqual([200, 200, 429]);
      expect(await statuses('/any', '/any', '/any')).toEqual([200, 200, 429]);
    });
  });

  describe('counting by the response', () => {
    const login = { limit: '2/15m', count: 'failures', lockout: ['1h', '1d'] };

    test('counts only failures, and locks out for longer each time', async () => {
      const { stored, advance } = clocked();
      const { limiter, send, statuses } = await guard({ ...stored, ...login });
      expect(await statuses(...[200, 500, 429, 302, 401, 401].map(answering))).toEqual([200, 500, 429, 302, 401, 401]);
      expect((await send()).headers['retry-after']).toBe('3600');
      advance(3_600_000);
      expect(await statuses(answering(401), answering(401))).toEqual([401, 401]);
      expect((await send()).headers['retry-after']).toBe('86400');
      await limiter.reset('api', '127.0.0.1');
      expect(await statuses('/')).toEqual([200]);
    });

    test('counts no failure when the handler throws', async () => {
      vi.spyOn(console, 'error').mockImplementation(() => {});
      const { statuses } = await guard(login, () => Promise.reject(new Error('broken')));
      expect(await statuses(...times(4, '/'))).toEqual(times(4, 500));
    });

    test('lets no parallel guess through, yet locks nobody out for many correct logins at once', async () => {
      const held = latch();
      const { limiter, send, statuses } = await guard(login, () => held.opened.then(() => ({ body: 'ok' })));
      let decided = 0;
      limiter.on('decision', () => ++decided === 6 && held.open());
      const answers = await Promise.all(times(6, '/').map((path) => send(path)));
      expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 429, 429, 429, 429]);
      expect(await statuses('/')).toEqual([200]);
    });

    test('asks an async function of the response', async () => {
      const count = async (response, { status }) => {
        await new Promise(setImmediate);
        return (response.statusCode ?? response.status) === status && status === 302;
      };
      const { limiter, statuses } = await guard({ limit: '5/1m', count });
      await statuses(...[302, 200, 401, 302, 200].map(answering));
      await expect.poll(async () => (await limiter.peek('default', '127.0.0.1')).remaining).toBe(3);
    });

    test('lets a handler settle its cost after a streamed response', async () => {
      const rules = [
        { name: 'requests', limit: '10/1m' },
        { name: 'tokens', limit: '1000/1m', cost: 100, count: 'successes' },
      ];
      let settle;
      const { limiter, send } = await guard({ rules }, ({ decision }) => {
        const body = new PassThrough();
        setImmediate(() => body.end('tokens'));
        settle = (cost) => decision.settle(cost);
        return { body };
      });
      expect((await send()).text).toBe('tokens');
      expect([await settle(730), await settle(1)]).toEqual([true, false]);
      expect((await limiter.peek('tokens', '127.0.0.1')).remaining).toBe(270);
      expect((await limiter.peek('requests', '127.0.0.1')).remaining).toBe(9);
    });
  });

  describe('on Redis', () => {
    test('shares one limit between servers, refunds, and stores no key value', async () => {
      const options = () => ({
        name,
        store: redisStore({ client, timeout: '5s' }),
        limit: '2/1m',
        count: 'failures',
        key: () => 'ann@example.com',
      });
      const [one, other] = [await guard(options()), await guard(options())];
      expect(await one.statuses('/', '/', answering(401))).toEqual([200, 200, 401]);
      await eventually(async () => (await one.limiter.peek(name, 'ann@example.com')).remaining === 1);
      expect(await other.statuses(answering(401), '/')).toEqual([401, 429]);
      expect(await client.keys('*example*')).toEqual([]);
    });

    test("answers 503 under 'deny' while Redis is away, and serves the rest", async () => {
      for (const level of ['warn', 'error']) vi.spyOn(console, level).mockImplementation(() => {});
      const lost = new Redis(redis.port, '127.0.0.1');
      await lost.ping();
      const store = redisStore({ client: lost });
      lost.disconnect();
      onTestFinished(() => lost.disconnect());
      const rules = [
        { name: 'all', limit: '9/1m' },
        { name: 'login', paths: ['/login'], limit: '9/1m', onStoreError: 'deny' },
      ];
      const { send, statuses } = await guard({ name: 'away', store, onStoreError: 'allow', rules });
      const { status, headers, json } = await send('/login', post);
      expect([status, headers['retry-after'], headers.ratelimit]).toEqual([503, '1', undefined]);
      expect(json().error).toBe('Service Unavailable');
      expect(await statuses('/')).toEqual([200]);
    });
  });
});
