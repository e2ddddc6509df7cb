// Shedding on every framework. The shedder runs on a clock that the tests move, so nothing here depends on real load.
import { Registry } from 'prom-client';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import * as forExpress from '../../src/adapters/express/index.js';
import * as forFetch from '../../src/adapters/fetch.js';
import { collectMetrics } from '../../src/metrics/prometheus/index.js';
import { times } from '../http/client.js';
import { FRAMEWORKS } from '../http/frameworks.js';

const host = vi.hoisted(() => ({ time: 0, idle: 0, timers: [] as (() => void)[] }));
vi.mock('../../src/http/shed/runtime.js', () => ({
  hostRuntime: () => ({
    now: () => host.time,
    idleTime: () => host.idle,
    setTimeout: (callback) => host.timers.push(callback),
    afterHandler: (callback) => setImmediate(callback),
  }),
}));

beforeEach(() => void Object.assign(host, { time: 0, idle: 0, timers: [] }));
afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

const until = (read) => expect.poll(read, { timeout: 5000, interval: 5 });
const TOKEN = 'a-service-token-of-some-length';

/** Lets time pass with the loop at work, and then runs the shedder's timers. */
function work(ms: number) {
  host.time += ms;
  for (const timer of host.timers.splice(0)) timer();
}

function rest(ms: number) {
  host.idle += ms;
  work(ms);
}

/** A `shed` option that reads the priority from a header, and counts the requests that have reached it. */
function counting() {
  const seen = { count: 0 };
  const priority = (_request, { header }) => {
    seen.count++;
    return header('x-priority');
  };
  return { seen, shed: { priority } };
}

describe.each(FRAMEWORKS)('$name', ({ guard, rateLimit }) => {
  test('a shed request gets 503, is not charged, and is reported', async () => {
    const { seen, shed } = counting();
    const identify = vi.fn();
    const { limiter, send } = await guard({ name: 'api', limit: '9/1m', shed, identify });
    const registry = new Registry();
    collectMetrics(limiter, { registry });
    const events = [];
    limiter.on('refusal', ({ status, shed, decision }) => events.push({ status, shed, reason: decision.reason }));

    work(100);
    const answering = send('/', { headers: { 'x-priority': 'low' } });
    await until(() => seen.count && host.timers.length).toBe(2);
    work(6000);
    const { status, headers, json } = await answering;
    expect([status, headers['retry-after'], headers['x-ratelimit-limit']]).toEqual([503, '1', undefined]);
    expect(json()).toMatchObject({ error: 'Service Unavailable', retry_after: 1 });
    expect(identify).not.toHaveBeenCalled();
    expect(events).toEqual([
      { status: 503, reason: 'overloaded', shed: { priority: 'low', bottleneck: 'event-loop' } },
    ]);
    expect(await registry.metrics()).toContain(
      'api_rate_limit_shed_total{limiter="api",priority="low",bottleneck="event-loop"} 1',
    );

    const next = send('/', { headers: { 'x-priority': 'normal' } });
    await until(() => rest(100) ?? identify.mock.calls.length).toBe(1);
    expect((await next).headers['x-ratelimit-remaining']).toBe('8');
  });

  test('waiting requests start by priority, and exempt ones do not wait', async () => {
    const { seen, shed } = counting();
    const started = [];
    const { send } = await guard({ shed, exempt: { tokens: [TOKEN] } }, ({ header, decision }) => {
      started.push([header('x-priority'), decision]);
      return { body: 'ok' };
    });
    work(100);
    const answers = ['low', 'normal', 'critical'].map((each) => send('/', { headers: { 'x-priority': each } }));
    await until(() => seen.count).toBe(3);
    expect((await send('/', { headers: { 'x-service-token': TOKEN } })).status).toBe(200);
    await until(() => rest(100) ?? started.length).toBe(4);
    expect(started).toEqual([undefined, 'critical', 'normal', 'low'].map((each) => [each, undefined]));
    expect((await Promise.all(answers)).map(({ status }) => status)).toEqual(times(3, 200));
  });

  test('the request of a client that left while it waited is not started', async () => {
    const { seen, shed } = counting();
    const handle = vi.fn(() => ({ body: 'ok' }));
    const { port, send } = await guard({ shed, exempt: { tokens: [TOKEN] } }, handle);
    work(100);
    const leaving = new AbortController();
    const left = fetch(`http://127.0.0.1:${port}/`, { signal: leaving.signal }).catch(() => {});
    await until(() => seen.count).toBe(1);
    leaving.abort();
    await left;
    // After two round trips the server has read the hang-up.
    for (const _ of times(2, 0)) await send('/', { headers: { 'x-service-token': TOKEN } });
    const later = send('/');
    await until(() => seen.count).toBe(4);
    await until(() => rest(100) ?? handle.mock.calls.length).toBeGreaterThanOrEqual(3);
    await later;
    expect(handle).toHaveBeenCalledTimes(3);
  });

  test.each(['wait', 'hang up'])(
    'only a route that keeps getting slower is capped, when its clients %s',
    async (how) => {
      const { seen, shed } = counting();
      const inHandler = [];
      const { send, statuses, open } = await guard({ shed }, ({ route, header }) =>
        route === '/users/:id' && !header('x-quick')
          ? new Promise((resolve) => inHandler.push(resolve))
          : { body: 'ok' },
      );
      // Where the framework names no routes, a path must be common to be taken for one.
      await statuses(...times(20, ['/users/0', { headers: { 'x-quick': 'yes' } }]));
      const answers = [];
      async function arrive(count) {
        const total = seen.count + count;
        for (const _ of times(count, 0)) answers.push(send(`/users/${answers.length}`));
        await until(() => seen.count).toBe(total);
      }
      const leaving = [];
      for (const _ of times(30, 0)) {
        if (how === 'wait') await arrive(1);
        else leaving.push(open(`/users/${leaving.length}`));
      }
      await until(() => inHandler.length).toBe(30);
      await arrive(50);
      for (const outgoing of leaving) outgoing.destroy();
      await statuses('/health', '/health');
      for (let window = 0; window < 5; window++) {
        rest(100);
        for (const resolve of inHandler.splice(0, 6)) resolve({ body: 'ok' });
        await (how === 'wait' ? Promise.all(answers.slice(0, 6 * (window + 1))) : statuses('/health', '/health'));
      }
      await arrive(1);
      expect((await send('/health')).status).toBe(200);
      expect(inHandler).toHaveLength(50);

      for (const resolve of inHandler.splice(0)) resolve({ body: 'ok' });
      await until(() => inHandler.length).toBe(1);
      inHandler[0]({ body: 'ok' });
      expect((await Promise.all(answers)).map(({ status }) => status)).toEqual(times(answers.length, 200));
    },
  );

  test('a wrong priority is an error at once, with no overload', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const { statuses } = await guard({ shed: counting().shed });
    expect(await statuses('/', { headers: { 'x-priority': 'high' } })).toEqual([200, 500]);
  });

  test('wrong options throw', () => {
    expect(() => rateLimit({ shed: 'yes' })).toThrow(/shed/);
    expect(() => rateLimit({ shed: { maxdelay: '50ms' } })).toThrow(/maxDelay/);
    expect(() => rateLimit({ shed: { maxDelay: 50 } })).toThrow(/shed\.maxDelay/);
    expect(() => rateLimit({ shed: { priority: 'low' } })).toThrow(/shed\.priority/);
    expect(() => rateLimit({ shed: true, key: () => 'a' })).toThrow(/limit|no option/);
  });
});

test('with only `shed`, a Fetch handler needs no address, and `respond` gives the problem type', async () => {
  const handler = forFetch.rateLimit({ shed: true, respond: forFetch.problemDetails })(() => new Response('ok'));
  expect(await (await handler(new Request('http://localhost/'))).text()).toBe('ok');
  work(100);
  const answering = handler(new Request('http://localhost/'));
  work(6000);
  expect(await (await answering).json()).toMatchObject({
    type: 'https://iana.org/assignments/http-problem-types#temporary-reduced-capacity',
    status: 503,
  });
});

test('`shed` is refused on Cloudflare Workers, whose clock stands still', () => {
  vi.stubGlobal('navigator', { userAgent: 'Cloudflare-Workers' });
  expect(() => forFetch.rateLimit({ shed: true })).toThrow(/Cloudflare Workers/);
  expect(forExpress.rateLimit({ shed: false }).describe().shed).toBeUndefined();
});
