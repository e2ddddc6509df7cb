import fc from 'fast-check';
import { expect, test } from 'vitest';
import { consumeAll, createLimiter, memoryStore } from '../../src/index.js';
import { DAILY } from '../stores/algorithms.js';
import { DAY, MINUTE, START } from '../stores/stores.js';

const moves = fc.oneof(fc.constant(0), fc.integer({ min: -MINUTE, max: 10 * MINUTE }), fc.nat(DAY / 2));
const calls = fc.record({
  moveMs: moves,
  cost: fc.oneof(fc.nat(3), fc.nat(200)),
  together: fc.boolean(),
  settled: fc.option(fc.nat(5), { freq: 2 }),
});

/** Two limiters on a store of their own, which may be denied its fast paths. */
function limitersOn(clock, daily, hasFastPath) {
  const store = memoryStore({ clock });
  if (!hasFastPath) store.fastPath = () => undefined;
  return [640, 500].map((size) => createLimiter({ name: `of ${size}`, store, limit: daily(size) }));
}

async function outcomeOf(limiters, { cost, together, settled }) {
  const entries = limiters.map((limiter) => ({ limiter, key: 'k', cost }));
  const decision = await (together ? consumeAll(entries) : limiters[0].consume('k', { cost }));
  const wasSettled = settled !== null && (await limiters[0].settle(decision, settled));
  return { ...decision, limits: decision.limits, wasSettled };
}

test.each(Object.entries(DAILY))('%s: the fast paths decide as the general path does', async (_, daily) => {
  const property = fc.asyncProperty(fc.array(calls, { minLength: 60, maxLength: 100 }), async (steps) => {
    let now = START;
    const [fast, general] = [true, false].map((hasFastPath) => limitersOn(() => now, daily, hasFastPath));
    for (const call of steps) {
      now += call.moveMs;
      expect(await outcomeOf(fast, call)).toEqual(await outcomeOf(general, call));
    }
  });
  await fc.assert(property, { numRuns: 20 });
});
