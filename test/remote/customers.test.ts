import { expect, test } from 'vitest';
import { calendarQuota } from '../../src/index.js';
import { createWorld } from './world.js';

// A limiter keeps only its first few limit sets of a kind. Past those, equal limits are different objects on each call.

const quotaOf = (limit) => calendarQuota({ limit, per: 'month', anchor: '2020-01-20' });

function crowded(limitOf, options) {
  const world = createWorld();
  const app = world.spawn();
  const limiter = app.limiter('unlimited', options);
  for (let size = 1; size <= 100; size++) limiter.limitSetFor(limitOf(size));
  expect(limiter.limitSetFor(limitOf(200))).not.toBe(limiter.limitSetFor(limitOf(200)));

  async function admitted(calls, size) {
    let count = 0;
    for (let call = 0; call < calls; call++) count += await world.admitted(limiter, 1, 'k', { limit: limitOf(size) });
    return count;
  }
  const sent = (op) => app.batches.flatMap(({ calls }) => calls).filter((call) => call.op === op);
  return { ...world, app, admitted, sent };
}

const LIMITS = [
  ['alone', quotaOf],
  ['beside another', (size) => [calendarQuota({ limit: 1e9, per: 'week' }), quotaOf(size)]],
];

test.each(LIMITS)("a refused customer's flood does not reach the store: %s", async (_, limitOf) => {
  const { admitted, sent } = crowded(limitOf);
  expect(await admitted(400, 150)).toBe(150);
  expect(sent('consume').length).toBeLessThan(155);
});

test.each(LIMITS)('in an outage the quota holds, and its charges are merged: %s', async (_, limitOf) => {
  const { app, admitted, advance, sent, usedInStore } = crowded(limitOf);
  await admitted(10, 150);
  app.fault = 'error';
  expect(await admitted(200, 150)).toBe(140);
  app.batches.length = 0;
  app.heal();
  await advance(2000);
  expect(await usedInStore(quotaOf(150))).toEqual([150]);
  expect(sent('backfill').length).toBeLessThan(5);
});

test.each(LIMITS)('a busy customer is leased, and a lease is not spent under another quota: %s', async (_, limitOf) => {
  const { admitted, advance, sent, usedInStore } = crowded(limitOf, { lease: true });
  expect(await admitted(200, 100_000)).toBe(200);
  expect(sent('consume').length).toBeLessThan(50);
  expect(await admitted(5, 200)).toBe(0);
  await advance(3000);
  expect(await usedInStore(quotaOf(100_000))).toEqual([200]);
});
