import { describe, expect, test } from 'vitest';
import { calendarQuota, fixedWindow, slidingWindowCounter, slidingWindowLog, tokenBucket } from '../../src/index.js';
import { DAILY } from '../stores/algorithms.js';
import { DAY, HOUR, MINUTE, SECOND } from '../stores/stores.js';
import { createWorld } from './world.js';

describe.each(Object.entries(DAILY))('%s', (_, daily) => {
  test.each([10, 1000])('a client with 3 of %i left gets 3 in a stall, and the store then has none', async (size) => {
    const { spawn, run, admitted, advance, usedInStore } = createWorld();
    const app = spawn();
    const limiter = app.limiter(daily(size));
    await run(
      spawn()
        .limiter(daily(size))
        .consume('k', { cost: size - 4 }),
    );
    await run(limiter.consume('k'));
    app.fault = 'stall';
    expect(await run(limiter.peek('k'))).toMatchObject({ degraded: true, limit: size, remaining: 3 });
    expect(await admitted(limiter, 20)).toBe(3);
    app.heal();
    await advance(300);
    expect(await run(limiter.consume('k'))).toMatchObject({ allowed: false, degraded: false });
    expect(await usedInStore(daily(size))).toEqual([size]);
  });

  test.each([
    [100, 25],
    [10, 2],
    [3, 1],
    [0, 0],
  ])('with %i left, one of four processes admits %i', async (left, share) => {
    const { spawn, run, admitted } = createWorld();
    const app = spawn({ processes: 4 });
    const limiter = app.limiter(daily(100));
    await run(limiter.consume('k', { cost: 100 - left }));
    app.fault = 'error';
    expect(await admitted(limiter, 30)).toBe(share);
  });
});

const WINDOW_MS = 10 * SECOND;
const window = '10s';
const PER_WINDOW = {
  slidingWindow: (limit) => `${limit}/${window}`,
  slidingWindowLog: (limit) => slidingWindowLog({ limit, window }),
  slidingWindowCounter: (limit) => slidingWindowCounter({ limit, window }),
  fixedWindow: (limit) => fixedWindow({ limit, window }),
  'fixedWindow from the first hit': (limit) => fixedWindow({ limit, window, start: 'first-hit' }),
  tokenBucket: (capacity) => tokenBucket({ capacity, refill: `${capacity}/${window}` }),
};

/** Makes calls at 90% of `size` in each `periodMs`, on the processes in turn. Gives the times of the refusals. */
async function steady({ advance, timers }, limiters, size, periodMs, forMs) {
  const calls = [];
  for (const end = timers.now() + forMs; timers.now() < end; await advance(periodMs / (size * 0.9))) {
    const at = timers.now();
    const limiter = limiters[Math.round(at / (periodMs / (size * 0.9))) % limiters.length];
    calls.push(limiter.consume('k').then(({ allowed }) => (allowed ? [] : [at])));
  }
  return async () => (await Promise.all(calls)).flat();
}

describe.each(Object.entries(PER_WINDOW))('%s: a client steady at 90%', (_, limitOf) => {
  test.each([
    [1, 1, 20],
    [1, 1, 100],
    [4, 4, 100],
    [4, 1, 100],
  ])('is never refused, on %i processes with `processes: %i`, at a limit of %i', async (count, processes, size) => {
    const world = createWorld();
    const apps = Array.from({ length: count }, () => world.spawn({ processes }));
    const limiters = apps.map((app) => app.limiter(limitOf(size)));
    const phases = [];
    for (const [fault, windows] of [
      [undefined, 1.3],
      ['stall', 0.3],
      [undefined, 0.5],
      ['error', 2.45],
      [undefined, 1.2],
    ]) {
      for (const app of apps) fault ? (app.fault = fault) : app.heal();
      phases.push(await steady(world, limiters, size, WINDOW_MS, windows * WINDOW_MS));
    }
    await world.advance(SECOND);
    expect((await Promise.all(phases.map((refusals) => refusals()))).flat()).toEqual([]);
    expect(apps[0].events).toEqual(['down', 'up', 'down', 'up']);
  });

  test('is never refused by a process that saw only one of its calls', async () => {
    const world = createWorld();
    const before = await steady(world, [world.spawn().limiter(limitOf(100))], 100, WINDOW_MS, 1.5 * WINDOW_MS);
    const app = world.spawn();
    const limiters = [app.limiter(limitOf(100))];
    await steady(world, limiters, 100, WINDOW_MS, 1);
    app.fault = 'error';
    const during = await steady(world, limiters, 100, WINDOW_MS, 1.5 * WINDOW_MS);
    expect([...(await before()), ...(await during())]).toEqual([]);
  });
});

test('a calendar quota starts again at midnight in an outage, and only the new day is charged to the new day', async () => {
  const { spawn, admitted, jump, advance, usedInStore } = createWorld();
  const limit = calendarQuota({ limit: 10, per: 'day' });
  const app = spawn();
  const limiter = app.limiter(limit);
  await admitted(limiter, 7);
  app.fault = 'error';
  expect(await admitted(limiter, 5)).toBe(3);
  jump(DAY);
  expect(await admitted(limiter, 4)).toBe(4);
  app.heal();
  await advance(SECOND);
  expect(await usedInStore(limit)).toEqual([4]);
});

test("a burst that another process admitted does not come back early, and this process's hits keep their dates", async () => {
  const { spawn, run, admitted, advance, usedInStore } = createWorld();
  const app = spawn();
  const limiter = app.limiter('50/1m');
  await admitted(spawn().limiter('50/1m'), 45);
  await run(limiter.peek('k'));
  app.fault = 'error';
  await advance(30 * SECOND);
  expect(await admitted(limiter, 10)).toBe(5);
  await advance(20 * SECOND);
  app.heal();
  await advance(39 * SECOND);
  expect(await usedInStore('50/1m')).toEqual([5]);
  await advance(1.1 * SECOND);
  expect(await usedInStore('50/1m')).toEqual([0]);
});

test('a flooded bucket gives about what is due, though four processes each use the whole refill in every stall', async () => {
  const { spawn, advance, timers } = createWorld();
  const apps = [spawn(), spawn(), spawn(), spawn()];
  const limiters = apps.map((app) => app.limiter(tokenBucket({ capacity: 100, refill: '10/s' })));
  let passed = 0;
  for (; timers.now() < 14 * SECOND; await advance(10)) {
    const stalled = timers.now() > SECOND && timers.now() % 2000 < 350;
    for (const app of apps) stalled ? (app.fault = 'stall') : app.heal();
    for (const limiter of limiters) void limiter.consume('k').then(({ allowed }) => (passed += Number(allowed)));
  }
  expect(passed).toBeGreaterThan(240 * 0.9);
  expect(passed).toBeLessThan(240 * 1.1);
});

test.each(['fallback', 'allow', 'deny'])(
  "under '%s', settlements and refunds in an outage are kept",
  async (onStoreError) => {
    const { spawn, run, advance, usedInStore } = createWorld();
    const limit = ['100000/1h', calendarQuota({ limit: 100_000, per: 'month' })];
    const app = spawn();
    const limiter = app.limiter(limit, { onStoreError });
    const [refunded, ...settled] = await run(
      Promise.all(Array.from({ length: 21 }, () => limiter.consume('k', { cost: 100 }))),
    );
    app.fault = 'stall';
    const changes = [limiter.refund(refunded), ...settled.map((decision) => limiter.settle(decision, 4000))];
    expect(new Set(await run(Promise.all(changes)))).toEqual(new Set([true]));
    app.heal();
    await advance(SECOND);
    expect(await usedInStore(limit)).toEqual([80_000, 80_000]);
  },
);

test('a block that was seen outlasts a flood of other keys that fills the mirror', async () => {
  const { spawn, run } = createWorld();
  const app = spawn();
  const limiter = app.limiter('1/1h');
  await run(spawn().limiter('1/1h').block('bad', '1h'));
  await run(limiter.consume('bad'));
  app.fault = 'error';
  await run(limiter.peek('k'));
  for (let key = 0; key < 270_000; key++) await limiter.consume(key);
  expect(app.store.status().keys).toBeLessThanOrEqual(250_000);
  expect(await run(limiter.consume('bad'))).toMatchObject({ reason: 'blocked', degraded: true });
});

test('catching up with 100,000 keys goes in small steps, while the store already decides with what each key owes', async () => {
  const { spawn, run, advance, usedInStore } = createWorld();
  const app = spawn();
  const limiter = app.limiter('1/1h');
  app.fault = 'error';
  await run(limiter.peek('k'));
  for (let key = 0; key < 100_000; key++) await limiter.consume(key);
  app.heal();
  await advance(255);
  expect(await run(limiter.consume(99_999))).toMatchObject({ allowed: false, degraded: false });
  await advance(MINUTE);
  expect(app.events).toEqual(['down', 'up']);
  expect(Math.max(...app.batches.map(({ calls }) => calls.length))).toBeLessThanOrEqual(256);
  expect(await usedInStore('1/1h', '70000')).toEqual([1]);
});

test('a busy key owes few entries, however long the outage', async () => {
  const { spawn, run, jump, advance } = createWorld();
  const app = spawn();
  const limiter = app.limiter([
    '100000/1m',
    calendarQuota({ limit: 1e9, per: 'month' }),
    tokenBucket({ capacity: 1e4, refill: '1/s' }),
  ]);
  app.fault = 'error';
  await run(limiter.peek('k'));
  for (let call = 0; call < 10_000; call++, jump(HOUR / 10_000)) await run(limiter.consume('k'));
  app.batches.length = 0;
  app.heal();
  await advance(SECOND);
  expect(app.batches.flatMap(({ calls }) => calls).length).toBeLessThan(200);
});

test.each([1, 32])(
  'a refund counts for the next call, also if its charge is being written (%i in flight)',
  async (maxInFlight) => {
    const { spawn, run, advance } = createWorld({ latencyMs: 10, maxInFlight });
    const app = spawn();
    const limiter = app.limiter('1/1h');
    app.fault = 'error';
    const decision = await run(limiter.consume('k'));
    app.heal();
    while (!app.store.status().up) await advance(1);
    const next = limiter.refund(decision).then(() => limiter.consume('k'));
    expect(await run(next)).toMatchObject({ allowed: true, degraded: false });
  },
);
