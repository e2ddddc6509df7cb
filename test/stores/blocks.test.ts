import { describe, expect, test } from 'vitest';
import { consumeAll } from '../../src/index.js';
import { decideAll } from '../../src/limiter/decide.js';
import { limitSetCache } from '../../src/limiter/limit-set.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, HOUR, KINDS, MINUTE, SECOND, useStores } from './stores.js';

const { scene } = useStores();

describe.each(KINDS)('%s', (kind) => {
  describe('block and reset', () => {
    test('a block refuses one key of one limiter, for exactly its time, and charges nothing', async () => {
      const { time, limiterOf } = scene(kind);
      const limiter = limiterOf('5/1h');
      await limiter.consume('k');
      await limiter.block('k', '1m');
      const blocked = { allowed: false, reason: 'blocked', remaining: 0, retryAfterMs: MINUTE, resetAfterMs: HOUR };
      expect(await limiter.consume('k')).toMatchObject(blocked);
      expect(await limiter.peek('k', { cost: 0 })).toMatchObject(blocked);
      expect([await admitted(limiter, 1, 'other'), await admitted(limiterOf('5/1h', 'other'), 1)]).toEqual([1, 1]);
      time.now += MINUTE - 1;
      expect(await admitted(limiter, 1)).toBe(0);
      time.now += 1;
      expect(await admitted(limiter, 5)).toBe(4);
    });

    test('a block holds under any per-call limit but unlimited', async () => {
      const limiter = scene(kind).limiterOf('5/1h');
      await limiter.block('k', '1m');
      for (const limit of ['1000/1s', ['9/1s', '9/1m'], ...Object.values(DAILY).map((daily) => daily(5))]) {
        expect(await limiter.consume('k', { limit })).toMatchObject({ reason: 'blocked', retryAfterMs: MINUTE });
      }
      expect(await limiter.consume('k', { limit: 'unlimited' })).toMatchObject({ allowed: true, remaining: Infinity });
    });

    test('an unlimited limiter can block and reset the keys that it limits per call', async () => {
      const limiter = scene(kind).limiterOf('unlimited');
      await limiter.block('k', '1m');
      expect(await admitted(limiter, 1, 'k', { limit: '5/1m' })).toBe(0);
      await limiter.reset('k');
      expect(await admitted(limiter, 1, 'k', { limit: '5/1m' })).toBe(1);
    });

    test('the longer of two blocks stays, and the wait is the longer of block and limit', async () => {
      const limiter = scene(kind).limiterOf('1/1h');
      await limiter.consume('k');
      await limiter.block('k', '1m');
      expect(await limiter.consume('k')).toMatchObject({ reason: 'blocked', retryAfterMs: HOUR });
      await limiter.block('k', '366d');
      await limiter.block('k', '1s');
      expect(await limiter.consume('k')).toMatchObject({ reason: 'blocked', retryAfterMs: 366 * DAY });
    });

    test('a blocked key stops a consumeAll, and a refund does not lift the block', async () => {
      const limiter = scene(kind).limiterOf('5/1h');
      const decision = await limiter.consume('k');
      await limiter.block('k', '1m');
      await limiter.refund(decision);
      expect(await consumeAll(['other', 'k'].map((key) => ({ limiter, key })))).toMatchObject({ reason: 'blocked' });
      expect(await limiter.peek('other')).toMatchObject({ remaining: 5 });
    });

    test.each(Object.entries(DAILY))('reset forgets one key under %s, block included', async (_, daily) => {
      const limiter = scene(kind).limiterOf([daily(2), '2/1m']);
      for (const key of ['k', 'other']) await admitted(limiter, 3, key);
      await limiter.block('k', '1h');
      await limiter.reset('k');
      expect([await admitted(limiter, 3), await admitted(limiter, 3, 'other')]).toEqual([2, 0]);
    });

    test('reset takes the limit that the calls passed', async () => {
      const limiter = scene(kind).limiterOf('1/1s');
      await admitted(limiter, 3, 'k', { limit: '2/1h' });
      await limiter.reset('k', { limit: '2/1h' });
      expect(await admitted(limiter, 3, 'k', { limit: '2/1h' })).toBe(2);
    });
  });

  /** Rules as the HTTP layer makes them. `hit` decides on the first; `claim` makes a claim under any. */
  function rules(...specs) {
    const { time, store } = scene(kind);
    const limitSets = specs.map(({ limit, ...options }, index) =>
      limitSetCache({ name: `rule${index}`, store, onStoreError: 'deny', ...options })(limit),
    );
    const claim = (index, cost = 1) => ({ limitSet: limitSets[index], key: 'k', cost });
    const hit = (cost = 1) => decideAll([claim(0, cost)], true);
    return { time, claim, hit, reset: () => store.reset(limitSets[0], 'k') };
  }

  describe('lockouts', () => {
    const rule = { limit: '1/1s', lockoutMs: [MINUTE, HOUR] };

    async function offend({ hit }) {
      expect(await hit()).toMatchObject({ allowed: true });
      return (await hit()).retryAfterMs;
    }

    test('grow with each offence, repeat the last, and are not lengthened by knocking', async () => {
      const door = rules(rule);
      for (const lockoutMs of [MINUTE, HOUR, HOUR]) {
        expect(await offend(door)).toBe(lockoutMs);
        door.time.now += lockoutMs - 1;
        expect(await door.hit()).toMatchObject({ reason: 'blocked', retryAfterMs: 1 });
        door.time.now += 1;
      }
    });

    test.each([
      { afterMs: DAY - 1, next: HOUR },
      { afterMs: DAY, next: MINUTE },
    ])('$afterMs ms after a block ends, the next is $next ms', async ({ afterMs, next }) => {
      const door = rules(rule);
      await offend(door);
      door.time.now += MINUTE + afterMs;
      expect(await offend(door)).toBe(next);
    });

    test('a second refusal with no admission between is no new offence', async () => {
      const door = rules({ limit: '1/10m', lockoutMs: [MINUTE, HOUR] });
      expect(await offend(door)).toBe(10 * MINUTE);
      door.time.now += 2 * MINUTE;
      expect(await door.hit()).toMatchObject({ reason: 'limit', retryAfterMs: 8 * MINUTE });
    });

    test('a peek, an impossible cost and the refusal of another rule are no offence', async () => {
      const { claim, hit } = rules(rule, { limit: '0/1s' });
      await hit(2);
      await decideAll([claim(0), claim(1)], true);
      expect(await hit()).toMatchObject({ allowed: true });
      expect(await decideAll([claim(0)], false)).toMatchObject({ reason: 'limit', retryAfterMs: SECOND });
    });

    test('reset forgets offences', async () => {
      const door = rules(rule);
      await offend(door);
      await door.reset();
      expect(await offend(door)).toBe(MINUTE);
    });
  });

  describe('provisional charges', () => {
    const rule = { limit: '3/1h', lockoutMs: [DAY], provisional: true };
    const atOnce = (hit, calls) => Promise.all(Array.from({ length: calls }, () => hit()));

    test('hold parallel guesses to the limit, but lock nobody out while unsettled', async () => {
      const { hit } = rules(rule);
      const outcomes = await atOnce(hit, 10);
      expect(outcomes.map(({ reason }) => reason)).toEqual([...Array(3).fill(undefined), ...Array(7).fill('limit')]);
      await Promise.all(outcomes.map((outcome) => outcome.adjust(0)));
      expect(await hit()).toMatchObject({ allowed: true, remaining: 2 });
    });

    test('lock out once all are confirmed', async () => {
      const { hit } = rules(rule);
      for (const outcome of await atOnce(hit, 3)) {
        expect(await hit()).toMatchObject({ reason: 'limit' });
        await outcome.adjust();
      }
      expect(await hit()).toMatchObject({ reason: 'blocked', retryAfterMs: DAY });
    });

    test('stop excusing refusals if their process never settles them', async () => {
      const { time, hit } = rules(rule);
      await atOnce(hit, 3);
      time.now += MINUTE;
      expect(await hit()).toMatchObject({ reason: 'blocked' });
    });
  });

  test('a shadow counts and reports, but refuses nothing and is not charged for a refusal', async () => {
    const { claim } = rules({ limit: '2/1m' }, { limit: '1/1m', shadow: true }, { limit: '9/1m', shadow: true });
    const decide = () => decideAll([claim(0), claim(1), claim(2)], true);
    await decide();
    const second = await decide();
    expect(second).toMatchObject({ allowed: true, name: 'rule0', limit: 2, remaining: 0 });
    expect(second.parts.map(({ allowed }) => allowed)).toEqual([true, false, true]);
    expect((await decide()).parts.map(({ remaining }) => remaining)).toEqual([0, 0, 7]);
    expect(await decideAll([claim(1)], true)).toMatchObject({ allowed: true, limits: [] });
  });
});
