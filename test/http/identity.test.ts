// Who a request is counted as, in set-ups where that is easy to get wrong.
import { once } from 'node:events';
import { constants } from 'node:http2';
import { createRequire } from 'node:module';
import { Binary, ObjectId, UUID } from 'bson';
import express from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import * as esm from 'headgate';
import * as esmExpress from 'headgate/express';
import { Hono } from 'hono';
import methodOverride from 'method-override';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import * as forFastify from '../../src/adapters/fastify/index.js';
import * as forHono from '../../src/adapters/hono.js';
import { rateLimit as dropIn } from '../../src/express-rate-limit/index.js';
import { plainEngine } from '../../src/http/plain-request.js';
import { latch, listen } from './client.js';
import { FRAMEWORKS } from './frameworks.js';

const ok = (_request, response) => response.end('ok');
const TWO_CLIENTS = ['203.0.113.1', '203.0.113.2', '1.1.1.1, 203.0.113.1'].map((from) => ({ from }));
const mockWarn = () => vi.spyOn(console, 'warn').mockImplementation(() => {});

afterEach(() => vi.restoreAllMocks());

describe('on a Unix socket', () => {
  // A Fetch handler has only the `address` option, which cannot say that a connection is local.
  const frameworks = FRAMEWORKS.filter(({ name }) => name !== 'Fetch').map(({ over }) => over('Unix socket'));

  test.each(frameworks)('$name counts the clients of a trusted proxy apart', async ({ guard }) => {
    const { statuses } = await guard({ limit: '1/1m', trustProxy: ['loopback', 'private'] });
    expect(await statuses(...TWO_CLIENTS, { from: '203.0.113.2, unix:' })).toEqual([200, 200, 429, 429]);
  });

  test.each(frameworks)('$name says once that clients share a limit if no proxy is trusted', async ({ guard }) => {
    const warn = mockWarn();
    expect(await (await guard({ limit: '1/1m' })).statuses(...TWO_CLIENTS)).toEqual([200, 429, 429]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('trustProxy')]]);
  });

  test.each([express, express4])("Express's own trust in loopback covers it (%#)", async (create) => {
    const app = create()
      .set('trust proxy', 'loopback')
      .use(rateLimit({ limit: '1/1m' }), ok);
    expect(await (await listen(app, 'Unix socket')).statuses(...TWO_CLIENTS)).toEqual([200, 200, 429]);
  });

  test("Fastify's own trust in loopback covers it", async () => {
    const app = Fastify({ trustProxy: 'loopback' }).register(forFastify.rateLimit({ limit: '1/1m' }));
    await app.get('/', async () => 'ok').ready();
    expect(await (await listen(app.server, 'Unix socket')).statuses(...TWO_CLIENTS)).toEqual([200, 200, 429]);
  });
});

test('Hono with no connection reads the header past a list of proxies', async () => {
  const app = new Hono()
    .use(forHono.rateLimit({ limit: '1/1m', trustProxy: ['private'] }))
    .get('/', (c) => c.text('ok'));
  const statuses = [];
  for (const { from } of TWO_CLIENTS)
    statuses.push((await app.request('/', { headers: { 'x-forwarded-for': from } })).status);
  expect(statuses).toEqual([200, 200, 429]);
});

test('a method that later middleware takes from a header, the query or the body has the counter of its route', async () => {
  const app = express().use(express.json(), rateLimit({ methods: ['DELETE'], per: 'route', limit: '1/1m' }));
  app.use(
    methodOverride(),
    methodOverride('_method'),
    methodOverride((request) => request.body?._method),
  );
  const { statuses } = await listen(app.delete('/notes/:id', ok));
  const post = (path, options = {}) => [path, { method: 'POST', ...options }];
  const byHeader = post('/notes/2', { headers: { 'x-http-method-override': 'DELETE' } });
  const others = [post('/notes/3?_method=DELETE'), post('/notes/4', { json: { _method: 'delete' } })];
  expect(await statuses(byHeader, ['/notes/1', { method: 'DELETE' }], ...others)).toEqual([200, 429, 429, 429]);
});

test("headgate/express and the drop-in read the address and URL of Node's own request", async () => {
  const limit = rateLimit({ paths: ['/api/*'], per: 'route', limit: '1/1m' });
  const second = dropIn({ validate: false });
  const { send, statuses } = await listen((request, response) =>
    limit(request, response, () => second(request, response, () => response.end(request.rateLimit.key))),
  );
  expect(await statuses('/api/a?b', '/api/c')).toEqual([200, 429]);
  expect((await limit.peek('default', { address: '127.0.0.1', route: '/api/*' })).remaining).toBe(0);
  expect((await send('/')).text).toBe('127.0.0.1');
});

describe('ids that are objects', () => {
  const hex = '507f1f77bcf86cd799439011';

  test('an ObjectId is counted by its text, and a numeric tier is found', async () => {
    const identify = () => ({ id: new ObjectId(hex), tier: 2 });
    const engine = plainEngine({ identify, limit: '1/1m', tiers: { 2: '5/1m' } });
    expect(engine.check({})).toMatchObject({ tier: '2', remaining: 4 });
    for (const id of [hex, new ObjectId(hex)])
      expect((await engine.peek('default', { id, tier: 2 })).remaining).toBe(4);
    await engine.reset('default', new ObjectId(hex));
    expect(engine.check({}).remaining).toBe(4);
  });

  test('an object that loses bytes when it prints is an error, and not a shared counter', () => {
    const engine = plainEngine({ key: () => new Binary(Buffer.from([0xfe])), limit: '1/1m' });
    expect(() => engine.check({})).toThrow("key's result cannot be");
  });

  test('different UUIDs and different bytes are different keys', () => {
    const keys = [new UUID(), new UUID(), Buffer.from([0xfe]), Buffer.from([0xff]), Buffer.from([0xff])];
    const engine = plainEngine({ key: () => keys.shift(), limit: '1/1m' });
    expect([...keys].map(() => engine.check({}).allowed)).toEqual([true, true, true, true, false]);
  });

  test.each([[{}], [{ toString: 1 }], [Object.create(null)], [['a']], [new Date()], [new Map()], [true], [1.5]])(
    'any other value is an error (%#)',
    (id) => {
      const engine = plainEngine({ identify: () => ({ id }), limit: '1/1m' });
      expect(() => engine.check({})).toThrow(expect.objectContaining({ code: 'INVALID_KEY' }));
    },
  );
});

describe('the drop-in', () => {
  test('does not make a middleware around it charge twice', async () => {
    const limit = rateLimit({ limit: '2/1m' });
    const app = express().use(limit, dropIn(), limit, (request, response) => response.json(request.rateLimit));
    const { send, statuses } = await listen(app);
    expect((await send()).json()).toMatchObject({ name: 'default', remaining: 1 });
    expect(await statuses('/', '/')).toEqual([200, 429]);
  });

  test.each(['earlier middleware', 'skip'])(
    'keeps a spent client that hangs up during %s from the handler',
    async (at) => {
      const [entered, closed, handler] = [latch(), latch(), vi.fn(ok)];
      async function wait(request, response) {
        if (request.path !== '/slow') return;
        entered.open();
        await once(response, 'close');
        setImmediate(closed.open);
      }
      const app = express();
      if (at !== 'skip') app.use((request, response, next) => wait(request, response).then(next));
      app.use(dropIn({ limit: 1, ...(at === 'skip' && { skip: wait }) }), handler);
      const { open, statuses } = await listen(app);
      await statuses('/');
      const outgoing = open('/slow', { agent: false });
      await entered.opened;
      outgoing.destroy();
      await closed.opened;
      expect(handler).toHaveBeenCalledTimes(1);
    },
  );

  test('does not take a cancelled HTTP/2 request for a successful one', async () => {
    const limit = dropIn({ skipSuccessfulRequests: true, validate: false });
    const [entered, closed] = [latch(), latch()];
    const { open } = await listen((request, response) => {
      response.on('close', () => setImmediate(closed.open));
      limit(request, response, entered.open);
    }, 'HTTP/2');
    const stream = open();
    await entered.opened;
    stream.close(constants.NGHTTP2_CANCEL);
    await closed.opened;
    expect((await limit.getKey('127.0.0.1')).totalHits).toBe(1);
  });
});

describe('with both the ES module and the CommonJS build loaded', () => {
  const require = createRequire(import.meta.url);
  const [cjs, cjsExpress] = [require('headgate'), require('headgate/express')];

  test('stacked middleware report the binding limit, and settle together', async () => {
    expect(cjsExpress.rateLimit).not.toBe(esmExpress.rateLimit);
    const first = esmExpress.rateLimit({ name: 'first', limit: '2/1m' });
    const second = cjsExpress.rateLimit({ name: 'second', limit: '100/1m', cost: 1 });
    const settle = async (request, response) => response.json(await request.rateLimit.settle(40));
    const { headers, text } = await (await listen(express().use(first, second, settle))).send();
    expect([headers['x-ratelimit-remaining'], headers['ratelimit-policy'].split(', ').length, text]).toEqual([
      '1',
      2,
      'true',
    ]);
    expect((await second.peek('second', '127.0.0.1')).remaining).toBe(60);
  });

  test('limiters of both are charged and refunded together', async () => {
    const store = esm.memoryStore();
    const limiters = [esm, cjs].map((copy, index) => copy.createLimiter({ name: `n${index}`, store, limit: '5/1m' }));
    const remaining = () => Promise.all(limiters.map(async (limiter) => (await limiter.peek('ann')).remaining));
    const decision = await esm.consumeAll(limiters.map((limiter) => ({ limiter, key: 'ann' })));
    expect(await remaining()).toEqual([4, 4]);
    expect(await limiters[1].refund(decision)).toBe(true);
    expect(await remaining()).toEqual([5, 5]);
  });

  test("each one's errors are the other's HeadgateError, and no others are", () => {
    class Special extends esm.HeadgateError {}
    expect(cjs.HeadgateError).not.toBe(esm.HeadgateError);
    const errors = [new cjs.HeadgateError('INVALID_KEY', ''), new Special('INVALID_KEY', ''), new Error(), null];
    expect(errors.map((error) => error instanceof esm.HeadgateError)).toEqual([true, true, false, false]);
    expect(errors.map((error) => error instanceof Special)).toEqual([false, true, false, false]);
  });
});

test('requests that were copied from one template are each charged', () => {
  const limit = rateLimit({ limit: '2/1m' });
  const template = { method: 'GET', url: '/', ip: '203.0.113.7', headers: {}, rawHeaders: [] };
  const next = vi.fn();
  for (let sent = 0; sent < 3; sent++) limit({ ...template }, { setHeader() {}, end() {} }, next);
  expect(next).toHaveBeenCalledTimes(2);
});
