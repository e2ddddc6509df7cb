// The conformance suite, with its neighbours: every store gives these answers.
import { ObjectId } from 'bson';
import { describe, expect, test } from 'vitest';
import {
  consumeAll,
  createLimiter,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../src/index.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, HOUR, KINDS, MINUTE, SECOND, START, useStores } from './stores.js';

const { scene } = useStores();

/** The most of `times`, which are in order, in any span of `spanMs`. */
function busiest(times, spanMs) {
  return Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + spanMs).length));
}

describe.each(KINDS)('%s', (kind) => {
  function setUp(limit) {
    const { time, limiterOf } = scene(kind);
    return { time, limiter: limiterOf(limit) };
  }

  describe.each(Object.entries(DAILY))('%s', (_, daily) => {
    test('counts down to the limit, each key by itself', async () => {
      const { limiter } = setUp(daily(3));
      for (const remaining of [2, 1, 0]) {
        const fields = { allowed: true, limit: 3, remaining, retryAfterMs: 0, reason: undefined, degraded: false };
        expect(await limiter.consume('k')).toMatchObject({ ...fields, name: 'api' });
      }
      expect(await limiter.consume('k')).toMatchObject({ allowed: false, remaining: 0, reason: 'limit' });
      expect(await limiter.consume('other')).toMatchObject({ allowed: true, remaining: 2 });
    });

    test('admits 100 of an empty history with a limit of 100, not 101', async () => {
      expect(await admitted(setUp(daily(100)).limiter, 105)).toBe(100);
    });

    test('does not charge a refusal: with 2 left, 5 is refused and 2 admitted', async () => {
      const { limiter } = setUp(daily(10));
      await limiter.consume('k', { cost: 8 });
      expect(await limiter.consume('k', { cost: 5 })).toMatchObject({ allowed: false, remaining: 2 });
      expect(await limiter.consume('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 0 });
    });

    test('never admits a cost above the limit, and changes nothing', async () => {
      const { limiter } = setUp(daily(5));
      const never = { allowed: false, retryAfterMs: Infinity, reason: 'cost-exceeds-limit' };
      expect(await limiter.consume('k', { cost: 6 })).toMatchObject({ ...never, remaining: 5, resetAfterMs: 0 });
      expect(await admitted(limiter, 6)).toBe(5);
    });

    test.each([0, 1])('a limit of 0 refuses a cost of %i', async (cost) => {
      const never = { allowed: false, limit: 0, remaining: 0, retryAfterMs: Infinity, resetAfterMs: 0 };
      expect(await setUp(daily(0)).limiter.consume('k', { cost })).toMatchObject(never);
    });

    test('a cost of 0 passes a spent limit', async () => {
      const { limiter } = setUp(daily(1));
      expect(await limiter.consume('k', { cost: 0 })).toMatchObject({ allowed: true, remaining: 1, resetAfterMs: 0 });
      await limiter.consume('k');
      expect(await limiter.consume('k', { cost: 0 })).toMatchObject({ allowed: true, remaining: 0 });
    });

    test('peek answers as consume would, and charges nothing', async () => {
      const { limiter } = setUp(daily(3));
      await limiter.consume('k');
      expect(await limiter.peek('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 2 });
      const { retryAfterMs } = await limiter.peek('k', { cost: 3 });
      expect(await limiter.consume('k', { cost: 3 })).toMatchObject({ allowed: false, remaining: 2, retryAfterMs });
    });

    test('is full again on resetAfterMs, and not before', async () => {
      const { time, limiter } = setUp(daily(7));
      await limiter.consume('k', { cost: 3 });
      time.now += HOUR;
      const { resetAfterMs } = await limiter.consume('k', { cost: 2 });
      time.now += resetAfterMs - 1;
      expect((await limiter.peek('k')).remaining).toBeLessThan(7);
      time.now += 1;
      expect(await limiter.peek('k')).toMatchObject({ remaining: 7, resetAfterMs: 0 });
    });

    test('a new size applies at once, and keeps the usage', async () => {
      const { limiter } = setUp(daily(10));
      expect(await admitted(limiter, 11)).toBe(10);
      expect(await admitted(limiter, 11, 'k', { limit: daily(20) })).toBe(10);
      await limiter.consume('big', { cost: 50, limit: daily(100) });
      expect(await limiter.consume('big')).toMatchObject({ allowed: false, limit: 10, remaining: 0, reason: 'limit' });
    });

    test('after the clock steps back nobody gains or loses quota, and the wait includes the step', async () => {
      const { time, limiter } = setUp(daily(4));
      await limiter.consume('spent', { cost: 4 });
      await limiter.consume('half', { cost: 2 });
      const before = await limiter.consume('spent');
      time.now -= 3 * DAY;
      expect(await limiter.consume('spent')).toMatchObject({ retryAfterMs: before.retryAfterMs + 3 * DAY });
      expect(await admitted(limiter, 4, 'half')).toBe(2);
      time.now += 3 * DAY;
      expect(await admitted(limiter, 4, 'half')).toBe(0);
    });

    test('counts single units under a limit of 10^12', async () => {
      const { limiter } = setUp(daily(1e12));
      expect(await limiter.consume('k')).toMatchObject({ limit: 1e12, remaining: 1e12 - 1 });
      const { allowed, remaining } = await limiter.consume('k', { cost: 1e12 - 11 });
      expect(allowed).toBe(true);
      // The limit times the window is over 2^53 here, where one unit of error is allowed.
      expect(Math.abs(remaining - 10)).toBeLessThanOrEqual(1);
      expect(Math.abs((await admitted(limiter, 15)) - 10)).toBeLessThanOrEqual(1);
    });
  });

  describe('sliding windows', () => {
    test('hits at one instant stay separate', async () => {
      expect(await admitted(setUp(slidingWindowLog({ limit: 3, window: '1m' })).limiter, 5)).toBe(3);
    });

    test('refusals do not starve a client: 150 a minute under 100/1m', async () => {
      const { time, limiter } = setUp('100/1m');
      const times = [];
      for (; time.now < START + 3 * MINUTE; time.now += 400) if (await admitted(limiter, 1)) times.push(time.now);
      expect(times.length).toBeGreaterThanOrEqual(295);
      expect(busiest(times, MINUTE)).toBe(100);
    });

    test('a burst on each side of a boundary is still one limit', async () => {
      const { time, limiter } = setUp('20/2s');
      expect(await admitted(limiter, 1)).toBe(1);
      time.now = START + 1999;
      expect(await admitted(limiter, 19)).toBe(19);
      time.now = START + 2001;
      expect(await admitted(limiter, 20)).toBe(1);
    });

    test.each([
      { limit: 64, firstLeavesAt: 6400 },
      { limit: 65, firstLeavesAt: 6499 },
    ])('with a limit of $limit, a hit 99 ms before another leaves at $firstLeavesAt', async (row) => {
      const { time, limiter } = setUp(slidingWindow({ limit: row.limit, window: '6400ms' }));
      await limiter.consume('k');
      time.now = START + 99;
      await limiter.consume('k');
      time.now = START + 100;
      await limiter.consume('k', { cost: row.limit - 2 });
      expect(time.now + (await limiter.consume('k')).retryAfterMs).toBe(START + row.firstLeavesAt);
    });

    test('a greedy client under a large limit loses at most 1.6%, and never has more', async () => {
      const { time, limiter } = setUp('128/1280ms');
      const times = [];
      for (; time.now < START + 6400; time.now += 10) if (await admitted(limiter, 1)) times.push(time.now);
      expect(busiest(times, 1280)).toBe(128);
      expect(times.length).toBeGreaterThanOrEqual(640 * 0.984);
    });

    test('the counter advises the true wait, not the end of the window', async () => {
      const { time, limiter } = setUp(slidingWindowCounter({ limit: 60, window: '1m' }));
      await limiter.consume('k', { cost: 60 });
      time.now += 72 * SECOND;
      expect(await admitted(limiter, 12)).toBe(12);
      expect(await limiter.consume('k')).toMatchObject({ allowed: false, retryAfterMs: SECOND });
    });
  });

  describe('fixed windows', () => {
    test.each([
      { start: 'clock', leftMs: 15 * SECOND },
      { start: 'first-hit', leftMs: MINUTE },
    ])('start: $start', async ({ start, leftMs }) => {
      const { time, limiter } = setUp(fixedWindow({ limit: 2, window: '1m', start }));
      time.now += 45 * SECOND;
      expect(await limiter.consume('k')).toMatchObject({ resetAfterMs: leftMs });
      time.now += leftMs - 1;
      expect(await admitted(limiter, 3)).toBe(1);
      time.now += 1;
      expect(await admitted(limiter, 3)).toBe(2);
    });

    test('only an admitted hit opens a window', async () => {
      const { time, limiter } = setUp(fixedWindow({ limit: 2, window: '1m', start: 'first-hit' }));
      await limiter.consume('k', { cost: 3 });
      await limiter.peek('k');
      time.now += 30 * SECOND;
      expect(await limiter.consume('k')).toMatchObject({ resetAfterMs: MINUTE });
    });
  });

  describe('token buckets', () => {
    test.each(['1/10s', '0.1/s', '6/minute'])('%s, polled each second, admits the tenth', async (refill) => {
      const { time, limiter } = setUp(tokenBucket({ capacity: 1, refill }));
      await limiter.consume('k');
      const waits = [];
      for (let poll = 0; poll < 10; poll++) {
        time.now += SECOND;
        waits.push((await limiter.consume('k')).retryAfterMs / SECOND);
      }
      expect(waits).toEqual([9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
    });

    test('does not drift when a token takes a third of a second', async () => {
      const { time, limiter } = setUp(tokenBucket({ capacity: 2, refill: '3/s' }));
      await limiter.consume('k', { cost: 2 });
      for (let token = 0; token < 300; token++) {
        time.now += (await limiter.peek('k')).retryAfterMs;
        expect(await admitted(limiter, 1)).toBe(1);
      }
      expect(time.now).toBe(START + 100 * SECOND);
    });

    test('holds no more than its capacity', async () => {
      const { time, limiter } = setUp(tokenBucket({ capacity: 3, refill: '10/s' }));
      await limiter.consume('k');
      time.now += DAY;
      expect(await admitted(limiter, 5)).toBe(3);
    });

    test('gives a finite wait at the slowest refill and the largest capacity', async () => {
      const { limiter } = setUp(tokenBucket({ capacity: 1e12, refill: '0.000001/366d' }));
      expect(Number.isSafeInteger((await limiter.consume('k', { cost: 1e12 })).resetAfterMs)).toBe(true);
      const { allowed, retryAfterMs } = await limiter.consume('k', { cost: 2 });
      expect([allowed, Number.isSafeInteger(retryAfterMs)]).toEqual([false, true]);
    });
  });

  test.each([
    ['1ms', 1],
    ['300ms', 300],
    ['30d', 30 * DAY],
    ['366d', 366 * DAY],
  ])('a window of %s works', async (window, windowMs) => {
    for (const limit of [
      `1/${window}`,
      slidingWindowLog({ limit: 1, window }),
      fixedWindow({ limit: 1, window, start: 'first-hit' }),
      tokenBucket({ capacity: 1, refill: `1/${window}` }),
    ]) {
      const { time, limiter } = setUp(limit);
      await limiter.consume('k');
      expect(await limiter.consume('k')).toMatchObject({ allowed: false, retryAfterMs: windowMs });
      time.now += windowMs;
      expect(await admitted(limiter, 2)).toBe(1);
    }
  });

  describe('whose state is whose', () => {
    test('one name means one count; another name, window or algorithm starts afresh', async () => {
      const { limiterOf } = scene(kind);
      await limiterOf('2/1m').consume('k', { cost: 2 });
      expect(await admitted(limiterOf('2/60s'), 3)).toBe(0);
      expect(await admitted(limiterOf('2/1m', 'other'), 3)).toBe(2);
      expect(await admitted(limiterOf('2/2m'), 3)).toBe(2);
      expect(await admitted(limiterOf(slidingWindowLog({ limit: 2, window: '1m' })), 3)).toBe(2);
    });

    test('no spelling of a name or key reaches the count of another', async () => {
      const { limiterOf } = scene(kind);
      const long = 'x'.repeat(8192);
      const keys = ['k', 'K', ' k', 'w60000:k', '{k}', '}', '\0', '__proto__', 'é', 'e\u0301', `${long}1`, `${long}2`];
      for (const name of ['a', 'a:w60000', 'a%3Aw60000', '{a}']) {
        const limiter = limiterOf('1/1m', name);
        for (const key of keys) expect(await admitted(limiter, 2, key), `${name} ${key.slice(-9)}`).toBe(1);
      }
    });

    test('an ObjectId is the same key as its text', async () => {
      const { limiter } = setUp('3/1m');
      const id = new ObjectId();
      expect(await admitted(limiter, 2, id)).toBe(2);
      expect(await admitted(limiter, 2, id.toHexString())).toBe(1);
    });

    test('keys that differ only in a lone surrogate count apart', async () => {
      const { limiter } = setUp('1/1m');
      for (const start of ['k', 'x'.repeat(200)]) {
        for (const end of ['\ud800', '\ud801', '\ufffd', '\\ud800'])
          expect(await admitted(limiter, 2, start + end)).toBe(1);
      }
    });

    test('an integer is the same key as its digits', async () => {
      const { limiter } = setUp('3/1m');
      for (const key of [42, '42', 42n]) await limiter.consume(key);
      expect(await limiter.peek(42)).toMatchObject({ remaining: 0 });
    });
  });

  describe('several limits', () => {
    test('are all charged or none is, and the binding one is described', async () => {
      const { time, limiter } = setUp(['2/1s', slidingWindow({ name: 'hourly', limit: 3, window: '1h' })]);
      expect(await limiter.consume('k', { cost: 2 })).toMatchObject({ limit: 2, remaining: 0 });
      expect((await limiter.consume('k')).limits).toMatchObject([
        { name: 'api', allowed: false, remaining: 0, retryAfterMs: SECOND, windowMs: SECOND },
        { name: 'hourly', allowed: true, remaining: 1, retryAfterMs: 0, windowMs: HOUR },
      ]);
      expect(await limiter.consume('k', { cost: 2 })).toMatchObject({ limit: 3, retryAfterMs: HOUR });
      time.now += SECOND;
      expect(await limiter.consume('k')).toMatchObject({ allowed: true, limit: 3, remaining: 0 });
    });

    test('named limits of one window count apart', async () => {
      const { limiter } = setUp([5, 3].map((limit) => slidingWindow({ name: `up to ${limit}`, limit, window: '1m' })));
      expect((await limiter.consume('k')).limits).toMatchObject([{ remaining: 4 }, { remaining: 2 }]);
    });

    test.each([
      ['user first', (entries) => entries],
      ['organisation first', (entries) => entries.toReversed()],
    ])("consumeAll, %s: one user's refusals cost the organisation nothing", async (_, order) => {
      const { limiterOf } = scene(kind);
      const organisation = { limiter: limiterOf('10/1m', 'organisation'), key: 'acme' };
      const limiter = limiterOf('5/1m', 'user');
      const passed = { ann: 0, bob: 0, cy: 0 };
      for (const key of [...Array(8).fill('ann'), ...Array(5).fill('bob'), 'cy']) {
        if ((await consumeAll(order([{ limiter, key }, organisation]))).allowed) passed[key]++;
      }
      expect(passed).toEqual({ ann: 5, bob: 5, cy: 0 });
      expect(await consumeAll(order([{ limiter, key: 'cy' }, organisation]))).toMatchObject({ name: 'organisation' });
      expect(await limiter.peek('cy')).toMatchObject({ remaining: 5 });
    });

    test('consumeAll charges a key that is named twice both costs, or neither', async () => {
      const { limiter } = setUp('5/1m');
      const twice = (cost) => consumeAll([1, cost].map((each) => ({ limiter, key: 'k', cost: each })));
      expect(await twice(2)).toMatchObject({ allowed: true, remaining: 2 });
      expect(await twice(2)).toMatchObject({ allowed: false, remaining: 2 });
    });

    test('consumeAll takes 1,000 keys, and an unlimited limiter among them', async () => {
      const { store, limiterOf } = scene(kind);
      const limiter = limiterOf('1/1m');
      const entries = Array.from({ length: 999 }, (_, key) => ({ limiter, key }));
      const free = { limiter: createLimiter({ name: 'free', store, limit: 'unlimited' }), key: 'k' };
      expect(await consumeAll([free, ...entries])).toMatchObject({ allowed: true, name: 'api', remaining: 0 });
      expect(await consumeAll([free, { limiter, key: 'new' }, entries[998]])).toMatchObject({ allowed: false });
      expect(await admitted(limiter, 2, 'new')).toBe(1);
    });
  });
});
