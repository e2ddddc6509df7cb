import { describe, expect, test } from 'vitest';
import { consumeAll, fixedWindow, tokenBucket } from '../../src/index.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, HOUR, KINDS, MINUTE, SECOND, useStores } from './stores.js';

const { scene } = useStores();

describe.each(KINDS)('%s', (kind) => {
  function setUp(limit) {
    const { time, limiterOf } = scene(kind);
    const limiter = limiterOf(limit);
    return { time, limiter, remaining: async () => (await limiter.peek('k')).remaining };
  }

  describe.each(Object.entries(DAILY))('%s', (_, daily) => {
    test('a refund counts once, even when asked for twice at once', async () => {
      const { limiter, remaining } = setUp(daily(10));
      await limiter.consume('k', { cost: 4 });
      const decision = await limiter.consume('k', { cost: 3 });
      expect(await Promise.all([limiter.refund(decision), limiter.refund(decision)])).toEqual([true, false]);
      expect(await limiter.settle(decision, 9)).toBe(false);
      expect(await remaining()).toBe(6);
    });

    test('a refund lets a refused client in at once', async () => {
      const { limiter } = setUp(daily(1));
      const decision = await limiter.consume('k');
      expect(await admitted(limiter, 3)).toBe(0);
      await limiter.refund(decision);
      expect(await admitted(limiter, 3)).toBe(1);
    });

    test('a refusal and a peek have nothing to adjust', async () => {
      const { limiter, remaining } = setUp(daily(5));
      await limiter.consume('k', { cost: 3 });
      expect(await limiter.refund(await limiter.consume('k', { cost: 3 }))).toBe(false);
      expect(await limiter.settle(await limiter.peek('k'), 2)).toBe(false);
      expect(await remaining()).toBe(2);
    });

    test('an expired charge gives nothing to a later window', async () => {
      const { time, limiter } = setUp(daily(6));
      const decisions = [];
      for (let call = 0; call < 3; call++) decisions.push(await limiter.consume('k', { cost: 2 }));
      time.now += 2 * DAY;
      await limiter.refund(decisions[0]);
      expect(await admitted(limiter, 7)).toBe(6);
      await limiter.refund(decisions[1]);
      await limiter.settle(decisions[2], 1);
      expect(await admitted(limiter, 1)).toBe(0);
    });

    test.each([
      { estimate: 6, cost: 2 },
      { estimate: 6, cost: 6 },
      { estimate: 2, cost: 7 },
      { estimate: 0, cost: 3 },
    ])('settling $estimate at $cost leaves the true cost, once', async ({ estimate, cost }) => {
      const { limiter, remaining } = setUp(daily(10));
      const decision = await limiter.consume('k', { cost: estimate });
      expect(await limiter.settle(decision, cost)).toBe(true);
      expect([await limiter.settle(decision, 1), await limiter.refund(decision)]).toEqual([false, false]);
      expect(await remaining()).toBe(10 - cost);
    });

    test('a debt is waited out, with a true retryAfterMs', async () => {
      const { time, limiter } = setUp(daily(10));
      const decision = await limiter.consume('k');
      time.now += HOUR;
      await limiter.settle(decision, 35);
      const refusal = await limiter.consume('k');
      expect(refusal).toMatchObject({ allowed: false, remaining: 0, reason: 'limit' });
      expect(await limiter.consume('k', { cost: 0 })).toMatchObject({ allowed: false });
      time.now += refusal.retryAfterMs - 1;
      expect(await admitted(limiter, 1)).toBe(0);
      time.now += 1;
      expect(await admitted(limiter, 1)).toBe(1);
    });

    test('the extra of a late settle is charged when it is known', async () => {
      const { time, limiter, remaining } = setUp(daily(10));
      const decision = await limiter.consume('k', { cost: 2 });
      time.now += 2 * DAY;
      await limiter.settle(decision, 5);
      expect(await remaining()).toBe(7);
    });

    test('a refund goes to the limit that the call passed', async () => {
      const { limiter } = setUp('1/1s');
      const limit = daily(3);
      await limiter.refund(await limiter.consume('k', { cost: 3, limit }));
      expect(await limiter.peek('k', { limit })).toMatchObject({ remaining: 3 });
    });
  });

  test('a refund takes out its own hit, not the newest or the oldest', async () => {
    const { time, limiter } = setUp('3/1m');
    const decisions = [];
    for (let call = 0; call < 3; call++, time.now += 10 * SECOND) decisions.push(await limiter.consume('k'));
    await limiter.refund(decisions[1]);
    expect(await limiter.peek('k', { cost: 2 })).toMatchObject({ retryAfterMs: 30 * SECOND });
    expect(await limiter.peek('k', { cost: 3 })).toMatchObject({ retryAfterMs: 50 * SECOND });
  });

  test("a window's debt ends with the window, and a bucket's is refilled", async () => {
    for (const [limit, retryAfterMs] of [
      [fixedWindow({ limit: 10, window: '10s' }), 10 * SECOND],
      ['10/10s', 10 * SECOND],
      [tokenBucket({ capacity: 10, refill: '1/s' }), 91 * SECOND],
    ]) {
      const { limiter } = setUp(limit);
      await limiter.settle(await limiter.consume('k'), 100);
      expect(await limiter.consume('k')).toMatchObject({ retryAfterMs });
    }
  });

  test('a bucket does not give back what the refill already has', async () => {
    const { time, limiter, remaining } = setUp(tokenBucket({ capacity: 10, refill: '1/s' }));
    const decision = await limiter.consume('k', { cost: 5 });
    time.now += 3 * SECOND;
    await limiter.consume('k', { cost: 8 });
    await limiter.refund(decision);
    expect(await remaining()).toBe(2);
  });

  test('a first-hit window stays open when refunds empty it', async () => {
    const { time, limiter } = setUp(fixedWindow({ limit: 2, window: '1m', start: 'first-hit' }));
    await limiter.refund(await limiter.consume('k'));
    time.now += 20 * SECOND;
    expect(await limiter.consume('k')).toMatchObject({ remaining: 1, resetAfterMs: 40 * SECOND });
  });

  test('of several limits, each gives back what still counts', async () => {
    const { time, limiter } = setUp(['5/1s', '10/1h']);
    const decision = await limiter.consume('k', { cost: 4 });
    time.now += MINUTE;
    await limiter.consume('k', { cost: 2 });
    await limiter.settle(decision, 1);
    expect((await limiter.peek('k')).limits).toMatchObject([{ remaining: 3 }, { remaining: 7 }]);
  });

  test("of a consumeAll, refund undoes every part and settle only its limiter's", async () => {
    const { limiterOf } = scene(kind);
    const [requests, tokens] = [limiterOf('10/1m', 'requests'), limiterOf(['100/1m', '1000/1d'], 'tokens')];
    const call = () =>
      consumeAll([
        { limiter: requests, key: 'k' },
        { limiter: tokens, key: 'k', cost: 20 },
      ]);
    await requests.refund(await call());
    await tokens.settle(await call(), 70);
    expect(await requests.peek('k')).toMatchObject({ remaining: 9 });
    expect((await tokens.peek('k')).limits).toMatchObject([{ remaining: 30 }, { remaining: 930 }]);
  });

  test('a refund goes to the store that made the charge', async () => {
    const [here, there] = [setUp('2/1m'), setUp('2/1m')];
    await there.limiter.consume('k');
    await there.limiter.refund(await here.limiter.consume('k'));
    expect([await here.remaining(), await there.remaining()]).toEqual([2, 1]);
  });
});
