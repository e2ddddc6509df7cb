// The default window beside the true count, which is what an exact log of the same admissions holds.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { slidingWindow } from '../../src/index.js';
import { algorithmOf } from '../../src/limits/algorithms.js';
import { seededRandom } from './executors.js';
import { HOUR, KINDS, MINUTE, START, useStores } from './stores.js';

const { scene } = useStores();

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const burst = fc.record({
  pausePercent: fc.oneof(between(0, 30), between(95, 100)),
  calls: between(1, 40),
  apartMs: fc.constantFrom(0, 1, 7, 50),
  costPermille: fc.constantFrom(0, 2, 5, 15, 40),
  settledPercent: fc.constantFrom(100, 100, 10, 0),
});

describe.each(KINDS)('%s', (kind) => {
  test('never admits past the limit, and refuses only within 1/64 of it', async () => {
    let refusals = 0;
    const bursts = fc.array(burst, { minLength: 8, maxLength: 14 });
    const property = fc.asyncProperty(fc.oneof(between(1, 300), between(300, 1e6)), bursts, async (limit, bursts) => {
      const { time, limiterOf } = scene(kind);
      const limiter = limiterOf(`${limit}/1m`);
      const hits = [];
      for (const { pausePercent, calls, apartMs, costPermille, settledPercent } of bursts) {
        time.now += (pausePercent * MINUTE) / 100;
        const cost = Math.max(1, Math.floor((limit * costPermille) / 1000));
        const open = [];
        for (let call = 0; call < calls; call++, time.now += apartMs) {
          const used = hits.reduce((sum, { at, units }) => sum + (time.now < at + MINUTE ? units : 0), 0);
          const decision = await limiter.consume('k', { cost });
          expect(limit - decision.remaining - (decision.allowed ? cost : 0) - used).toSatisfy(
            (overcount) => overcount >= 0 && overcount < Math.ceil(limit / 64),
          );
          if (decision.allowed) {
            expect(used + cost).toBeLessThanOrEqual(limit);
            open.push([decision, hits.push({ at: time.now, units: cost }) - 1]);
          } else {
            expect(used + cost).toBeGreaterThan(limit - Math.ceil(limit / 64));
            refusals++;
          }
        }
        for (const [decision, index] of settledPercent < 100 ? open : []) {
          hits[index].units = Math.floor((cost * settledPercent) / 100);
          await limiter.settle(decision, hits[index].units);
        }
      }
    });
    await fc.assert(property, { numRuns: 10 * Number(process.env.RUNS ?? 1) });
    expect(refusals).toBeGreaterThan(20);
  });

  // Only memory is quick enough for the whole day. The second hour is the first that could go wrong.
  test('refuses no call of an hourly job that uses 80% of its limit', async () => {
    const { time, limiterOf } = scene(kind);
    const limiter = limiterOf('1000/1h');
    let refused = 0;
    for (let hour = 0; hour < (kind === 'memory' ? 24 : 2); hour++) {
      for (let call = 0; call < 800; call++) {
        time.now = START + hour * HOUR + call * 50;
        if (!(await limiter.consume('job')).allowed) refused++;
      }
    }
    expect(refused).toBe(0);
  });

  test('a refund finds a charge that a larger limit has since merged', async () => {
    const { time, limiterOf } = scene(kind);
    const [small, large] = [limiterOf('10/1h'), limiterOf('1000/1h')];
    const first = await small.consume('k');
    time.now += 20;
    await large.consume('k');
    await small.refund(first);
    expect(await small.peek('k')).toMatchObject({ remaining: 9 });
  });
});

// The tests of equality between the stores hold the Lua to the same entries.
describe('one row', () => {
  const MAX_ENTRIES = 4 * 64 + 2;

  function row(limit) {
    const algorithm = algorithmOf(slidingWindow({ limit, window: '1m' }));
    let list;
    let counted = 0;
    const rows = {
      cells: Float64Array.from({ length: algorithm.width }, (_, cell) => (cell === 0 ? -Infinity : 0)),
      listOf: () => list,
      setList(_, next) {
        counted += (next?.length ?? 0) - (list?.length ?? 0);
        list = next;
      },
      listResized(from, to) {
        counted += to - from;
      },
    };
    const expectBounded = () => {
      expect(algorithm.save(rows, 0).length / 2).toBeLessThanOrEqual(MAX_ENTRIES);
      expect(counted).toBe(list?.length ?? 0);
    };
    return { algorithm, rows, expectBounded };
  }

  test('keeps few entries when large estimates are settled low', () => {
    const { algorithm, rows, expectBounded } = row(1e6);
    const [random, open] = [seededRandom(1), []];
    for (let now = START; now < START + 50_000; now += 10) {
      open.push(now + algorithm.charge(rows, 0, now, 20_000));
      if (open.length > 30) algorithm.refund(rows, 0, now, 19_990, open.splice(random(30), 1)[0]);
      expectBounded();
    }
    expect(algorithm.used(rows, 0, START + 50_000)).toBe(5000 * 10 + 30 * 19_990);
  });

  test.each([10, 1000, 1e6])(
    'of %i keeps few entries under late charges and debt, and every refund finds its units',
    (limit) => {
      const { algorithm, rows, expectBounded } = row(limit);
      const [random, charges] = [seededRandom(limit), []];
      for (let now = START; now < START + 20_000; now += 5) {
        const units = 1 + random(Math.ceil(limit / 100));
        const clearAt =
          random(2) === 0
            ? now + algorithm.charge(rows, 0, now, units)
            : algorithm.backfill(rows, 0, now, units, now + MINUTE - random(30_000));
        charges.push({ units, clearAt });
        expectBounded();
      }
      const now = START + 20_000;
      while (charges.length > 0) {
        const [{ units, clearAt }] = charges.splice(random(charges.length), 1);
        const before = algorithm.used(rows, 0, now);
        algorithm.refund(rows, 0, now, units, clearAt);
        expect(algorithm.used(rows, 0, now)).toBe(before - units);
      }
      expectBounded();
    },
  );

  test('lets a backlog merge late charges only as it would merge hits', () => {
    const { algorithm } = row(640);
    const clearAt = 938 * 1000 + MINUTE;
    expect(algorithm.canMerge(clearAt, clearAt, 500)).toBe(true);
    expect(algorithm.canMerge(clearAt, clearAt + 937, 10)).toBe(true);
    expect(algorithm.canMerge(clearAt, clearAt + 937, 11)).toBe(false);
    expect(algorithm.canMerge(clearAt, clearAt + 938, 2)).toBe(false);
  });
});
