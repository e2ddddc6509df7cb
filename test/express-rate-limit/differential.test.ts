import express5 from 'express';
import * as theirs from 'express-rate-limit';
import express4 from 'express4';
import fc from 'fast-check';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import * as ours from '../../src/express-rate-limit/index.js';
import { appWith, PlainStore, quiet, useServer } from './support.js';

const send = useServer();

beforeEach(() => {
  vi.useFakeTimers({ now: Date.parse('2027-03-01T12:00:00.300Z'), toFake: ['Date', 'setInterval', 'clearInterval'] });
});
afterEach(() => vi.useRealTimers());

const some = fc.constantFrom;
const isPro = (req) => req.headers['x-user'] === 'pro';

/** A callback, plain or async. */
const callback = (...choices) =>
  some(
    ...choices,
    ...choices.map(
      (choice) =>
        async (...args) =>
          choice(...args),
    ),
  );

/** Each makes a store for one side, from that side's exports. */
const STORES = {
  memory: ({ MemoryStore }) => new MemoryStore(),
  "express-rate-limit's memory": () => new theirs.MemoryStore(),
  'our memory': () => new ours.MemoryStore(),
  plain: () => new PlainStore(),
  flaky: () => {
    const store = new PlainStore();
    const increment = store.increment.bind(store);
    let calls = 0;
    return Object.assign(store, {
      increment: (key) => (++calls % 3 ? increment(key) : Promise.reject(new Error('down'))),
    });
  },
};

const limit = fc.oneof(
  some(0, 1, 2, 3, 2.5, Infinity),
  callback((req) => (isPro(req) ? 4 : 1)),
);

const options = fc.record(
  {
    windowMs: some(500, 1000, 1500, 60_000, 100_000, 3_600_000, 5_400_000, 86_400_000, 20 * 86_400_000),
    limit,
    max: limit,
    message: fc.oneof(
      some('Slow down', '', { error: 'slow' }),
      callback((req) => ({ for: req.path })),
    ),
    statusCode: some(403, 503, undefined),
    handler: callback(
      (req, res, _, used) =>
        res.status(used.statusCode).json([req[used.requestPropertyName], used.windowMs, used.standardHeaders]),
      (_req, _res, next) => next(),
      (_req, _res, next) => next(new Error('refused')),
    ),
    retryAfter: fc.oneof(
      some(0, 7),
      callback((req) => (isPro(req) ? 1 : 30)),
    ),
    legacyHeaders: fc.boolean(),
    headers: fc.boolean(),
    standardHeaders: some(true, false, 'draft-6', 'draft-7', 'draft-8', 'draft-8'),
    identifier: fc.oneof(
      some('api', 'Per user'),
      callback((req) => `plan-${isPro(req)}`),
    ),
    keyGenerator: callback(
      (req) => req.headers['x-user'],
      () => '',
      (req) => `${'long'.repeat(50)}${req.headers['x-user']}`,
      (req) => (isPro(req) ? Promise.reject(new Error('no key')) : 'é'),
    ),
    ipv6Subnet: fc.oneof(
      some(32, 48, 64, false),
      callback(() => 60),
    ),
    skip: callback(isPro),
    skipFailedRequests: fc.boolean(),
    skipSuccessfulRequests: fc.boolean(),
    requestWasSuccessful: callback((_, res) => res.statusCode !== 404),
    store: some(...Object.keys(STORES)),
    passOnStoreError: fc.boolean(),
    requestPropertyName: some('quota'),
    validate: some(true, false, { default: false, ip: true }),
  },
  { requiredKeys: [] },
);

/** Few of them at once, as in real programs, so that defaults are tried as often as values. */
const sparseOptions = options.chain((all) => fc.subarray(Object.entries(all)).map(Object.fromEntries));

const ADDRESSES = [
  '203.0.113.7',
  '::ffff:203.0.113.7',
  '203.0.113.8',
  '2001:db8:0:100::1',
  '2001:db8:0:1ff::2',
  '2001:db8:1::1',
];
const request = fc.record({
  path: some('/200', '/200', '/302', '/404', '/500'),
  from: fc.oneof(some(ADDRESSES[0]), some(...ADDRESSES)),
  headers: fc.record({ 'x-user': some('ann', 'ann', 'pro') }),
});
const step = fc.oneof(
  { weight: 8, arbitrary: fc.record({ request }) },
  { weight: 2, arbitrary: fc.record({ windows: some(0.1, 0.5, 1, 2.5), extraMs: some(-1, 0, 1) }) },
  { weight: 1, arbitrary: fc.record({ reset: some(ADDRESSES[0], 'ann') }) },
);

function side(library, stack, express) {
  const limiters = stack.map(({ store, ...rest }) =>
    library.rateLimit({ ...rest, logger: quiet, store: STORES[store]?.(library) }),
  );
  return { app: appWith(limiters, express), limiter: limiters[0] };
}

/** What `getKey` gives, less the counts that express-rate-limit keeps after they have ended or gone back to 0. */
async function liveCount(limiter, key) {
  const count = await limiter.getKey(key);
  return count?.totalHits > 0 && !(count.resetTime <= Date.now()) ? { ...count } : undefined;
}

test.each([
  ['Express 5', express5, 250],
  ['Express 4', express4, 50],
])('on %s, random options and requests get the same statuses, headers and bodies', async (_, express, numRuns) => {
  const statuses = new Set();
  const stacks = fc.array(fc.oneof(options, sparseOptions, sparseOptions), { minLength: 1, maxLength: 2 });
  await fc.assert(
    fc.asyncProperty(stacks, fc.array(step, { minLength: 8, maxLength: 16 }), async (stack, steps) => {
      vi.clearAllTimers();
      const [expected, actual] = [side(theirs, stack, express), side(ours, stack, express)];
      // The shortest window, so that express-rate-limit's timers have few turns to make.
      const windowMs = Math.min(...stack.map((each) => each.windowMs ?? 60_000));
      for (const { request, windows, extraMs, reset } of steps) {
        if (windows !== undefined) vi.advanceTimersByTime(Math.round(windowMs * windows) + extraMs);
        if (reset !== undefined) await Promise.all([expected, actual].map(({ limiter }) => limiter.resetKey(reset)));
        if (request === undefined) continue;
        const response = await send(actual.app, request);
        expect(response).toEqual(await send(expected.app, request));
        expect(await liveCount(actual.limiter, ADDRESSES[0])).toEqual(await liveCount(expected.limiter, ADDRESSES[0]));
        statuses.add(response.status);
      }
    }),
    { numRuns },
  );
  expect([...statuses]).toEqual(expect.arrayContaining([200, 429, 500]));
});

test('ipKeyGenerator gives the same keys', () => {
  const mapped = fc.ipV4().map((ip) => `::ffff:${ip}`);
  // Under ::/96 lies a long-retired way of writing IPv4, which is a documented difference.
  const ipV6 = fc.ipV6().filter((ip) => !/^\[::[^:]*(:[^:]*)?\]$/.test(new URL(`http://[${ip}]`).hostname));
  const subnet = fc.option(fc.integer({ min: 1, max: 128 }), { nil: undefined });
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), mapped, ipV6, ipV6, some('unknown', '', '::1', undefined)), subnet, (ip, bits) => {
      expect(ours.ipKeyGenerator(ip, bits)).toBe(theirs.ipKeyGenerator(ip, bits));
    }),
    { numRuns: 2000 },
  );
});

test('everything that express-rate-limit exports is there', () => {
  const kinds = (library) =>
    Object.entries(library).map(([name, value]) => [name, typeof value === 'number' ? value : typeof value]);
  expect(kinds(ours)).toEqual(expect.arrayContaining(kinds(theirs)));
});

test.each([
  ['no mistake', () => [{}]],
  ['an unknown option', () => [{ windowMS: 1 }]],
  [
    'retired options',
    () => [{ onLimitReached() {}, draft_polli_ratelimit_headers: true, validate: { knownOptions: false } }],
  ],
  ['an unknown check', () => [{ validate: { proxy: false } }]],
  ['a limit of 0', () => [{ limit: 0 }]],
  ['an unknown draft', () => [{ standardHeaders: 'draft-99' }]],
  ['a raw address as the key', () => [{ keyGenerator: (req) => req.ip, ipv6Subnet: 20 }]],
  ['one store used twice', (store) => [{ store }, { store }]],
  ['a store with no reset time', (store) => [{ store, standardHeaders: 'draft-7' }]],
  ['a store that counts wrong', (store) => [{ store: Object.assign(store, { increment: () => ({ totalHits: 0 }) }) }]],
  ['every proxy trusted', () => [{}], true],
  ['no proxy trusted', () => [{}], false],
  ['a check turned off', () => [{ validate: { xForwardedForHeader: false } }], false],
  ['checks turned off', () => [{ validate: false, limit: 0, foo: 1 }], false],
  ['all but one check turned off', () => [{ validate: { default: false, limit: true }, limit: 0 }], true],
])('the same codes are logged for %s', async (_, stackOn, trust = 1) => {
  async function logged({ rateLimit }) {
    const codes = [];
    const logger = { error: ({ code }) => codes.push(`error ${code}`), warn: ({ code }) => codes.push(`warn ${code}`) };
    const app = appWith(stackOn(new PlainStore()).map((each) => rateLimit({ ...each, logger }))).set(
      'trust proxy',
      trust,
    );
    await send(app, { headers: { forwarded: 'for=203.0.113.7' } });
    await send(app);
    return codes.sort();
  }
  expect(await logged(ours)).toEqual(await logged(theirs));
});
