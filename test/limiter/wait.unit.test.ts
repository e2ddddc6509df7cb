import { getEventListeners } from 'node:events';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { createLimiter, memoryStore, tokenBucket } from '../../src/index.js';
import { DAY, HOUR, MINUTE, SECOND, START } from '../stores/stores.js';
import { ALGORITHMS, build } from '../stores/timelines.js';

beforeEach(() => vi.useFakeTimers({ now: START }));
afterEach(() => vi.useRealTimers());

const elapse = (durationMs) => vi.advanceTimersByTimeAsync(durationMs);

/** A limiter whose calls to `wait` are logged as they end: `'label outcome at time'`. */
function setUp(limit, options = {}) {
  const limiter = createLimiter({ limit, ...options });
  const log = [];
  function wait(label, options = {}, key = 'k') {
    const note = (outcome) => log.push(`${label} ${outcome} at ${Date.now() - START}`);
    const waiting = limiter.wait(key, options);
    waiting.then(
      ({ allowed }) => note(allowed ? 'passes' : 'refused'),
      () => note('rejected'),
    );
    return waiting;
  }
  return { limiter, log, wait };
}

/** A memory store whose answers take `latencyMs` to come back, as those of Redis do. */
function distantStore(latencyMs) {
  const store = memoryStore();
  const later = (answer) => new Promise((resolve) => setTimeout(resolve, latencyMs, answer));
  return { decide: vi.fn((...call) => later(store.decide(...call))), adjust: async (...call) => store.adjust(...call) };
}

describe('order', () => {
  test('waiters pass in arrival order, as soon as they can, and a cheap one does not overtake', async () => {
    const { log, wait } = setUp(tokenBucket({ capacity: 5, refill: '1/s' }));
    for (const [label, cost] of Object.entries({ a: 4, b: 3, c: 1, d: 0 })) wait(label, { cost });
    wait('other key', {}, 'other');
    await elapse(1500);
    wait('e');
    await elapse(MINUTE);
    expect(log).toEqual([
      'a passes at 0',
      'other key passes at 0',
      'b passes at 2000',
      'c passes at 3000',
      'd passes at 3000',
      'e passes at 4000',
    ]);
    expect(vi.getTimerCount()).toBe(0);
  });

  test('a call that no wait can help is refused at once, and an unlimited one passes', async () => {
    const { wait } = setUp('2/1m');
    for (const label of 'abc') wait(label);
    expect(await wait('d', { cost: 3 })).toMatchObject({ reason: 'cost-exceeds-limit', retryAfterMs: Infinity });
    expect(await setUp('0/1m').wait('e', { cost: 0 })).toMatchObject({ reason: 'cost-exceeds-limit' });
    expect(await setUp('unlimited').wait('f')).toMatchObject({ allowed: true });
  });

  test('a waiter sits out a block, and a wait longer than a timer can be', async () => {
    const { limiter, log, wait } = setUp('1/1s');
    await limiter.block('k', '60d');
    wait('a');
    expect(await wait('b', { maxWait: '1d' })).toMatchObject({ reason: 'blocked', retryAfterMs: 60 * DAY });
    await elapse(61 * DAY);
    expect(log).toEqual(['b refused at 0', `a passes at ${60 * DAY}`]);
  });

  test.each([
    ['refund', (limiter, decision) => limiter.refund(decision)],
    ['settle', (limiter, decision) => limiter.settle(decision, 1)],
    ['reset', (limiter) => limiter.reset('k')],
  ])('%s wakes the line', async (_, giveBack) => {
    const { limiter, log, wait } = setUp('2/1h');
    const decision = await limiter.wait('k', { cost: 2 });
    wait('a');
    await elapse(SECOND);
    await giveBack(limiter, decision);
    await elapse(0);
    expect(log).toEqual(['a passes at 1000']);
  });

  test('a refund that crosses a refusal on its way back is not slept through', async () => {
    const { limiter, log, wait } = setUp('1/1h', { name: 'api', store: distantStore(10) });
    const first = wait('a');
    await elapse(10);
    wait('b');
    await elapse(5);
    await limiter.refund(await first);
    await elapse(SECOND);
    expect(log).toEqual(['a passes at 10', 'b passes at 30']);
  });

  test('when another caller takes the room, those behind a refused waiter neither overtake nor pay', async () => {
    const { limiter, log, wait } = setUp('10/1s', { name: 'api', store: distantStore(10) });
    for (const [label, cost] of Object.entries({ a: 1, b: 6, c: 1 })) wait(label, { cost });
    await elapse(5);
    limiter.consume('k', { cost: 5 });
    await elapse(100);
    const usage = limiter.peek('k');
    await elapse(2 * SECOND);
    expect(await usage).toMatchObject({ remaining: 4 });
    expect(log.map((line) => line.split(' at')[0])).toEqual(['a passes', 'b passes', 'c passes']);
  });
});

describe('maxWait', () => {
  test('refuses at once those whom the line ahead would keep too long, with the wait that they would have', async () => {
    const { log, wait } = setUp('1/1s');
    const decisions = [...'abcde'].map((label) => wait(label, { maxWait: '2s' }));
    await elapse(MINUTE);
    expect(log).toEqual(['a passes at 0', 'd refused at 0', 'e refused at 0', 'b passes at 1000', 'c passes at 2000']);
    expect(await decisions[4]).toMatchObject({ reason: 'limit', limit: 1, remaining: 0, retryAfterMs: 3000 });
  });

  test('of 0 ms admits only what fits now', async () => {
    const { log, wait } = setUp('3/1s');
    for (const [label, cost] of Object.entries({ a: 1, b: 3, c: 1, d: 1, e: 1 })) wait(label, { cost, maxWait: '0ms' });
    await elapse(0);
    expect(log).toEqual(['a passes at 0', 'b refused at 0', 'c passes at 0', 'd passes at 0', 'e refused at 0']);
  });

  test('refuses a waiter in time when others take the quota that it was waiting for', async () => {
    const { limiter, log, wait } = setUp('1/1s');
    const first = await limiter.consume('k');
    wait('patient');
    wait('hasty', { maxWait: '2s' });
    await elapse(900);
    await limiter.settle(first, 2);
    await elapse(MINUTE);
    expect(log).toEqual(['patient passes at 1900', 'hasty refused at 1900']);
  });

  test('holds while a stream of settlements keeps waking the line', async () => {
    const { limiter, log, wait } = setUp('100/1h', { name: 'api', store: distantStore(10) });
    const charging = Promise.all(Array.from({ length: 100 }, () => limiter.consume('k')));
    await elapse(10);
    wait('a', { maxWait: '100ms' });
    for (const decision of await charging) await elapse(4).then(() => limiter.settle(decision, 2));
    expect(log).toEqual(['a refused at 120']);
  });

  test('a refusal from the line describes each limit', async () => {
    const { wait } = setUp(['100/1h', '1/1s']);
    for (const label of 'ab') wait(label);
    const decision = await wait('c', { maxWait: '1s' });
    expect(decision).toMatchObject({ limit: 1, retryAfterMs: 2000 });
    expect(decision.limits).toMatchObject([
      { allowed: true, limit: 100, remaining: 99 },
      { allowed: false, limit: 1 },
    ]);
  });
});

test('on random arrivals, each waiter passes exactly when its turn allows, or is refused by its deadline', async () => {
  const arrival = fc.record({
    afterMs: fc.oneof(fc.constant(0), fc.integer({ min: 0, max: 150 })),
    cost: fc.integer({ min: 0, max: 4 }),
    maxWaitMs: fc.option(fc.integer({ min: 0, max: 600 }), { nil: Infinity }),
  });
  const limit = fc.record({
    kind: fc.constantFrom(...ALGORITHMS.filter((kind) => kind !== 'calendar')),
    size: fc.integer({ min: 4, max: 8 }),
    windowMs: fc.integer({ min: 20, max: 200 }),
    refill: fc.integer({ min: 1, max: 7 }),
  });
  const limits = fc.uniqueArray(limit, { minLength: 1, maxLength: 2, selector: ({ kind }) => kind });
  const property = fc.asyncProperty(
    limits,
    fc.array(arrival, { maxLength: 40, size: 'max' }),
    async (limits, calls) => {
      vi.setSystemTime(START);
      const limit = limits.map(build);
      const limiter = createLimiter({ limit });
      const waiters = [];
      let ended = 0;
      for (const { afterMs, cost, maxWaitMs } of calls) {
        if (afterMs > 0) await elapse(afterMs);
        const arrivedAt = Date.now();
        const waiting = limiter.wait('k', { cost, maxWait: maxWaitMs < Infinity ? `${maxWaitMs}ms` : undefined });
        const deadline = arrivedAt + maxWaitMs;
        waiters.push(
          waiting.then(({ allowed }) => ({ cost, arrivedAt, deadline, allowed, endedAt: Date.now(), rank: ++ended })),
        );
      }
      await vi.runAllTimersAsync();

      // The reference serves them one by one, and knows at once who will be too late.
      let now = START;
      let lastToGiveUp = 0;
      const reference = createLimiter({ name: 'reference', limit, store: memoryStore({ clock: () => now }) });
      for (const { cost, arrivedAt, deadline, allowed, endedAt, rank } of await Promise.all(waiters)) {
        const lastAdmission = now;
        now = Math.max(now, arrivedAt);
        now += (await reference.peek('k', { cost })).retryAfterMs;
        // The line counts on those ahead staying, so it may refuse a waiter for whom one of them later makes way.
        if (allowed || lastToGiveUp < rank) expect(allowed).toBe(now <= deadline);
        expect(endedAt).toBeLessThanOrEqual(deadline);
        if (allowed) expect([endedAt, reference.consumeSync('k', { cost }).allowed]).toEqual([now, true]);
        else [now, lastToGiveUp] = [lastAdmission, Math.max(lastToGiveUp, rank)];
      }
    },
  );
  await fc.assert(property, { numRuns: 200 * Number(process.env.RUNS ?? 1) });
});

describe('signal', () => {
  test('an aborted waiter rejects with the reason, is not charged, and makes way', async () => {
    const { limiter, log, wait } = setUp('3/1h');
    const controller = new AbortController();
    wait('a');
    const aborted = wait('b', { cost: 3, signal: controller.signal });
    wait('c');
    await elapse(SECOND);
    controller.abort('enough');
    await elapse(0);
    await expect(aborted).rejects.toBe('enough');
    expect(log).toEqual(['a passes at 0', 'b rejected at 1000', 'c passes at 1000']);
    expect(await limiter.peek('k')).toMatchObject({ remaining: 1 });
    expect(vi.getTimerCount()).toBe(0);
  });

  test('one that has already fired charges nothing', async () => {
    const { limiter } = setUp('1/1h');
    await expect(limiter.wait('k', { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' });
    expect(await limiter.peek('k')).toMatchObject({ remaining: 1 });
  });

  test('an admission that comes back after the abort is refunded, and goes to the next', async () => {
    const { log, wait } = setUp('1/1h', { name: 'api', store: distantStore(10) });
    const controller = new AbortController();
    wait('a', { signal: controller.signal });
    wait('b');
    await elapse(5);
    controller.abort();
    await elapse(SECOND);
    expect(log).toEqual(['a rejected at 5', 'b passes at 20']);
  });

  test('many waiters share one listener, which leaves with the last of them', async () => {
    const { limiter } = setUp('1/1s');
    const { signal } = new AbortController();
    for (let call = 0; call < 50; call++) limiter.wait(call % 2, { signal });
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await elapse(MINUTE);
    expect(getEventListeners(signal, 'abort')).toHaveLength(0);
  });

  test('aborting a whole line asks the store nothing, and leaves no timer', async () => {
    const store = distantStore(1);
    const { log, wait } = setUp('1/1h', { name: 'api', store });
    const controller = new AbortController();
    for (let call = 0; call < 1000; call++) wait(call, { signal: controller.signal });
    await elapse(SECOND);
    store.decide.mockClear();
    controller.abort();
    await elapse(0);
    expect(log.filter((line) => line.includes('rejected'))).toHaveLength(999);
    expect([store.decide.mock.calls.length, vi.getTimerCount()]).toEqual([0, 0]);
  });
});

describe('bounds', () => {
  test('a full queue refuses those who would have to wait, until there is a place', async () => {
    const { log, wait } = setUp('1/1s', { maxQueue: 2 });
    for (const label of 'abc') wait(label);
    await elapse(0);
    expect(await wait('d')).toMatchObject({ allowed: false, reason: 'limit', retryAfterMs: 3000 });
    expect(await wait('e', {}, 'other')).toMatchObject({ allowed: true });
    expect(await wait('f', {}, 'other')).toMatchObject({ allowed: false, retryAfterMs: 1000 });
    await elapse(SECOND);
    wait('g');
    await elapse(MINUTE);
    expect(log.slice(-3)).toEqual(['b passes at 1000', 'c passes at 2000', 'g passes at 3000']);
  });

  test('there is one timer a key, and no polling', async () => {
    const store = distantStore(1);
    const { limiter } = setUp('1/1h', { name: 'api', store });
    for (let call = 0; call < 3000; call++) limiter.wait(call % 3);
    await elapse(SECOND);
    store.decide.mockClear();
    await elapse(HOUR - 2 * SECOND);
    expect([store.decide.mock.calls.length, vi.getTimerCount()]).toEqual([0, 3]);
  });

  test("a store's mistake rejects the waiters and leaves the line working", async () => {
    let broken = false;
    const store = memoryStore({ clock: () => (broken ? Number.NaN : Date.now()) });
    const { log, wait } = setUp('1/1s', { name: 'api', store });
    for (const label of 'abc') wait(label);
    await elapse(0);
    broken = true;
    await elapse(SECOND);
    broken = false;
    await wait('d');
    expect(log).toEqual(['a passes at 0', 'b rejected at 999', 'c rejected at 999', 'd passes at 1000']);
  });
});

describe.each([
  ['in memory', memoryStore],
  ['on a store 2 ms away', () => distantStore(2)],
])('the pace %s', (_, newStore) => {
  const limits = ALGORITHMS.filter((kind) => kind !== 'calendar').map((kind) => [kind, 100]);

  test.each([...limits, ['bucket', 2]])('is within 2%% of 100 a second under a %s of %i', async (kind, size) => {
    const limit = build({ kind, size, windowMs: SECOND, refill: 100 });
    const limiter = createLimiter({ name: 'api', store: newStore(), limit });
    const times = [];
    for (let call = 0; call < 2000; call++) limiter.wait('k').then(() => times.push(Date.now()));
    await vi.runAllTimersAsync();
    const perSecond = (1700 * SECOND) / (times[1950] - times[250]);
    expect(Math.abs(perSecond - 100)).toBeLessThanOrEqual(2);
  });
});
