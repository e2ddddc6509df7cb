import fc from 'fast-check';
import { expect, test } from 'vitest';
import { consumeAll, tokenBucket } from '../../src/index.js';
import { DAILY } from '../stores/algorithms.js';
import { createWorld, FAULTS } from './world.js';

const SIZE = 400;
const KEYS = ['a', 'b', 'c'];
const PROCESSES = 3;

// Nothing expires or refills in the minutes that a run lasts, so the count must equal what was admitted.
const LIMITS = {
  ...Object.fromEntries(Object.entries(DAILY).map(([name, daily]) => [name, daily(SIZE)])),
  tokenBucket: tokenBucket({ capacity: SIZE, refill: '1/300d' }),
};

const index = (count) => fc.noBias(fc.nat(count - 1));
const step = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({
      op: fc.constantFrom('consume', 'consume', 'pair'),
      on: index(PROCESSES),
      key: index(3),
      cost: index(30),
    }),
  },
  {
    weight: 5,
    arbitrary: fc.record({ op: fc.constant('settle'), back: index(12), cost: fc.oneof(fc.constant(0), index(60)) }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ op: fc.constant('fault'), on: index(PROCESSES), fault: fc.constantFrom(...FAULTS) }),
  },
  { weight: 2, arbitrary: fc.record({ op: fc.constant('heal'), on: index(PROCESSES) }) },
  { weight: 8, arbitrary: fc.record({ op: fc.constant('wait'), ms: fc.constantFrom(0, 1, 2, 3, 30, 120, 260, 700) }) },
);

const run = (limits) =>
  fc.record({
    limit: limits,
    shards: fc.constantFrom(1, 3),
    maxInFlight: fc.constantFrom(1, 32),
    // As on Cloudflare Workers, where each request sends its own batches.
    waitUntil: fc.constantFrom(undefined, () => {}),
    processes: fc.constantFrom(1, PROCESSES),
    onStoreError: fc.constantFrom('fallback', 'fallback', 'deny'),
    steps: fc.array(step, { minLength: 40, maxLength: 150, size: 'max' }),
  });

/** Plays the steps, heals everything, and gives what was admitted beside what the store holds. */
async function play({ limit, shards, maxInFlight, waitUntil, processes, onStoreError, steps }, tally) {
  const world = createWorld({ latencyMs: 2, maxInFlight, waitUntil, shardOf: ({ key }) => KEYS.indexOf(key) % shards });
  const apps = Array.from({ length: PROCESSES }, () => world.spawn({ processes }));
  const limiters = apps.map((app) => app.limiter(limit, { onStoreError }));
  const ledger = KEYS.map(() => 0);
  const charges = [];

  function note(deciding, limiter, keys, cost) {
    void deciding.then((decision) => {
      if (!decision.allowed) return;
      tally.degraded += Number(decision.degraded);
      for (const key of keys) ledger[key] += cost;
      charges.push({ limiter, decision, keys, cost });
    });
  }

  for (const { op, on, key, cost, back, fault, ms } of steps) {
    const limiter = limiters[on];
    if (op === 'wait') await world.advance(ms);
    if (op === 'fault') apps[on].fault = fault;
    if (op === 'heal') apps[on].heal();
    if (op === 'consume') note(limiter.consume(KEYS[key], { cost }), limiter, [key], cost);
    if (op === 'pair') {
      const keys = [key, (key + 1) % KEYS.length];
      note(consumeAll(keys.map((each) => ({ limiter, key: KEYS[each], cost }))), limiter, keys, cost);
    }
    const [charge] = op === 'settle' ? charges.splice(Math.max(0, charges.length - 1 - back), 1) : [];
    if (charge === undefined) continue;
    void charge.limiter.settle(charge.decision, cost).then((settled) => {
      if (settled) for (const each of charge.keys) ledger[each] += cost - charge.cost;
    });
  }
  for (const app of apps) app.heal();
  await world.advance(2000);
  const inStore = [];
  for (const key of KEYS) inStore.push(await world.usedInStore(limit, key));
  return {
    admitted: ledger.map((units) => limit.map(() => units)),
    inStore,
    up: apps.every(({ store }) => store.status().up),
  };
}

async function check(limits, numRuns) {
  const tally = { degraded: 0 };
  const property = fc.asyncProperty(run(limits), async (drawn) => {
    const { admitted, inStore, up } = await play(drawn, tally);
    expect(inStore).toEqual(admitted);
    expect(up).toBe(true);
  });
  await fc.assert(property, { numRuns: numRuns * Number(process.env.RUNS ?? 1) });
  expect(tally.degraded).toBeGreaterThan(numRuns);
}

test.each(Object.keys(LIMITS))('%s: once the store answers again, its count equals what was admitted', (name) =>
  check(fc.constant([LIMITS[name]]), 20),
);

test('the same holds for several limits at once', () =>
  check(fc.subarray(Object.values(LIMITS), { minLength: 2, maxLength: 3 }), 30));
