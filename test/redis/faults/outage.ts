import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../support/process.js';
import { admitted, algorithms, degraded, together } from '../subject.js';

export const PLENTY = 1_000_000;

/** What a promise gives without a turn of the event loop, and so with no timer and no I/O; else undefined. */
export function atOnce(promise) {
  // Ticks queued from a microtask run once no microtask is left, before the loop moves on.
  return Promise.race([promise, Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)))]);
}

/** Calls on each key every 10 ms without waiting for answers, as requests would. `stop` gives every call made. */
export function startLoad(limiter, keys) {
  const calls = [];
  const timer = setInterval(() => {
    for (const key of keys) calls.push(limiter.consume(key).then((decision) => ({ ...decision, key })));
  }, 10);
  onTestFinished(() => clearInterval(timer));
  return {
    stop() {
      clearInterval(timer);
      return Promise.all(calls);
    },
  };
}

/** What Redis itself says is left, once it answers. */
export async function remainingInRedis(limiter, key) {
  const decision = await eventually(() => limiter.peek(key).then((each) => !each.degraded && each), {
    timeoutMs: 25_000,
    what: 'Redis to decide',
  });
  return decision.remaining;
}

/**
 * Puts a store under load through one outage, and holds it to what is promised of every outage: under each algorithm a
 * client with 3 units left gets 3, and afterwards Redis has counted what was admitted. `key` must be one that the fault
 * affects. `keepsData` is false for a fault that can lose the load's latest writes, and `saved` waits until the earlier ones are safe.
 */
export async function expectToRideOut(
  { store, limiter, log },
  { begin, end = () => {}, cause = /./, key = 'ann', keepsData = true, saved = () => {} },
) {
  const busy = limiter(`${PLENTY}/1h`, { name: 'busy' });
  const nearlySpent = Object.entries(algorithms(10)).map(([name, limit]) => limiter(limit, { name }));
  await remainingInRedis(busy, key);
  await Promise.all(nearlySpent.map((each) => each.consume(key, { cost: 7 })));
  await saved();
  const load = startLoad(busy, [key]);

  await begin();
  await eventually(() => !store.status().up);
  const meanwhile = await Promise.all(nearlySpent.map((each) => together(10, () => each.consume(key))));
  expect(meanwhile.map(admitted)).toEqual(nearlySpent.map(() => 3));
  expect(degraded(meanwhile.flat())).toBe(60);
  // Long enough for a probe, which must not take the fault for over.
  await sleep(400);
  expect(log.at(-1)).toMatch(cause);
  expect(log.at(-1)).toContain('Redis is unavailable');

  await end();
  await remainingInRedis(busy, key);
  const calls = await load.stop();
  for (const each of nearlySpent) expect(await remainingInRedis(each, key)).toBe(0);
  const charged = PLENTY - (await remainingInRedis(busy, key));
  if (keepsData) expect(charged).toBe(calls.length);
  else expect(charged).toBeLessThanOrEqual(calls.length);
  expect(log).toContainEqual(expect.stringContaining('Redis is back'));
}

/** Puts each store through the same outage, which begins when all of them are ready for it. */
export function expectAllToRideOut(apps, { begin, ...options }) {
  let waiting = apps.length;
  const begun = eventually(() => waiting === 0).then(begin);
  const join = () => {
    waiting--;
    return begun;
  };
  return Promise.all(apps.map((app) => expectToRideOut(app, { ...options, begin: join })));
}

/** Options of {@link expectToRideOut} for a failover to `replica`. */
export const failoverTo = (replica, primary) => ({
  keepsData: false,
  async saved() {
    const keys = await primary.call('DBSIZE');
    await eventually(async () => (await replica.call('DBSIZE')) >= keys);
  },
});
