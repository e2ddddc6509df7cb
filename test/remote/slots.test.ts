import fc from 'fast-check';
import { expect, test } from 'vitest';
import { concurrency, consumeAll } from '../../src/index.js';
import { createWorld, FAULTS } from './world.js';

const TTL_MS = 3000;
const slots = (limit) => concurrency({ limit, ttl: `${TTL_MS}ms` });
const opsOf = ({ batches }) => batches.flatMap(({ calls }) => calls.map(({ op }) => op));

test('a slot outlasts its ttl many times, in one batch with the others, and the renewals end with it', async () => {
  const world = createWorld();
  const app = world.spawn();
  const limiter = app.limiter(slots(50));
  const held = [];
  for (let call = 0; call < 20; call++) held.push(await world.run(limiter.consume('k')));
  app.batches.length = 0;
  for (let check = 0; check < 20; check++) {
    await world.advance(TTL_MS / 2);
    expect(await world.usedInStore(slots(50))).toEqual([20]);
  }
  expect(app.batches.length).toBeLessThanOrEqual(2 * 31);
  await world.run(Promise.all(held.map((decision) => limiter.release(decision))));
  app.batches.length = 0;
  await world.advance(10 * TTL_MS);
  expect([app.batches, await world.usedInStore(slots(50))]).toEqual([[], [0]]);
});

test('a short ttl is renewed in time beside a long one', async () => {
  const world = createWorld();
  const limiter = world.spawn().limiter(concurrency({ limit: 5, ttl: '1h' }));
  const held = [await world.run(limiter.consume('k')), await world.run(limiter.consume('k', { limit: slots(5) }))];
  await world.advance(3 * TTL_MS);
  expect(await world.usedInStore(slots(5))).toEqual([held.length]);
});

test('a reset slot is not renewed', async () => {
  const world = createWorld();
  const limiter = world.spawn().limiter(slots(5));
  const held = [await world.run(limiter.consume('k')), await world.run(limiter.consume('other'))];
  await world.run(limiter.reset('k'));
  await world.advance(2 * TTL_MS);
  expect([await world.usedInStore(slots(5)), await world.usedInStore(slots(5), 'other')]).toEqual([[0], [1]]);
  expect(await world.run(limiter.release(held[1]))).toBe(true);
});

test('in an outage the fallback goes on from the slots last seen, and keeps its own past the ttl', async () => {
  const world = createWorld();
  const [app, other] = [world.spawn(), world.spawn()];
  const limiter = app.limiter(slots(4));
  const take = () => world.run(limiter.consume('k'));
  const held = [await world.run(other.limiter(slots(4)).consume('k', { cost: 2 })), await take()];
  app.fault = 'error';
  held.push(await take());
  expect([held[2], await take()]).toMatchObject([{ allowed: true, degraded: true }, { allowed: false }]);
  await world.run(limiter.release(held[1]));
  held[1] = await take();
  expect(held[1].allowed).toBe(true);

  // Nothing renews what was seen of the other process.
  await world.advance(3 * TTL_MS);
  expect(await world.run(limiter.peek('k'))).toMatchObject({ used: 2, degraded: true });
  app.heal();
  await world.advance(300);
  expect([await world.usedInStore(slots(4)), held.length]).toEqual([[4], 3]);
});

test('with `processes`, each takes its share of the slots in an outage', async () => {
  const world = createWorld();
  const app = world.spawn({ processes: 3 });
  app.fault = 'error';
  expect(await world.admitted(app.limiter(slots(9)), 9)).toBe(3);
});

test('a slot that is taken and released within an outage is never written', async () => {
  const world = createWorld();
  const app = world.spawn();
  const limiter = app.limiter(slots(1));
  app.fault = 'error';
  for (let call = 0; call < 50; call++) expect((await world.run(limiter.attempt('k', () => {}))).allowed).toBe(true);
  app.heal();
  await world.advance(1000);
  expect(app.events).toEqual(['down', 'up']);
  expect(opsOf(app).filter((op) => op !== 'consume')).toEqual([]);
});

test('a flood that a rate refuses is still kept from the store', async () => {
  const world = createWorld();
  const app = world.spawn();
  expect(await world.admitted(app.limiter(['1/1h', slots(5)]), 50)).toBe(1);
  expect(opsOf(app)).toEqual(['consume', 'consume']);
});

test('where timers belong to requests, a slot expires with its own request only', async () => {
  const world = createWorld({ waitUntil: () => {} });
  const app = world.spawn();
  const limiter = app.limiter(slots(5));
  await world.run(limiter.consume('k', { cost: 3 }));
  await world.advance(500);
  world.dropTimers();
  await world.run(limiter.consume('k'));
  await world.advance(3 * TTL_MS);
  expect([await world.usedInStore(slots(5)), app.store.heldSlots().get('api')]).toEqual([[1], 1]);
});

const KEYS = ['a', 'b', 'c'];
const PROCESSES = 3;
const SIZE = 6;
const LIMIT = ['1000/1d', slots(SIZE)];

const index = (count) => fc.noBias(fc.nat(count - 1));
const weighted = (weight, fields) => ({ weight, arbitrary: fc.record(fields) });
const step = fc.oneof(
  weighted(10, { op: fc.constantFrom('take', 'take', 'pair'), on: index(PROCESSES), key: index(3), cost: index(3) }),
  weighted(8, { op: fc.constantFrom('release', 'release', 'refund', 'settle'), back: index(8), cost: index(4) }),
  weighted(2, { op: fc.constant('fault'), on: index(PROCESSES), fault: fc.constantFrom(...FAULTS) }),
  weighted(2, { op: fc.constant('heal'), on: index(PROCESSES) }),
  weighted(8, { op: fc.constant('wait'), ms: fc.constantFrom(0, 1, 2, 3, 30, 120, 260, 999, TTL_MS + 500) }),
);

test('after any faults, the store holds exactly the slots that are held', async () => {
  const seen = { degraded: 0, held: 0, refused: 0 };
  const runs = fc.record({
    shards: fc.constantFrom(1, 3),
    maxInFlight: fc.constantFrom(1, 32),
    processes: fc.constantFrom(1, PROCESSES),
    steps: fc.array(step, { minLength: 30, maxLength: 100, size: 'max' }),
  });
  const property = fc.asyncProperty(runs, async ({ shards, maxInFlight, processes, steps }) => {
    const world = createWorld({ latencyMs: 2, maxInFlight, shardOf: ({ key }) => KEYS.indexOf(key) % shards });
    const apps = Array.from({ length: PROCESSES }, () => world.spawn({ processes }));
    const limiters = apps.map((app) => app.limiter(LIMIT));
    const calls = [];
    const inStore = async () => {
      const used = [];
      for (const key of KEYS) used.push((await world.usedInStore(LIMIT, key))[1]);
      return used;
    };

    for (const { op, on, key, cost, back, fault, ms } of steps) {
      const call = calls.at(-1 - back);
      if (op === 'take' || op === 'pair') {
        const keys = op === 'take' ? [KEYS[key]] : [KEYS[key], KEYS[(key + 1) % 3]];
        const limiter = limiters[on];
        void consumeAll(keys.map((each) => ({ limiter, key: each, cost }))).then((decision) => {
          if (decision.allowed) calls.push({ limiter, decision, keys, cost });
          seen.degraded += Number(decision.allowed && decision.degraded);
          seen.refused += Number(!decision.allowed);
        });
      } else if (op === 'fault') apps[on].fault = fault;
      else if (op === 'heal') apps[on].heal();
      else if (op === 'wait') await world.advance(ms);
      else if (call !== undefined) {
        void call.limiter[op](call.decision, cost);
        if (op !== 'settle') call.cost = 0;
      }
    }
    for (const app of apps) app.heal();
    // This is less than the ttl, so a slot that was left behind has not expired yet.
    await world.advance(800);
    const held = KEYS.map((key) => calls.reduce((sum, { keys, cost }) => sum + (keys.includes(key) ? cost : 0), 0));
    expect(await inStore()).toEqual(held);
    await world.advance(2 * TTL_MS);
    expect(await inStore()).toEqual(held);
    await world.run(Promise.all(calls.map(({ limiter, decision }) => limiter.release(decision))));
    expect(await inStore()).toEqual([0, 0, 0]);
    seen.held += held[0];
  });
  await fc.assert(property, { seed: 15, numRuns: 40 * Number(process.env.RUNS ?? 1) });
  for (const count of Object.values(seen)) expect(count).toBeGreaterThan(30);
}, 120_000);
