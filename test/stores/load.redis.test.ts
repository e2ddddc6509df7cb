import { fork } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { slidingWindow, slidingWindowLog } from '../../src/index.js';
import { DAILY } from './algorithms.js';
import { DAY, KINDS, REDIS_KINDS, START, useStores } from './stores.js';

const { scene, redis, countKeys, url } = useStores();

describe('four processes racing on one key', () => {
  let racers = [];
  const answers = () => Promise.all(racers.map(async (racer) => (await once(racer, 'message'))[0]));

  beforeAll(() => {
    const start = (kind) =>
      fork(new URL('racer.ts', import.meta.url), [url(), kind, String(START)], { execArgv: ['--import', 'tsx'] });
    racers = [...REDIS_KINDS, ...REDIS_KINDS].map(start);
    return answers();
  });
  afterAll(() => {
    for (const racer of racers) racer.kill();
  });

  test.each(Object.keys(DAILY))('%s admits exactly the limit, each unit once', async (algorithm) => {
    for (const limit of [5, 150]) {
      for (const racer of racers) racer.send({ algorithm, limit });
      const decisions = (await answers()).flat();
      const left = decisions.filter(({ allowed }) => allowed).map(({ remaining }) => remaining);
      expect(left.toSorted((a, b) => a - b)).toEqual([...Array(limit).keys()]);
      expect(decisions.filter(({ degraded }) => !degraded)).toHaveLength(200);
    }
  });
});

test.each(['memory', ...KINDS])('%s decides 100,000 calls made in one turn', async (kind) => {
  const { limiterOf } = scene(kind);
  const limiters = Object.values(DAILY).map((daily) => limiterOf(daily(120)));
  // 700 counters of some 143 calls each, interleaved.
  const calls = Array.from({ length: 100_000 }, (_, call) => limiters[call % 7].consume(call % 100));
  const wrong = (await Promise.all(calls)).findIndex(({ allowed, remaining, degraded }, call) => {
    const earlier = Math.floor(call / 700);
    return degraded || allowed !== earlier < 120 || remaining !== Math.max(0, 119 - earlier);
  });
  expect(wrong).toBe(-1);
});

describe("a decision's cost does not grow with the limit or the cost", () => {
  async function commandsFor(action) {
    await redis().config('RESETSTAT');
    await action();
    const counts = (await redis().info('commandstats')).matchAll(/cmdstat_(?!config|info)\S+?:calls=(\d+)/g);
    return [...counts].reduce((sum, [, calls]) => sum + Number(calls), 0);
  }

  test('on Redis, a log of 100,000 and a cost of 50,000 take a few commands and one entry', async () => {
    const { time, limiterOf, prefix } = scene('ioredis');
    const limiter = limiterOf(slidingWindowLog({ limit: 150_000, window: '1d' }));
    const calls = [];
    for (; time.now < START + 100_000; time.now++) calls.push(limiter.consume('k'));
    const hits = await Promise.all(calls);
    const consume = (fields) => async () => expect(await limiter.consume('k', { cost: 50_000 })).toMatchObject(fields);
    expect(await commandsFor(consume({ allowed: true, remaining: 0 }))).toBeLessThan(12);
    const [key] = await countKeys(prefix);
    expect(await redis().zcard(key)).toBe(100_001);
    // Finding the wait is a bisection: 17 steps.
    expect(await commandsFor(consume({ allowed: false, retryAfterMs: DAY - 50_001 }))).toBeLessThan(40);
    time.now += DAY - 50_001;
    expect(await commandsFor(consume({ allowed: true, remaining: 0 }))).toBeLessThan(40);
    // A refund rewrites the entries between its hit and the nearer end of the log.
    for (const hit of [hits[50_005], hits[99_995]])
      expect(await commandsFor(() => limiter.refund(hit))).toBeLessThan(40);
    expect(await limiter.peek('k')).toMatchObject({ remaining: 2 });
  });

  test.each(Object.entries(DAILY))('on Redis, %s takes the same commands at any size', async (_, daily) => {
    const counts = [];
    for (const size of [100, 1e9]) {
      const limiter = scene('ioredis').limiterOf(daily(size));
      const calls = async () => {
        for (const cost of [1, size / 2, size / 2]) await limiter.consume('k', { cost });
      };
      counts.push(await commandsFor(calls));
    }
    expect(counts[0]).toBeGreaterThan(3);
    expect(counts[1]).toBe(counts[0]);
  });

  test.each(['memory', 'ioredis'])('%s: the default window stays small however many hits it holds', async (kind) => {
    const { time, store, limiterOf, prefix } = scene(kind);
    const limiter = limiterOf(slidingWindow({ limit: 1e9, window: '1s' }));
    const calls = [];
    for (; time.now < START + 3000; time.now++) calls.push(limiter.consume('k', { cost: 50_000 }));
    expect((await Promise.all(calls)).every(({ allowed }) => allowed)).toBe(true);
    const bytes = kind === 'memory' ? store.usedBytes() : redis().strlen((await countKeys(prefix))[0]);
    expect(await bytes).toBeLessThan(4000);
  });
});
