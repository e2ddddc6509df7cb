import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/node.js';
import {
  calendarQuota,
  consumeAll,
  createLimiter,
  fixedWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../src/index.js';
import { DAILY } from '../stores/algorithms.js';
import { SECOND, START } from '../stores/stores.js';
import { createWorld, FAULTS } from './world.js';

const LEASED = { lease: true };
const SIZE = 6400;
const WINDOW_MS = 1280;
const window = `${WINDOW_MS}ms`;

/** The most units in any span shorter than `maxSpanMs`, as a share of what is allowed in it. `hits` are `[time, units]`. */
function mostInAnySpan(hits, allowedIn, maxSpanMs) {
  const byTime = new Map();
  for (const [time, units] of hits) byTime.set(time, (byTime.get(time) ?? 0) + units);
  const entries = [...byTime];
  let most = 0;
  for (const [first, [from]] of entries.entries()) {
    let units = 0;
    for (let last = first; last < entries.length && entries[last][0] - from < maxSpanMs; last++) {
      units += entries[last][1];
      most = Math.max(most, units / allowedIn(entries[last][0] - from));
    }
  }
  return most;
}

function mostInAnyPeriod(hits, periodOf) {
  const byPeriod = new Map();
  for (const [time, units] of hits) byPeriod.set(periodOf(time), (byPeriod.get(periodOf(time)) ?? 0) + units);
  return Math.max(...byPeriod.values()) / SIZE;
}

const inWindows = (hits) => mostInAnySpan(hits, () => SIZE, WINDOW_MS);
const onTheClock = (hits) => mostInAnyPeriod(hits, (time) => Math.floor(time / WINDOW_MS));

/** Each algorithm, and how much of what it promises a list of hits has used. */
const PROMISES = {
  slidingWindow: [`${SIZE}/${window}`, inWindows],
  slidingWindowLog: [slidingWindowLog({ limit: SIZE, window }), inWindows],
  slidingWindowCounter: [slidingWindowCounter({ limit: SIZE, window }), onTheClock],
  fixedWindow: [fixedWindow({ limit: SIZE, window }), onTheClock],
  tokenBucket: [
    tokenBucket({ capacity: SIZE, refill: `${SIZE}/${window}` }),
    (hits) => mostInAnySpan(hits, (spanMs) => SIZE + (spanMs * SIZE) / WINDOW_MS, Infinity),
  ],
  // The world starts at midnight, and the skew puts that in the middle of a run.
  calendarQuota: [calendarQuota({ limit: SIZE, per: 'day' }), (hits) => mostInAnyPeriod(hits, (time) => time >= START)],
};

const below = (count) => fc.noBias(fc.nat(count - 1));
const step = fc.oneof(
  {
    weight: 10,
    arbitrary: fc.record({ op: fc.constant('calls'), on: below(3), calls: below(12), cost: fc.constantFrom(1, 5, 20) }),
  },
  { weight: 2, arbitrary: fc.record({ op: fc.constant('flood'), on: below(3) }) },
  {
    weight: 8,
    arbitrary: fc.record({ op: fc.constant('wait'), ms: fc.constantFrom(1, 2, 5, 15, 18, 300, WINDOW_MS - 30) }),
  },
  { weight: 1, arbitrary: fc.record({ op: fc.constantFrom('crash', 'heal', 'heal', ...FAULTS), on: below(3) }) },
);

/** The worst case: a lease taken just before a window ends is spent late, between two floods of the store. */
const ambush = fc.tuple(below(3), below(15), below(18)).map(([on, earlyMs, laterMs]) => [
  { op: 'align', ms: -earlyMs },
  { op: 'calls', on, calls: 4, cost: 5, ms: 1 + laterMs },
  { op: 'flood', on: (on + 1) % 3, ms: WINDOW_MS - 1 - laterMs },
  { op: 'flood', on: (on + 1) % 3 },
]);
const ambushes = fc
  .tuple(ambush, fc.array(step, { minLength: 40, maxLength: 80, size: 'max' }), ambush)
  .map((parts) => parts.flat());

describe.each(Object.entries(PROMISES))('%s', (_, [limit, shareUsed]) => {
  test('never admits over the limit, with several processes, crashes and outages', async () => {
    const seen = { leased: 0, mostUsed: 0 };
    const property = fc.asyncProperty(ambushes, async (steps) => {
      // With no latency, a call is admitted at the time when it is made.
      const { spawn, advance, timers } = createWorld({ latencyMs: 0, skewMs: -WINDOW_MS });
      const start = () => {
        const app = spawn();
        return { app, limiter: app.limiter(limit, { lease: true, onStoreError: 'deny' }) };
      };
      const running = [start(), start(), start()];
      const hits = [];
      const consume = async ({ app, limiter }, cost) => {
        const [at, batches] = [START - WINDOW_MS + timers.now(), app.batches.length];
        const decision = await limiter.consume('k', { cost });
        if (decision.allowed) hits.push([at, cost]);
        if (decision.allowed && app.batches.length === batches) seen.leased++;
      };
      for (const { op, on, calls, cost, ms = 0 } of steps) {
        if (op === 'calls') for (let call = 0; call < calls; call++) void consume(running[on], cost);
        // All that the store has left, and then all that each process holds.
        if (op === 'flood') for (let size = 4096; size >= 1; size /= 2) void consume(running[on], size);
        if (op === 'flood') for (const each of running) for (let call = 0; call < 12; call++) void consume(each, 10);
        if (op === 'heal') running[on].app.heal();
        if (op === 'crash' || FAULTS.includes(op))
          running[on].app.fault = op === 'crash' || op === 'stall' ? 'lose-request' : op;
        if (op === 'crash') running[on] = start();
        await advance(op === 'align' ? WINDOW_MS - (timers.now() % WINDOW_MS) + ms : ms);
      }
      hits.sort(([one], [other]) => one - other);
      seen.mostUsed = Math.max(seen.mostUsed, shareUsed(hits));
      expect(shareUsed(hits)).toBeLessThanOrEqual(1);
    });
    await fc.assert(property, { numRuns: 12 * Number(process.env.RUNS ?? 1) });
    expect(seen.leased).toBeGreaterThan(20);
    expect(seen.mostUsed).toBeGreaterThan(0.99);
  });

  test('a client steady at 90% on three processes is never refused, and seldom waits for the store', async () => {
    const { spawn, advance } = createWorld({ skewMs: -WINDOW_MS });
    const apps = [spawn(), spawn(), spawn()];
    const limiters = apps.map((app) => app.limiter(limit, LEASED));
    const calls = [];
    const forMs = (limit.algorithm === 'calendar-quota' ? 2 : 3) * WINDOW_MS;
    for (let ms = 0; ms < forMs; ms++, await advance(1)) {
      while (calls.length < ((ms + 1) * SIZE * 0.9) / WINDOW_MS) calls.push(limiters[calls.length % 3].consume('k'));
    }
    await advance(5);
    expect((await Promise.all(calls)).filter(({ allowed }) => !allowed)).toEqual([]);
    expect(apps.flatMap(({ batches }) => batches.flatMap((batch) => batch.calls)).length).toBeLessThan(
      calls.length / 3,
    );
  });
});

const LASTING = { ...DAILY, tokenBucket: (capacity) => tokenBucket({ capacity, refill: '1/300d' }) };

test.each(Object.entries(LASTING))(
  "%s: once leases have ended, the store's count equals what was admitted",
  async (_, daily) => {
    const change = fc.record({ op: fc.constant('settle'), back: below(40), cost: below(30) });
    const property = fc.asyncProperty(
      fc.array(fc.oneof(step, change), { minLength: 60, size: 'max', maxLength: 120 }),
      async (steps) => {
        const { spawn, advance, usedInStore } = createWorld();
        const apps = [spawn(), spawn(), spawn()];
        const limiters = apps.map((app) => app.limiter(daily(100_000), LEASED));
        const charges = [];
        let admitted = 0;
        for (const { op, on, calls, cost, back, ms = 0 } of steps) {
          for (let call = 0; op === 'calls' && call < calls; call++) {
            admitted += cost;
            void limiters[on].consume('k', { cost }).then((decision) => charges.push({ on, decision, cost }));
          }
          const [charge] = op === 'settle' ? charges.splice(Math.max(0, charges.length - 1 - back), 1) : [];
          if (charge) admitted += cost - charge.cost;
          if (charge) void limiters[charge.on].settle(charge.decision, cost);
          if (op === 'heal') apps[on].heal();
          if (FAULTS.includes(op)) apps[on].fault = op;
          await advance(ms);
        }
        for (const app of apps) app.heal();
        await advance(3 * SECOND);
        expect(await usedInStore(daily(100_000))).toEqual([admitted]);
      },
    );
    await fc.assert(property, { numRuns: 8 * Number(process.env.RUNS ?? 1) });
  },
);

async function holding(limit = '100000/1h') {
  const world = createWorld();
  const app = world.spawn();
  const limiter = app.limiter(limit, LEASED);
  await world.admitted(limiter, 10);
  return { ...world, app, limiter };
}

test('a busy key is admitted with no round trip, and `remaining` goes down by one each time', async () => {
  const { limiter, timed, usedInStore } = await holding();
  expect(await timed(limiter.consume('k'))).toMatchObject({ tookMs: 0, value: { remaining: 99_989 } });
  expect((await usedInStore('100000/1h'))[0]).toBeGreaterThan(11);
});

test('a quiet key, and one near its limit, is asked about each time', async () => {
  const { spawn, advance, run, admitted } = createWorld();
  const app = spawn();
  const limiter = app.limiter('1000/1h', LEASED);
  for (let call = 0; call < 20; call++) await run(limiter.consume('quiet')).then(() => advance(400));
  await run(limiter.consume('nearly spent', { cost: 950 }));
  expect(await admitted(limiter, 60, 'nearly spent')).toBe(50);
  expect(app.batches.flatMap(({ calls }) => calls).filter(({ claims }) => claims[0].cost > 1)).toHaveLength(1);
});

test('a lease is at most a sixteenth of what is left', async () => {
  const { spawn, admitted } = createWorld();
  const app = spawn();
  expect(await admitted(app.limiter('2000/1h', LEASED), 2100)).toBe(2000);
  const costs = app.batches.flatMap(({ calls }) => calls.map(({ claims }) => claims[0].cost));
  expect(Math.max(...costs)).toBeGreaterThan(100);
  expect(Math.max(...costs)).toBeLessThanOrEqual(2000 / 16);
});

test('close gives back what is held', async () => {
  const { app, run, usedInStore } = await holding();
  await run(app.store.close());
  expect(await usedInStore('100000/1h')).toEqual([10]);
});

test('no lease is taken after close', async () => {
  const { app, limiter, run, admitted, usedInStore } = await holding();
  await run(app.store.close());
  await admitted(limiter, 20);
  expect(await usedInStore('100000/1h')).toEqual([30]);
});

test('a process that has nothing else to do gives back what it holds, and then ends', async () => {
  const { untilExit, usedInStore } = await holding();
  expect(await untilExit()).toBeLessThan(1.5 * SECOND);
  expect(await usedInStore('100000/1h')).toEqual([10]);
});

test('a process that holds no lease ends at once', async () => {
  const { spawn, run, untilExit } = createWorld();
  await run(spawn().limiter('100000/1h', LEASED).consume('k'));
  expect(await untilExit()).toBeLessThan(50);
});

test("this process's block is seen at once, and another's within a second", async () => {
  const { limiter, spawn, run, advance, admitted } = await holding();
  await run(limiter.block('k', '1h'));
  expect(await run(limiter.consume('k'))).toMatchObject({ reason: 'blocked' });
  await run(limiter.reset('k'));
  await admitted(limiter, 10);
  await run(spawn().limiter('100000/1h').block('k', '1h'));
  expect(await run(limiter.consume('k'))).toMatchObject({ allowed: true });
  await advance(SECOND);
  expect(await run(limiter.consume('k'))).toMatchObject({ reason: 'blocked' });
});

test('beside an exact limit, a refusal gives the leased unit back', async () => {
  const { app, limiter, run, usedInStore } = await holding();
  const user = app.limiter('3/1h', { name: 'user' });
  const allowed = [];
  for (let call = 0; call < 5; call++) {
    allowed.push(
      (
        await run(
          consumeAll([
            { limiter, key: 'k' },
            { limiter: user, key: 'ann' },
          ]),
        )
      ).allowed,
    );
  }
  expect(allowed).toEqual([true, true, true, false, false]);
  await run(app.store.close());
  expect(await usedInStore('100000/1h')).toEqual([13]);
});

test('the option is checked, and changes nothing on the memory store', () => {
  expect(() => createLimiter({ limit: '5/1m', lease: 'yes' })).toThrow('lease cannot be "yes"');
  expect(() => rateLimit({ limit: '5/1m', lease: true, lockout: '1m' })).toThrow('`lockout` or `count`');
  expect(() => rateLimit({ limit: '5/1m', lease: true, count: 'failures' })).toThrow('`lockout` or `count`');
  expect(createLimiter({ limit: '5/1m', lease: true }).consumeSync('k').remaining).toBe(4);
});
