// Memory, rows and Lua are given the same plain calls, backfills among them, and must give the same results.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { slidingWindow, slidingWindowLog } from '../../../src/index.js';
import { admits, clearTimes } from '../../../src/stores/call.js';
import { MAX_LIMITS_IN_A_LOOP } from '../../../src/stores/redis/script.js';
import { inMemory, inRows, seededRandom, setOf } from '../../stores/executors.js';
import { START } from '../../stores/stores.js';
import { ALGORITHMS, build, play, timelines } from '../../stores/timelines.js';
import { scriptRunner } from '../script-runner.js';
import { algorithms, sharedServer } from '../subject.js';

const server = sharedServer();
const runner = scriptRunner(server);
const RUNS = Number(process.env.RUNS ?? 1);

/** Results without `nextUnitMs`, which memory does not give. */
const comparable = (results) =>
  results.map(({ limits, ...rest }) => ({ ...rest, limits: limits.map(({ nextUnitMs: _, ...fields }) => fields) }));

/** Runs calls on all three, expects the same results, and returns them. */
function everywhere(prefix = undefined) {
  const executors = [inMemory(), inRows(), runner.inRedis(prefix)];
  return async (calls, time) => {
    const [memory, rows, redis] = await Promise.all(executors.map((execute) => execute(calls, time)));
    expect(rows.map(comparable)).toEqual(memory.map(comparable));
    expect(redis.map(comparable)).toEqual(memory.map(comparable));
    for (const [index, { claims }] of calls.entries()) {
      for (const [claim, { limits }] of redis[index].entries()) {
        for (const [limit, { nextUnitMs }] of limits.entries()) {
          const isOwed = /^sliding-window(-log)?$/.test(claims[claim].limitSet.limits[limit].algorithm);
          if (isOwed || nextUnitMs !== undefined) expect(nextUnitMs).toBe(rows[index][claim].limits[limit].nextUnitMs);
        }
      }
    }
    return redis;
  };
}

/** A driver for `play`, which makes one plain call at a time. */
function driverOf(execute, time) {
  const plain = ({ rule, limits, key, cost }) => ({
    limitSet: { ...setOf(), ...rule, limits: limits.map(build) },
    key,
    cost,
  });
  let queue = Promise.resolve();
  const apply = async (call) => {
    queue = queue.then(() => execute([call], time.now));
    return (await queue)[0];
  };
  async function decide(call) {
    const results = await apply(call);
    const parts = results.map((result, index) => ({ result, claim: call.claims[index], open: result.charged }));
    return { ...results[0].limits[0], allowed: admits(call.claims, results), parts };
  }
  return {
    decide: (claims, charging) => decide({ op: charging ? 'consume' : 'peek', claims: claims.map(plain) }),
    backfill: (claim, clearAt) => decide({ op: 'backfill', claims: [plain(claim)], clearAt }),
    adjust(part, cost) {
      if (!part.open) return undefined;
      part.open = false;
      return apply({ op: 'adjust', claims: [part.claim], cost, clearAt: clearTimes(part.result) });
    },
    reset: (claim) => apply({ op: 'reset', claims: [plain(claim)] }),
    block: (claim, durationMs) => apply({ op: 'block', claims: [plain(claim)], durationMs }),
  };
}

test.each([
  ...ALGORITHMS.map((kind) => [kind, { kinds: [kind] }]),
  ['several limits, with lockouts', { most: 2, guarded: true }],
])('random timelines with backfills: %s', (_, options) => {
  const property = fc.asyncProperty(timelines({ ...options, backfills: true }), (timeline) => {
    const time = {};
    return play(timeline, time, { all: driverOf(everywhere(), time) }, { adjustsPastResets: true });
  });
  return fc.assert(property, { numRuns: 25 * RUNS });
});

const HISTORIES = [
  ['a log', slidingWindowLog({ limit: 900, window: '2s' })],
  ['a log with a short window', slidingWindowLog({ limit: 2000, window: '256ms' })],
  ['a window', slidingWindow({ limit: 900, window: '2s' })],
  ['a small window', slidingWindow({ limit: 40, window: '2s' })],
];

// Timelines are too short to make a history of hundreds of entries, and the Lua treats a long log differently.
test.each(HISTORIES)('%s with many entries, changed all through', async (_, limit) => {
  const sets = [setOf(limit), setOf({ ...limit, holdMs: limit.windowMs >> 6, family: 'held' })];
  for (let seed = 1; seed <= 2 * RUNS; seed++) {
    const [random, execute] = [seededRandom(seed), everywhere()];
    const claimOf = (cost) => ({ limitSet: sets[Number(random(40) === 0)], key: 'k', cost });
    const charges = [];
    let now = START;
    for (let turn = 0; turn < 900; turn++) {
      now += random(300) === 0 ? random(limit.windowMs) : 1 + random(limit.windowMs >> 7);
      // Now and then the latest charges are all given back, which uncovers older entries.
      const undone = random(150) === 0 ? charges.splice(-200).reverse() : [];
      const calls = undone.map((charge) => ({ ...charge, cost: 0 }));
      for (let count = 1 + random(3); count > 0; count--) {
        const kind = random(10);
        if (kind < 5) calls.push({ op: 'consume', claims: [claimOf(1 + random(4))] });
        else if (kind < 6) calls.push({ op: 'peek', claims: [claimOf(random(limit.size))] });
        else if (kind < 8)
          calls.push({ op: 'backfill', claims: [claimOf(1 + random(3))], clearAt: now + random(limit.windowMs) });
        else calls.push(...charges.splice(-1 - random(250), 1).map((charge) => ({ ...charge, cost: random(3) })));
      }
      for (const [index, [result]] of (await execute(calls, now)).entries()) {
        if (result?.charged) charges.push({ op: 'adjust', claims: calls[index].claims, clearAt: clearTimes(result) });
      }
    }
  }
});

test.each([slidingWindow, slidingWindowLog])('holdMs dates a charge later, and only that: %o', async (builder) => {
  const limit = builder({ limit: 10, window: '64s' });
  const limitSet = setOf({ ...limit, holdMs: 1000, family: 'held' });
  const execute = everywhere();
  const ask = async (op, cost, time) =>
    (await execute([{ op, claims: [{ limitSet, key: 'k', cost }] }], time))[0][0].limits[0];
  expect(await ask('consume', 4, START)).toMatchObject({ remaining: 6, resetAfterMs: 65_000 });
  expect(await ask('consume', 6, START + 5000)).toMatchObject({ remaining: 0, resetAfterMs: 65_000 });
  expect(await ask('consume', 1, START + 64_999)).toMatchObject({ remaining: 0, retryAfterMs: 1 });
  expect(await ask('peek', 1, START + 65_000)).toMatchObject({ remaining: 4, resetAfterMs: 5000 });
  await execute(
    [{ op: 'adjust', claims: [{ limitSet, key: 'k', cost: 6 }], cost: 1, clearAt: [START + 70_000] }],
    START + 65_000,
  );
  expect(await ask('peek', 1, START + 65_000)).toMatchObject({ remaining: 9 });
});

test.each(Object.values(algorithms(5)))('the largest loop of $algorithm limits runs', async (limit) => {
  const claims = Array.from({ length: MAX_LIMITS_IN_A_LOOP }, (_, key) => ({
    limitSet: setOf(limit),
    key: `${key}`,
    cost: 2,
  }));
  const results = await everywhere()(Array(3).fill({ op: 'consume', claims }), START);
  expect(results.map(([{ charged }]) => charged)).toEqual([true, true, false]);
});
