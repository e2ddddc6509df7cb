import { EventEmitter, once } from 'node:events';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ipKeyGenerator, MemoryStore, rateLimit } from '../../src/express-rate-limit/index.js';
import { eventually } from '../support/process.js';
import { appWith, inTurn, PlainStore, quiet, useServer } from './support.js';

const send = useServer();
const statusOf = async (app, request) => (await send(app, request)).status;
const DAY_MS = 86_400_000;

afterEach(() => vi.useRealTimers());

describe("express-rate-limit's faults", () => {
  test('a month-long window lasts a month', async () => {
    vi.useFakeTimers({ toFake: ['Date', 'setInterval'] });
    const app = appWith(rateLimit({ windowMs: 31 * DAY_MS, limit: 1 }));
    expect(await statusOf(app)).toBe(200);
    vi.advanceTimersByTime(31 * DAY_MS - 1);
    expect(await statusOf(app)).toBe(429);
    vi.advanceTimersByTime(1);
    expect(await statusOf(app)).toBe(200);
  });

  test.each([
    ['203.0.113.7:50001', '203.0.113.7:50002', 56],
    ['[2001:db8::1]:1', '[2001:db8::2]:2', 56],
    ['[2001:db8::1]:1', '2001:DB8:0::1', false],
    ['[::ffff:203.0.113.7]:1', '203.0.113.7', () => 64],
  ])('%s and %s are one client', async (first, second, ipv6Subnet) => {
    const app = appWith(rateLimit({ limit: 1, ipv6Subnet }));
    expect([await statusOf(app, { from: first }), await statusOf(app, { from: second })]).toEqual([200, 429]);
  });

  test('a flood of keys is not all kept, and does not free a client that was refused', async () => {
    const store = new MemoryStore();
    await inTurn(6, () => store.increment('refused'));
    const FLOOD = 1_050_000;
    for (let key = 0; key < FLOOD; key++) store.incrementSync(`k${key}`);
    const sample = await inTurn(2000, (index) => store.get(`k${index * (FLOOD / 2000)}`));
    expect(sample).toContain(undefined);
    expect((await store.get('refused')).totalHits).toBe(6);
  });

  test.each([
    [{ limit: Number.NaN }, 'limit'],
    [{ max: 'many' }, 'limit'],
    [{ windowMs: 0 }, 'windowMs'],
    [{ windowMs: '15m' }, 'windowMs'],
    [{ windowMs: 400 * DAY_MS }, 'windowMs'],
    [{ ipv6Subnet: 200 }, 'ipv6Subnet'],
    [{ skip: true }, 'skip'],
    [{ store: {} }, 'store'],
  ])('%o throws, rather than limiting nothing', (options, option) => {
    expect(() => rateLimit({ ...options, logger: quiet })).toThrow(expect.objectContaining({ option }));
  });

  test.each([
    ['a limit that is no number', { limit: () => Number.NaN }],
    ['a callback that rejects with nothing', { keyGenerator: () => Promise.reject() }],
  ])('%s is an error for the request', async (_, options) => {
    expect(await statusOf(appWith(rateLimit(options)))).toBe(500);
  });

  test('an identifier cannot break out of its header', async () => {
    const app = appWith(rateLimit({ standardHeaders: 'draft-8', identifier: 'a";r=9, "é\n' }));
    expect((await send(app)).headers.ratelimit).toMatch(/^"a\\";r=9, \\"[ -~]*"; r=4; t=60$/);
  });

  test('a refund that fails is logged, and ends no process', async () => {
    const logger = { ...quiet, error: vi.fn() };
    const store = Object.assign(new PlainStore(), { decrement: () => Promise.reject(new Error('down')) });
    await send(appWith(rateLimit({ store, logger, skipSuccessfulRequests: true })));
    await eventually(() => logger.error.mock.calls.length > 0);
    expect(logger.error).toHaveBeenCalledWith(new Error('down'), expect.any(String));
  });
});

describe('a request that is still running', () => {
  function stalling(options) {
    const held = new EventEmitter();
    const limiter = rateLimit({ limit: 1, ...options });
    const app = appWith([limiter, (req, res, next) => (req.path === '/stall' ? held.emit('held', res) : next())]);
    return { app, limiter, holding: once(held, 'held') };
  }

  test.each([
    [{ skipFailedRequests: true }, 200],
    [{ skipSuccessfulRequests: true }, 429],
  ])('and is cut off, under %o, leaves the next a %i', async (options, status) => {
    const { app, holding } = stalling(options);
    const controller = new AbortController();
    send(app, { path: '/stall', signal: controller.signal }).catch(() => {});
    const [response] = await holding;
    controller.abort();
    await once(response, 'close');
    expect(await statusOf(app)).toBe(status);
  });

  test("when its window ends is not taken off the next window's count", async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { app, holding } = stalling({ skipFailedRequests: true });
    const slow = send(app, { path: '/stall' });
    const [response] = await holding;
    vi.advanceTimersByTime(60_000);
    expect(await statusOf(app)).toBe(200);
    response.sendStatus(500);
    await slow;
    expect(await statusOf(app)).toBe(429);
  });
});

test('numbers from the environment, and a thenable from skip, mean what they say', async () => {
  // biome-ignore lint/suspicious/noThenProperty: as a database query has.
  const skip = () => ({ then: (resolve) => resolve(false) });
  const app = appWith(rateLimit({ windowMs: '5000', max: '1', skip }));
  await send(app);
  expect(await send(app)).toMatchObject({ status: 429, headers: { 'retry-after': expect.stringMatching(/^[1-5]$/) } });
});

test('requests without a key share a count', async () => {
  const app = appWith(rateLimit({ limit: 1, keyGenerator: () => undefined, standardHeaders: 'draft-8' }));
  expect(await inTurn(2, () => statusOf(app))).toEqual([200, 429]);
});

test('a store that answers by callback works', async () => {
  let hits = 0;
  const store = { incr: (_, done) => done(undefined, ++hits), decrement() {}, resetKey: () => (hits = 0) };
  const limiter = rateLimit({ limit: 1, store });
  const app = appWith(limiter);
  expect(await inTurn(2, () => statusOf(app))).toEqual([200, 429]);
  limiter.resetKey('any');
  expect(await statusOf(app)).toBe(200);
  expect(() => limiter.getKey('any')).toThrow('getKey needs a store that has get()');
});

test('a subclass of MemoryStore is called, and resetAll forgets every key', async () => {
  class Doubling extends MemoryStore {
    async increment(key) {
      await super.increment(key);
      return super.increment(key);
    }
  }
  const store = new Doubling();
  const app = appWith(rateLimit({ limit: 2, store }));
  expect(await inTurn(2, () => statusOf(app))).toEqual([200, 429]);
  await store.resetAll();
  expect(await statusOf(app)).toBe(200);
});

test('a store that fails to start is logged, and still used', async () => {
  const logger = { ...quiet, error: vi.fn() };
  const store = Object.assign(new PlainStore(), { init: () => Promise.reject(new Error('late')) });
  expect(await statusOf(appWith(rateLimit({ store, logger })))).toBe(200);
  expect(logger.error).toHaveBeenCalledExactlyOnceWith(new Error('late'), expect.any(String));
});

test('a limiter made inside a handler is reported', async () => {
  const logger = { ...quiet, error: vi.fn() };
  await send(appWith((req, res, next) => rateLimit({ logger })(req, res, next)));
  expect(logger.error.mock.calls[0][0].code).toBe('ERR_ERL_CREATED_IN_REQUEST_HANDLER');
});

test('a response that has begun is left alone', async () => {
  const begin = (_req, res, next) => res.write('begun', () => next());
  const limiter = rateLimit({ limit: 0, standardHeaders: 'draft-8', logger: quiet, handler: (_, res) => res.end() });
  expect(await send(appWith([begin, limiter]))).toMatchObject({ status: 200, body: 'begun' });
});

test('ipKeyGenerator drops ports for those who call it themselves', () => {
  expect(['203.0.113.7:80', '[2001:db8::1]:80'].map((ip) => ipKeyGenerator(ip))).toEqual([
    '203.0.113.7',
    '2001:db8::/56',
  ]);
});
