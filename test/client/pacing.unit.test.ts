import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/fetch.js';
import { createFetch } from '../../src/client/index.js';
import { createLimiter, fixedWindow, tokenBucket } from '../../src/index.js';
import { fakeServer, finished, reply, times, URL_A, useFakeTime } from './support.js';

useFakeTime();

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const seconds = (ms) => Math.ceil(ms / 1000);

const STYLES = {
  standard: ({ remaining, resetAfterMs }) => ({ RateLimit: `"api";r=${remaining};t=${seconds(resetAfterMs)}` }),
  legacy: ({ limit, remaining, resetAfterMs }) => ({
    'X-RateLimit-Limit': limit,
    'X-RateLimit-Remaining': remaining,
    'X-RateLimit-Reset': seconds(Date.now() + resetAfterMs),
  }),
  gitlab: ({ remaining, resetAfterMs }) => ({
    'RateLimit-Remaining': remaining,
    'RateLimit-Reset': seconds(Date.now() + resetAfterMs),
  }),
  openai: ({ remaining, resetAfterMs }) => ({
    'x-ratelimit-remaining-requests': remaining,
    'x-ratelimit-reset-requests': `${resetAfterMs}ms`,
  }),
  anthropic: ({ remaining, resetAfterMs }) => ({
    'anthropic-ratelimit-requests-remaining': remaining,
    'anthropic-ratelimit-requests-reset': new Date(seconds(Date.now() + resetAfterMs) * 1000).toISOString(),
  }),
  none: () => ({}),
};

/** Makes `count` calls at once to a limiter, over a network whose every hop takes the next of `delays`. */
async function crowd({ limit, style = 'standard', count = 200, delays = [10], options = {} }) {
  const limiter = createLimiter({ limit });
  const startedAt = Date.now();
  const seen = { refusals: 0, tookMs: 0 };
  let hops = 0;
  async function server() {
    await sleep(delays[hops++ % delays.length]);
    const decision = limiter.consumeSync('client');
    const headers = STYLES[style](decision);
    await sleep(delays[hops++ % delays.length]);
    seen.tookMs = Date.now() - startedAt;
    if (decision.allowed) return reply(200, headers);
    seen.refusals++;
    return reply(429, { ...headers, 'Retry-After': seconds(decision.retryAfterMs) });
  }
  const fetch = createFetch({ fetch: server, ...options });
  const responses = await finished(times(count, () => fetch(URL_A)));
  return { ...seen, failures: responses.filter(({ ok }) => !ok).length };
}

const LIMITS = {
  'a sliding window': '50/1s',
  'a window from the first hit': fixedWindow({ limit: 50, window: '1s', start: 'first-hit' }),
  'a window on the clock': fixedWindow({ limit: 50, window: '1s' }),
  'a bucket': tokenBucket({ capacity: 50, refill: '50/s' }),
};

test.each(Object.entries(LIMITS))(
  '200 calls under %s of 50 a second take little over 3 s, unrefused',
  async (name, limit) => {
    await fc.assert(
      fc.asyncProperty(fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1, maxLength: 23 }), async (delays) => {
        const { refusals, failures, tookMs } = await crowd({ limit, delays });
        expect([refusals, failures]).toEqual([0, 0]);
        // A bucket drips out a few calls more than a window, and the last of them may wait a rounded second.
        expect(tookMs).toBeLessThan(name === 'a bucket' ? 4300 : 3600);
      }),
      { numRuns: 15 },
    );
  },
);

test.each(['a sliding window', 'a window from the first hit', 'a window on the clock'])(
  'a reset rounded up to a second does not slow calls under %s',
  async (name) => {
    const { refusals, failures, tookMs } = await crowd({ limit: LIMITS[name], style: 'legacy' });
    expect([refusals, failures]).toEqual([0, 0]);
    expect(tookMs).toBeLessThan(3300);
  },
);

test("a wrong guess at the window's length costs one refusal, once", async () => {
  const limit = fixedWindow({ limit: 50, window: '10s' });
  expect(await crowd({ limit, style: 'legacy' })).toMatchObject({ refusals: 1, failures: 0 });
});

test.each(['gitlab', 'openai', 'anthropic'])("%s's headers pace calls with no refusal", async (style) => {
  expect(await crowd({ limit: '10/2s', style, count: 40 })).toMatchObject({ refusals: 0, failures: 0 });
});

describe('calls that cannot go within maxWait are no burst', () => {
  const refusing = () => fakeServer(() => reply(429, { 'Retry-After': '180' }), 10);

  test('those in line behind a refusal are not sent, and get a 429 that says so', async () => {
    const server = refusing();
    const fetch = createFetch({ fetch: server.fetch });
    const [first, ...others] = await finished(times(300, () => fetch(URL_A)));
    expect(server.times).toEqual([0]);
    expect(first.headers.has('headgate-not-sent')).toBe(false);
    for (const { status, url, headers } of others) {
      expect([status, url, headers.get('retry-after'), headers.get('headgate-not-sent')]).toEqual([
        429,
        URL_A,
        '180',
        'true',
      ]);
    }
    expect((await others[0].json()).detail).toMatch(/not sent/);
  });

  test('a program that keeps calling reaches the server less and less often', async () => {
    const server = refusing();
    const fetch = createFetch({ fetch: server.fetch });
    await finished(times(2000, (index) => sleep(index * 10).then(() => fetch(URL_A))));
    expect(server.times.map((time) => Math.floor(time / 1000))).toEqual([0, 0, 1, 3, 7, 15]);
  });

  test('a quota that is spent for an hour costs one refusal', async () => {
    expect(await crowd({ limit: '50/1h', count: 300 })).toMatchObject({ refusals: 1, failures: 250 });
  });

  test.each([5000, 5010, 5100, 5110, 5500])(
    'a long line that reaches a maxWait of %i ms is not sent at once',
    async (ms) => {
      const { refusals, failures } = await crowd({ limit: '5/1s', count: 300, options: { maxWait: `${ms}ms` } });
      expect(refusals).toBeLessThanOrEqual(5);
      expect(failures).toBeLessThanOrEqual(275);
    },
  );

  test('once a call passes in spite of the wait, the rest follow', async () => {
    const server = fakeServer((n) => (n === 0 ? reply(429, { 'Retry-After': '9999' }) : reply(200)), 10);
    const fetch = createFetch({ fetch: server.fetch });
    await finished(fetch(URL_A));
    const responses = await finished(times(100, () => fetch(URL_A)));
    expect(responses.every(({ ok }) => ok)).toBe(true);
    expect(server.times.at(-1)).toBeLessThan(150);
  });

  test('with no wait allowed, an origin that names no limit gets every call', async () => {
    const server = fakeServer(() => reply(200), 50);
    const fetch = createFetch({ fetch: server.fetch, maxWait: '0s' });
    expect((await finished(times(20, () => fetch(URL_A)))).every(({ ok }) => ok)).toBe(true);
  });
});

test('the tighter of two limits sets the pace', async () => {
  const { refusals, failures, tookMs } = await crowd({ limit: ['10/s', '25/10s'], count: 50 });
  expect([refusals, failures]).toEqual([0, 0]);
  expect(tookMs).toBeLessThan(16_000);
});

test('a server that sends only Retry-After is not stormed each second', async () => {
  const { refusals, failures } = await crowd({ limit: '50/1s', style: 'none', count: 1000 });
  expect(failures).toBe(0);
  // Retrying all at once would be refused 9,500 times.
  expect(refusals).toBeLessThan(2000);
});

test('an origin that names no limit is held up for one round trip, once', async () => {
  const server = fakeServer(() => reply(200), 40);
  const fetch = createFetch({ fetch: server.fetch });
  await finished(times(4, () => fetch(URL_A)));
  await finished(times(2, () => fetch(URL_A)));
  expect(server.times).toEqual([0, 40, 40, 40, 80, 80]);
});

test('a first call that never ends does not stop the others', async () => {
  const server = fakeServer((n) => (n === 0 ? new Promise(() => {}) : reply(200)));
  const fetch = createFetch({ fetch: server.fetch });
  void fetch(URL_A);
  await finished(times(3, () => fetch(URL_A)));
  expect(server.times).toEqual([0, 1000, 1000, 1000]);
});

test('calls go in the order that they were made, and a retry keeps its place', async () => {
  const order = [];
  const server = fakeServer((n, url) => {
    order.push(url.at(-1));
    return n === 0 ? reply(429, { 'Retry-After': '1' }) : reply(200, { RateLimit: '"a";r=0;t=1' });
  });
  const fetch = createFetch({ fetch: server.fetch });
  await finished(times(4, (index) => fetch(`${URL_A}/${index}`)));
  expect(order.join('')).toBe('00123');
});

const spent = (reset) => fakeServer(() => reply(200, { RateLimit: `"api";r=0;t=${reset}` }));

test('origins are paced apart', async () => {
  const server = spent(30);
  const fetch = createFetch({ fetch: server.fetch });
  await fetch(URL_A);
  await finished(Promise.all([fetch('https://a.example/other'), fetch('https://a.example:8443/')]));
  expect(server.times).toEqual([0, 0, 30_000]);
});

test('scope paces tokens apart', async () => {
  const server = spent(30);
  const fetch = createFetch({ fetch: server.fetch, scope: ({ headers }) => headers.get('authorization') });
  await finished(
    Promise.all(['ann', 'bob', 'ann'].map((authorization) => fetch(URL_A, { headers: { authorization } }))),
  );
  expect(server.times).toEqual([0, 0, 30_000]);
});

test('only the latest thousand origins are remembered', async () => {
  const server = spent(30);
  const fetch = createFetch({ fetch: server.fetch });
  for (let host = 0; host <= 1000; host++) await fetch(`https://h${host}.example/`);
  await finished(Promise.all([fetch('https://h1.example/'), fetch('https://h0.example/')]));
  expect(server.times.slice(-2)).toEqual([0, 30_000]);
});

test('a reset beyond maxWait holds nobody: the server decides', async () => {
  const server = spent(999_999_999);
  const fetch = createFetch({ fetch: server.fetch });
  await times(3, () => fetch(URL_A));
  expect(server.times).toEqual([0, 0, 0]);
});

test('a quota that one route named does not hold the others to it for ever', async () => {
  const server = fakeServer((n) => reply(200, n === 0 ? { RateLimit: '"login";r=1;t=999999' } : {}), 10);
  const fetch = createFetch({ fetch: server.fetch });
  await finished(times(100, () => fetch(URL_A)));
  expect(server.times.at(-1)).toBeLessThan(100);
});

test('an error page in place of the first answer after a reset does not let every call go', async () => {
  const server = fakeServer((n) => (n === 1 ? reply(502) : reply(200, { RateLimit: '"api";r=0;t=1' })), 10);
  const fetch = createFetch({ fetch: server.fetch });
  await finished(times(5, () => fetch(URL_A)));
  expect(server.times).toEqual([0, 1010, 1020, 1020, 2030]);
});

test('whatever the server says, every call ends within its attempts and its wait', async () => {
  const amount = fc.oneof(fc.nat(4), fc.constantFrom(-1, 0.5, 1e14, 'NaN', ''));
  const answer = fc.record({ status: fc.constantFrom(200, 429, 503), left: amount, reset: amount, after: amount });
  await fc.assert(
    fc.asyncProperty(fc.array(answer, { minLength: 1 }), async (answers) => {
      const server = fakeServer((n) => {
        const { status, left, reset, after } = answers[n % answers.length];
        return reply(status, { RateLimit: `"a";r=${left};t=${reset}`, 'Retry-After': after });
      }, 10);
      const fetch = createFetch({ fetch: server.fetch, maxAttempts: 3, maxWait: '5s' });
      await finished(times(20, () => fetch(URL_A)));
      expect(server.times.length).toBeLessThanOrEqual(60);
      expect(server.times.at(-1)).toBeLessThan(5050);
      expect(vi.getTimerCount()).toBe(0);
    }),
  );
});

test("calls that go past a soft quota of Headgate's own are not held back", async () => {
  const limit = fixedWindow({ limit: 3, window: '10s', soft: true });
  const handle = rateLimit({ limit, address: () => '203.0.113.7' })(() => sleep(10).then(() => new Response()));
  const paced = createFetch({ fetch: (input, init) => handle(new Request(input, init)) });
  const startedAt = Date.now();
  const answeredAt = await finished(Promise.all(Array.from({ length: 50 }, () => paced(URL_A).then(() => Date.now()))));
  expect(Math.max(...answeredAt) - startedAt).toBe(20);
});
