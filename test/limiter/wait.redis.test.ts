import { expect, test } from 'vitest';
import { createLimiter, tokenBucket } from '../../src/index.js';
import { REDIS_KINDS, useStores } from '../stores/stores.js';

const { open, newPrefix, redis } = useStores();

async function scriptCalls() {
  const counts = (await redis().info('commandstats')).matchAll(/cmdstat_eval(?:sha)?:calls=(\d+)/g);
  return [...counts].reduce((sum, [, calls]) => sum + Number(calls), 0);
}

test.each([
  ['ioredis', 'a window', '5/50ms'],
  ['node-redis', 'a bucket', tokenBucket({ capacity: 1, refill: '100/s' })],
])('%s: 10,000 waiters under %s cost Redis a few calls an admission', async (kind, _, limit) => {
  const limiter = createLimiter({ name: 'api', store: open(kind), limit });
  const controller = new AbortController();
  const order = [];
  const before = await scriptCalls();
  const waiters = Array.from({ length: 10_000 }, async (_, index) => {
    await limiter.wait('k', { signal: controller.signal });
    if (order.push(index) === 50) controller.abort();
  });
  await Promise.allSettled(waiters);
  expect(order).toEqual([...order.keys()]);
  expect(order.length).toBeGreaterThanOrEqual(50);
  expect((await scriptCalls()) - before).toBeLessThanOrEqual(order.length * 5);
});

test.each(REDIS_KINDS)('%s: waiters in two processes share one limit, each in its own order', async (kind) => {
  const prefix = newPrefix();
  const times = [];
  const lines = [0, 1].map(async () => {
    const limiter = createLimiter({ name: 'api', store: open(kind, undefined, prefix), limit: '10/100ms' });
    const order = [];
    const join = async (_, index) => {
      times.push((await limiter.wait('k')).at);
      order.push(index);
    };
    await Promise.all(Array.from({ length: 30 }, join));
    expect(order).toEqual([...Array(30).keys()]);
  });
  await Promise.all(lines);
  times.sort((a, b) => a - b);
  expect(Math.min(...times.slice(10).map((time, index) => time - times[index]))).toBeGreaterThanOrEqual(100);
});

test.each(REDIS_KINDS)('%s: a waiter aborted while Redis decides is not charged', async (kind) => {
  const limiter = createLimiter({ name: 'api', store: open(kind), limit: '1/1h' });
  const controller = new AbortController();
  const aborted = limiter.wait('k', { signal: controller.signal });
  const next = limiter.wait('k', { maxWait: '1m' });
  // By now the call is queued for Redis, which cannot have answered.
  await Promise.resolve();
  controller.abort();
  await expect(aborted).rejects.toMatchObject({ name: 'AbortError' });
  expect(await next).toMatchObject({ allowed: true, degraded: false });
});
