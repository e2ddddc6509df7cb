import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Model } from './model.js';
import { KINDS, SHARED_KINDS, useStores } from './stores.js';
import { ALGORITHMS, build, driverOf, play, timelines } from './timelines.js';

const { open, scene, newPrefix } = useStores();

/** RUNS=20 looks twenty times as far. */
const runs = (usual) => ({ numRuns: usual * Number(process.env.RUNS ?? 1) });

/** Runs alternate between the shared stores: those of one family run the same code, so all on every run would only be slower. */
const clients = fc.constantFrom(...SHARED_KINDS);

function againstModel(options, numRuns) {
  const property = fc.asyncProperty(timelines(options), clients, (timeline, client) => {
    const time = {};
    const [memory, shared] = ['memory', client].map((kind) => driverOf(open(kind, () => time.now)));
    return play(timeline, time, { model: new Model(time), memory, shared });
  });
  return fc.assert(property, runs(numRuns));
}

describe('both stores give every field that the model gives', () => {
  test.each(ALGORITHMS)('%s', (kind) => againstModel({ kinds: [kind] }, kind === 'calendar' ? 15 : 60));

  const quick = ALGORITHMS.filter((kind) => kind !== 'calendar');
  test('several limits and limiters at once', () => againstModel({ most: 3 }, 30));
  test('lockouts, shadows and provisional charges', () => againstModel({ kinds: quick, most: 2, guarded: true }, 100));

  // Calls that overlap may be decided in any order, and a store that remembers a refusal uses that freedom.
  // One that has just started keeps to the order of the calls, so each turn is given to a new one.
  test.each([
    ['one limit', { kinds: quick }],
    ['several limits, with lockouts', { kinds: quick, most: 2, guarded: true }],
  ])('calls made in one turn: %s', (_, options) => {
    const property = fc.asyncProperty(timelines({ ...options, callsATurn: 3 }), clients, (timeline, client) => {
      const time = {};
      const prefix = newPrefix();
      let current = open(client, () => time.now, prefix);
      const beforeTurn = () => {
        current = open(client, () => time.now, prefix);
      };
      const newest = new Proxy({}, { get: (_, name) => current[name]?.bind?.(current) });
      return play(timeline, time, { model: new Model(time), shared: driverOf(newest) }, { beforeTurn });
    });
    return fc.assert(property, runs(50));
  });
});

test('the stores agree where the model is silent: refunds past a reset, extreme resizing, lockouts as time steps back', () => {
  const size = fc.oneof(fc.integer({ min: 1, max: 130 }), fc.constantFrom(1e9, 1e12 - 1, 1e12));
  const timeline = timelines({ most: 2, guarded: true, steppingBack: true });
  const property = fc.asyncProperty(timeline, size, size, clients, (drawn, one, other, client) => {
    const [first, ...rest] = drawn.rules;
    // A refill in proportion keeps waits below the 30,000 years at which they are cut off.
    const change = { sizes: [one, other], refill: Math.ceil(Math.max(one, other) / 7) };
    const resized = { ...first, limits: first.limits.map((limit) => ({ ...limit, ...change })) };
    const time = {};
    const [memory, shared] = ['memory', client].map((kind) => driverOf(open(kind, () => time.now)));
    return play({ ...drawn, rules: [resized, ...rest] }, time, { memory, shared }, { adjustsPastResets: true });
  });
  return fc.assert(property, runs(100));
});

test.each(KINDS)('%s: a refused call fails 1 ms before retryAfterMs, and passes on it', async (kind) => {
  const step = fc.record({ cost: fc.integer({ min: 1, max: 100 }), moveMs: fc.integer({ min: -50, max: 200 }) });
  const steps = fc.array(step, { minLength: 10, maxLength: 15 });
  let refusals = 0;
  const property = fc.asyncProperty(timelines({ most: 2 }), steps, async ({ startsAt, rules }, steps) => {
    const limits = rules[0].limits.map((limit) => ({ ...limit, size: Math.max(1, limit.sizes[0]) }));
    const { time, limiterOf } = scene(kind, startsAt);
    const limiter = limiterOf(limits.map(build));
    for (const step of steps) {
      time.now += step.moveMs;
      const cost = Math.ceil((Math.min(...limits.map(({ size }) => size)) * step.cost) / 100);
      const decision = await limiter.consume('k', { cost });
      // Some admissions turn into a debt, which the advice must cover too.
      if (decision.allowed && step.cost % 5 === 0) await limiter.settle(decision, cost * 3);
      if (decision.allowed) continue;
      refusals++;
      time.now += decision.retryAfterMs - 1;
      expect(await limiter.consume('k', { cost })).toMatchObject({ allowed: false, retryAfterMs: 1 });
      time.now += 1;
      expect(await limiter.consume('k', { cost })).toMatchObject({ allowed: true, retryAfterMs: 0 });
    }
  });
  await fc.assert(property, runs(50));
  expect(refusals).toBeGreaterThan(100);
});
