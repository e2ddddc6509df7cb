import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { concurrency, consumeAll, createLimiter } from '../../src/index.js';
import { decideOne } from '../../src/limiter/decide.js';
import { limitSetCache } from '../../src/limiter/limit-set.js';
import { admitted, HOUR, KINDS, MINUTE, SHARED_KINDS, START, useStores } from './stores.js';

const { open, scene, newPrefix } = useStores();

// The renewal timer runs on real time, so with this ttl it stays out of these tests.
const slots = (limit, more = {}) => concurrency({ limit, ttl: '1h', ...more });
const usedOf = async (limiter, key = 'k') => (await limiter.peek(key)).limits.map(({ used }) => used);

describe.each(KINDS)('slots on %s', (kind) => {
  test('admit up to the limit, and again after a release', async () => {
    const limiter = scene(kind).limiterOf(slots(3));
    const first = await limiter.consume('k', { cost: 2 });
    expect(first).toMatchObject({ allowed: true, limit: 3, remaining: 1, used: 2, resetAfterMs: 1000 });
    expect(await limiter.consume('k', { cost: 2 })).toMatchObject({
      allowed: false,
      reason: 'limit',
      remaining: 1,
      retryAfterMs: 1000,
    });
    expect(await limiter.consume('k', { cost: 4 })).toMatchObject({ reason: 'cost-exceeds-limit' });
    expect(await admitted(limiter, 3)).toBe(1);
    expect(await admitted(limiter, 4, 'other')).toBe(3);
    expect(await limiter.release(first)).toBe(true);
    expect(await limiter.peek('k')).toMatchObject({ allowed: true, remaining: 2, resetAfterMs: 1000 });
    expect(await admitted(limiter, 3)).toBe(2);
    expect(Object.fromEntries(limiter.store.heldSlots())).toEqual({ api: 6 });
  });

  test('a release frees only its own slots, once, and no rate', async () => {
    const limiter = scene(kind).limiterOf(['10/1m', slots(2), slots(5, { name: 'wide' })]);
    const [one, two, refused] = await Promise.all([1, 2, 3].map(() => limiter.consume('k')));
    expect([one.allowed, two.allowed, refused.allowed]).toEqual([true, true, false]);
    expect(await Promise.all([one, one, refused].map((each) => limiter.release(each)))).toEqual([true, false, false]);
    expect(await limiter.release(await limiter.peek('k'))).toBe(false);
    expect(await limiter.release(await limiter.consume('k', { cost: 0 }))).toBe(false);
    expect(await usedOf(limiter)).toEqual([2, 1, 1]);
  });

  test('a call that a rate refuses takes no slot', async () => {
    const limiter = scene(kind).limiterOf(['1/1m', slots(5)]);
    expect(await admitted(limiter, 3)).toBe(1);
    expect(await usedOf(limiter)).toEqual([1, 1]);
  });

  test('a refund frees the slots too, whatever came before it', async () => {
    const limiter = scene(kind).limiterOf(['10/1m', slots(5)]);
    const [plain, released, settled] = await Promise.all([1, 2, 3].map(() => limiter.consume('k')));
    await limiter.release(released);
    await limiter.settle(settled, 4);
    expect(await Promise.all([plain, released, settled].map((each) => limiter.refund(each)))).toEqual([
      true,
      true,
      true,
    ]);
    expect(await usedOf(limiter)).toEqual([4, 0]);
    expect(await limiter.refund(plain)).toBe(false);
  });

  test.each([0, 1, 7])('a settlement at %i leaves the slots as they are', async (cost) => {
    const { limiterOf } = scene(kind);
    const [mixed, alone] = [limiterOf(['10/1m', slots(5)]), limiterOf(slots(5), 'alone')];
    for (const limiter of [mixed, alone]) {
      const decision = await limiter.consume('k', { cost: 2 });
      expect(await limiter.settle(decision, cost)).toBe(limiter === mixed);
      expect((await usedOf(limiter)).at(-1)).toBe(2);
      await limiter.release(decision);
    }
    expect([await usedOf(mixed), await usedOf(alone)]).toEqual([[cost, 0], [0]]);
  });

  test('a call from before a reset cannot free a slot taken after it, even in the same millisecond', async () => {
    const limiter = scene(kind).limiterOf(slots(1));
    const before = await limiter.consume('k');
    await limiter.reset('k');
    expect((await limiter.consume('k')).allowed).toBe(true);
    expect(await limiter.release(before)).toBe(false);
    expect(await usedOf(limiter)).toEqual([1]);
  });

  test('attempt holds a slot while its action runs, and frees it when that returns or throws', async () => {
    const limiter = scene(kind).limiterOf(['10/1m', slots(1)]);
    const outer = await limiter.attempt('k', () => limiter.attempt('k', () => 'never'));
    expect(outer).toMatchObject({ allowed: true, value: { allowed: false } });
    await expect(limiter.attempt('k', () => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await usedOf(limiter)).toEqual([2, 0]);
  });

  test('consumeAll takes the slots of all its limiters or of none, and one release frees them', async () => {
    const { limiterOf } = scene(kind);
    const [user, all] = [limiterOf(slots(1), 'user'), limiterOf(slots(2), 'all')];
    const take = (key) =>
      consumeAll([
        { limiter: user, key },
        { limiter: all, key: 'all' },
      ]);
    const decisions = [await take('a'), await take('a'), await take('b'), await take('c')];
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, false, true, false]);
    expect(await usedOf(user, 'c')).toEqual([0]);
    await all.release(decisions[0]);
    expect([await usedOf(user, 'a'), await usedOf(user, 'b'), await usedOf(all, 'all')]).toEqual([[0], [1], [1]]);
  });

  test('limits that differ in size or ttl share their slots, as tiers do', async () => {
    const limiter = scene(kind).limiterOf(slots(1));
    const limit = concurrency({ limit: 3, ttl: '2h' });
    const taken = await limiter.consume('k', { limit, cost: 2 });
    expect(await limiter.peek('k')).toMatchObject({ allowed: false, used: 2 });
    await limiter.release(taken);
    expect(await admitted(limiter, 2)).toBe(1);
  });

  test('a blocked key can still release', async () => {
    const limiter = scene(kind).limiterOf(slots(2));
    const taken = await limiter.consume('k');
    await limiter.block('k', '1m');
    expect(await limiter.consume('k')).toMatchObject({ reason: 'blocked', used: 1 });
    await limiter.release(taken);
    expect(await usedOf(limiter)).toEqual([0]);
  });

  test('a lack of slots is no offence under a lockout, and going over a rate still is', async () => {
    const { store } = scene(kind);
    const limitSet = limitSetCache({ name: 'api', store, onStoreError: 'deny', lockoutMs: [HOUR] })(['2/1m', slots(1)]);
    const consume = () => decideOne(limitSet, 'k', 1, true);
    const first = await consume();
    expect(await consume()).toMatchObject({ reason: 'limit', retryAfterMs: 1000 });
    await first.release();
    expect((await consume()).allowed).toBe(true);
    expect(await consume()).toMatchObject({ reason: 'blocked', retryAfterMs: HOUR });
  });

  test('wait admits in order as slots are released, and never above the limit', async () => {
    const limiter = scene(kind).limiterOf(slots(2));
    const order = [];
    let [running, most] = [0, 0];
    await Promise.all(
      Array.from({ length: 12 }, async (_, index) => {
        const decision = await limiter.wait('k');
        order.push(index);
        most = Math.max(most, ++running);
        await expect.poll(() => most, { interval: 1, timeout: 10_000 }).toBeGreaterThan(1);
        running--;
        await limiter.release(decision);
      }),
    );
    expect([most, order]).toEqual([2, [...Array(12).keys()]]);
    await expect.poll(() => usedOf(limiter)).toEqual([0]);
  });

  test('any order of takes and releases, made together, matches a plain count', async () => {
    const step = fc.record({ take: fc.boolean(), key: fc.constantFrom('a', 'b'), n: fc.nat(4), mixed: fc.boolean() });
    const rounds = fc.array(fc.array(step, { maxLength: 8 }), { minLength: 4, maxLength: 8 });
    const property = fc.asyncProperty(rounds, async (all) => {
      const limiter = scene(kind).limiterOf(slots(7));
      const counts = { a: 0, b: 0 };
      const held = [];
      for (const round of all) {
        const taken = [];
        const calls = round.map(async ({ take, key, n, mixed }) => {
          if (!take) {
            const [hold] = held.splice(n % held.length, 1);
            if (hold !== undefined) counts[hold.key] -= hold.n;
            return hold && limiter.release(hold.decision);
          }
          const allowed = counts[key] + n <= 7;
          if (allowed) counts[key] += n;
          const expected = { allowed, remaining: 7 - counts[key] };
          const decision = await limiter.consume(key, { cost: n, limit: mixed ? ['999/1m', slots(7)] : undefined });
          expect(decision).toMatchObject(expected);
          if (allowed) taken.push({ decision, key, n });
        });
        await Promise.all(calls);
        held.push(...taken);
      }
    });
    await fc.assert(property, { seed: 15, numRuns: 20 });
  });
});

describe.each(SHARED_KINDS)('slots of two processes on %s', (kind) => {
  function twoProcesses(limit) {
    const time = { now: START };
    const prefix = newPrefix();
    const limiters = [1, 2].map(() => createLimiter({ name: 'api', store: open(kind, () => time.now, prefix), limit }));
    return [time, ...limiters];
  }

  test("a refusal is never remembered: another process's release counts at once", async () => {
    const [, one, other] = twoProcesses(['100/1m', slots(1)]);
    const taken = await one.consume('k');
    expect(await admitted(other, 3)).toBe(0);
    await one.release(taken);
    expect(await admitted(other, 2)).toBe(1);
  });

  test("each slot expires by itself, and a late release does not free its successor's", async () => {
    const [time, one, other] = twoProcesses(slots(2));
    const early = await one.consume('k');
    time.now += 30 * MINUTE;
    await one.consume('k');
    time.now += 30 * MINUTE - 1;
    expect(await admitted(other, 1)).toBe(0);
    time.now++;
    expect(await admitted(other, 2)).toBe(1);
    await one.release(early);
    expect(await usedOf(other)).toEqual([2]);
    time.now += HOUR;
    expect(await usedOf(other)).toEqual([0]);
  });

  test("a release after another process's reset frees nothing", async () => {
    const [, one, other] = twoProcesses(slots(1));
    const before = await one.consume('k');
    await other.reset('k');
    expect(await admitted(other, 1)).toBe(1);
    await one.release(before);
    expect(await usedOf(other)).toEqual([1]);
  });

  test('close gives back the slots of its own process only', async () => {
    const [, one, other] = twoProcesses(['100/1m', slots(5)]);
    await admitted(one, 3);
    await admitted(other, 1);
    await one.store.close();
    expect(await usedOf(other)).toEqual([4, 1]);
  });

  test("wait notices another process's release", async () => {
    const [, one, other] = twoProcesses(slots(1));
    const taken = await one.consume('k');
    const waiting = other.wait('k');
    await other.peek('k');
    await other.peek('k');
    await one.release(taken);
    expect((await waiting).allowed).toBe(true);
  });

  test('a held slot is renewed in the background', async () => {
    const [time, one, other] = twoProcesses(concurrency({ limit: 3, ttl: '1s' }));
    const taken = await one.consume('k', { cost: 2 });
    time.now += HOUR;
    await expect.poll(() => usedOf(other), { timeout: 10_000 }).toEqual([2]);
    await one.release(taken);
    expect(await usedOf(other)).toEqual([0]);
  });
});
