import { afterEach, describe, expect, test, vi } from 'vitest';
import { consumeAll, createLimiter, HeadgateError, memoryStore } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { useStores } from '../stores/stores.js';

const { open, redis } = useStores();

afterEach(() => vi.restoreAllMocks());

const limit = '2/1h';
const mistake = (code, option) => ({ name: 'HeadgateError', code, option, message: expect.stringContaining(option) });

describe('mistakes', () => {
  test.each([
    [{}, 'INVALID_LIMIT', 'limit'],
    [{ limit: 100 }, 'INVALID_LIMIT', 'limit'],
    [{ limit: [] }, 'INVALID_LIMIT', 'limit'],
    [{ limit: { limit: 5, window: '1m' } }, 'INVALID_LIMIT', 'limit'],
    [{ limit: ['5/1m', '9/60s'] }, 'SHARED_STATE', 'limit'],
    [{ limit, windowMs: 1000 }, 'UNKNOWN_OPTION', 'windowMs'],
    [{ limit, name: '' }, 'INVALID_OPTION', 'name'],
    [{ limit, store: memoryStore() }, 'INVALID_OPTION', 'name'],
    [{ limit, store: memoryStore(), name: null }, 'INVALID_OPTION', 'name'],
    [{ limit, name: 'api', store: {} }, 'INVALID_OPTION', 'store'],
    [{ limit, onStoreError: 'open' }, 'INVALID_OPTION', 'onStoreError'],
    [{ limit, maxQueue: 0 }, 'INVALID_OPTION', 'maxQueue'],
  ])('createLimiter, row %#, throws when it is called', (options, code, option) => {
    expect(() => createLimiter(options)).toThrow(expect.objectContaining(mistake(code, option)));
  });

  test.each([
    [{ maxKeys: 0 }, 'INVALID_OPTION', 'maxKeys'],
    [{ clock: 5 }, 'INVALID_OPTION', 'clock'],
    [{ max: 5 }, 'UNKNOWN_OPTION', 'max'],
  ])('memoryStore(%j) throws', (options, code, option) => {
    expect(() => memoryStore(options)).toThrow(expect.objectContaining(mistake(code, option)));
  });

  test('an error has the value and the remedy', async () => {
    const error = await createLimiter({ limit })
      .consume('k', { cost: -1 })
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(HeadgateError);
    expect(error).toMatchObject({ value: -1, message: expect.stringMatching(/-1\. Pass a whole number/) });
  });

  describe.each(['memory', 'ioredis'])("on %s, onStoreError: 'allow' hides none", (kind) => {
    const limiterOn = (store) => createLimiter({ name: 'api', store, limit, onStoreError: 'allow' });

    test.each(['', undefined, null, 1.5, Number.NaN, 2 ** 53, {}, ['k'], true].map((key) => [key]))(
      'a key of %j',
      async (key) => {
        const limiter = limiterOn(open(kind));
        const calls = ['consume', 'peek', 'wait', 'reset'].map((call) => limiter[call](key));
        calls.push(limiter.block(key, '1s'), consumeAll([{ limiter, key }]));
        await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(mistake('INVALID_KEY', 'key'))));
      },
    );

    test.each([-1, 1.5, Number.NaN, Infinity, 1e12 + 1, '1', null])(
      'a cost of %j, and nothing is lost',
      async (cost) => {
        const limiter = limiterOn(open(kind));
        const decision = await limiter.consume('k');
        const calls = ['consume', 'peek', 'wait'].map((call) => limiter[call]('k', { cost }));
        calls.push(limiter.settle(decision, cost), consumeAll([{ limiter, key: 'k', cost }]));
        await Promise.all(calls.map((call) => expect(call).rejects.toMatchObject(mistake('INVALID_COST', 'cost'))));
        expect(await limiter.refund(decision)).toBe(true);
        expect(await limiter.peek('k')).toMatchObject({ remaining: 2 });
      },
    );

    test.each([
      ['INVALID_OPTION', 'options', (limiter) => limiter.consume('k', 5)],
      ['UNKNOWN_OPTION', 'points', (limiter) => limiter.consume('k', { points: 5 })],
      ['INVALID_LIMIT', 'limit', (limiter) => limiter.consume('k', { limit: '5' })],
      ['INVALID_DURATION', 'duration', (limiter) => limiter.block('k', 60)],
      ['INVALID_DURATION', 'maxWait', (limiter) => limiter.wait('k', { maxWait: 500 })],
      ['INVALID_OPTION', 'signal', (limiter) => limiter.wait('k', { signal: new AbortController() })],
      ['INVALID_OPTION', 'action', (limiter) => limiter.attempt('k', 'send')],
      ['INVALID_DECISION', 'decision', async (limiter) => limiter.refund({ ...(await limiter.peek('k')) })],
      ['INVALID_DECISION', 'decision', async (limiter) => limiter.settle(await createLimiter({ limit }).peek('k'), 1)],
      ['INVALID_OPTION', 'entries', () => consumeAll([])],
      ['INVALID_OPTION', 'limiter', () => consumeAll([{ key: 'k' }])],
    ])('%s in %s', async (code, option, call) => {
      const limiter = limiterOn(open(kind));
      const error = await call(limiter).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringContaining(option) });
      expect(await limiter.peek('k')).toMatchObject({ remaining: 2 });
    });

    test('a clock that gives no time', async () => {
      const limiter = limiterOn(open(kind, () => new Date()));
      await expect(limiter.consume('k')).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    });
  });

  test('consumeAll refuses limiters on different stores, and charges neither', async () => {
    const limiters = [createLimiter({ limit }), createLimiter({ limit })];
    const deciding = consumeAll(limiters.map((limiter) => ({ limiter, key: 'k' })));
    await expect(deciding).rejects.toMatchObject({ code: 'MIXED_STORES' });
    expect(await limiters[0].peek('k')).toMatchObject({ remaining: 2 });
  });

  test('consumeSync refuses Redis', () => {
    const limiter = createLimiter({ name: 'api', store: open('ioredis'), limit });
    expect(() => limiter.consumeSync('k')).toThrow(expect.objectContaining({ code: 'NOT_SYNCHRONOUS' }));
  });
});

describe('calls', () => {
  test('limiters without a store count apart, and consumeSync shares the count of consume', async () => {
    const [one, other] = [createLimiter({ limit }), createLimiter({ limit })];
    await one.consume('k');
    expect([one, other].map((limiter) => limiter.consumeSync('k').remaining)).toEqual([0, 1]);
  });

  test('a decision is plain to look at, and later calls do not change it', () => {
    const limiter = createLimiter({ name: 'api', limit });
    const decision = limiter.consumeSync('secret');
    limiter.consumeSync('secret');
    const standing = {
      allowed: true,
      limit: 2,
      remaining: 1,
      used: 1,
      retryAfterMs: 0,
      resetAfterMs: 3_600_000,
      name: 'api',
    };
    expect(JSON.parse(JSON.stringify(decision))).toEqual({ ...standing, degraded: false });
    expect(decision.limits).toEqual([{ ...standing, windowMs: 3_600_000 }]);
  });

  test("'unlimited' does not touch the store", async () => {
    const store = redisStore({ client: redis(), clock: () => expect.unreachable() });
    const limiter = createLimiter({ name: 'api', store, limit: 'unlimited' });
    const decision = await limiter.consume('k', { cost: 1e12 });
    expect(decision).toMatchObject({ allowed: true, limit: Infinity, remaining: Infinity, limits: [] });
    expect(await limiter.settle(decision, 5)).toBe(false);
  });

  test('a long key reaches Redis as a digest', async () => {
    await createLimiter({ name: 'long', store: open('ioredis'), limit }).consume('x'.repeat(8192));
    expect(await redis().keys('*:long:*')).toEqual([expect.stringMatching(/^.{0,60}[0-9a-f]{64}$/)]);
  });

  test('counts hold through thousands of different per-call limits', () => {
    const limiter = createLimiter({ limit });
    for (let size = 1; size <= 5000; size++) limiter.consumeSync('k', { limit: `${size}/1h` });
    expect(limiter.consumeSync('k', { limit: '5001/1h' })).toMatchObject({ allowed: true, remaining: 0 });
  });

  test('attempt runs its action only when admitted, and a failed action stays charged', async () => {
    const limiter = createLimiter({ limit });
    const action = vi.fn().mockResolvedValueOnce('sent').mockRejectedValueOnce(new Error('bounced'));
    expect(await limiter.attempt('k', action)).toMatchObject({ allowed: true, value: 'sent', decision: { limit: 2 } });
    await expect(limiter.attempt('k', action)).rejects.toThrow('bounced');
    expect(await limiter.attempt('k', action)).toMatchObject({ allowed: false, decision: { reason: 'limit' } });
    expect(action).toHaveBeenCalledTimes(2);
  });
});

describe.each(['memory', 'ioredis'])('events on %s', (kind) => {
  function listened(name, store, limit) {
    const limiter = createLimiter({ name, store, limit });
    const heard = [];
    const stops = ['decision', 'refusal'].map((event) =>
      limiter.on(event, ({ decision, key }) => heard.push(`${event} ${key} ${decision.allowed}`)),
    );
    return { limiter, heard, stops };
  }

  test("listeners hear each call once, peek's aside, until they are removed", async () => {
    const { limiter, heard, stops } = listened('api', open(kind), limit);
    await limiter.peek('k');
    await limiter.attempt('k', () => {});
    await limiter.wait('k');
    await limiter.wait('k', { maxWait: '1s' });
    stops[0]();
    await limiter.consume('k');
    expect(heard).toEqual([
      'decision k true',
      'decision k true',
      'decision k false',
      ...Array(2).fill('refusal k false'),
    ]);
  });

  test('of a consumeAll, each limiter hears the decision, and only the one that refused hears a refusal', async () => {
    const store = open(kind);
    const [roomy, shut] = [listened('roomy', store, limit), listened('shut', store, '0/1s')];
    await consumeAll([
      { limiter: roomy.limiter, key: 'a' },
      { limiter: shut.limiter, key: 'b' },
    ]);
    expect([roomy.heard, shut.heard]).toEqual([['decision a false'], ['decision b false', 'refusal b false']]);
  });

  test('a listener that throws or rejects fails no call, stops no other, and is logged once', async () => {
    const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
    const limiter = createLimiter({ name: 'api', store: open(kind), limit });
    const last = vi.fn();
    for (const listener of [() => JSON.parse('{'), () => Promise.reject(new Error()), last])
      limiter.on('decision', listener);
    for (const remaining of [1, 0]) expect(await limiter.consume('k')).toMatchObject({ allowed: true, remaining });
    expect([last.mock.calls.length, logged.mock.calls.length]).toEqual([2, 2]);
    expect(last.mock.calls[0][0].durationMs).toBeGreaterThanOrEqual(0);
  });

  test('a call is timed only while somebody listens', () => {
    const { limiter, stops } = listened('api', open(kind), 'unlimited');
    const timed = vi.spyOn(performance, 'now');
    limiter.consume('k');
    expect(timed).toHaveBeenCalled();
    for (const stop of stops) stop();
    timed.mockClear();
    limiter.consume('k');
    expect(timed).not.toHaveBeenCalled();
  });

  test('an unknown event is an error', () => {
    const { limiter } = listened('api', open(kind), limit);
    expect(() => limiter.on('refused', () => {})).toThrow(expect.objectContaining(mistake('INVALID_OPTION', 'event')));
  });
});
