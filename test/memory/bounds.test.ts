import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { calendarQuota, createLimiter, memoryStore, tokenBucket } from '../../src/index.js';
import { DAILY } from '../stores/algorithms.js';
import { DAY, MINUTE, START } from '../stores/stores.js';

beforeEach(() => vi.useFakeTimers({ now: START }));
afterEach(() => vi.useRealTimers());

const keysOf = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);

function setUp(limit, options = {}) {
  const store = memoryStore(options);
  const limiter = createLimiter({ name: 'api', store, limit });
  const spend = (keys, cost = 1) => keys.filter((key) => limiter.consumeSync(key, { cost }).allowed).length;
  return { store, limiter, spend, held: () => store.status().keys };
}

describe('a full store', () => {
  describe.each(Object.entries(DAILY))('%s', (_, daily) => {
    // With a limit of 1, every key of the flood is out of quota too.
    test.each([1, 10])('refused and blocked clients outlast ten times maxKeys, under a limit of %i', async (size) => {
      const { limiter, spend, held } = setUp(daily(size), { maxKeys: 500 });
      const [refused, blocked] = [keysOf('refused', 50), keysOf('blocked', 50)];
      // These come last, so their rows are the ones that move into the gaps that eviction leaves.
      spend(keysOf('early', 400));
      spend([...refused, ...refused], size);
      for (const key of blocked) await limiter.block(key, '1h');
      expect(spend(keysOf('flood', 5000))).toBe(5000);
      expect(held()).toBe(500);
      expect(spend([...refused, ...blocked])).toBe(0);
    });
  });

  test('drops those with the most quota left first', () => {
    const { spend } = setUp('10/1h', { maxKeys: 1000 });
    spend(keysOf('heavy', 200), 8);
    spend(keysOf('light', 10_000));
    expect(spend(keysOf('heavy', 200), 3)).toBe(0);
  });

  test('keeps heavy users where sizes differ so widely that every key may be out of quota', () => {
    const { limiter, spend } = setUp('10000/1h', { maxKeys: 1000 });
    limiter.consumeSync('trial', { limit: '1/1h' });
    spend(keysOf('heavy', 200), 8000);
    vi.setSystemTime(START + MINUTE);
    spend(keysOf('light', 10_000));
    expect(spend(keysOf('heavy', 200), 3000)).toBe(0);
  });

  test('drops expired keys before any live one, whichever limiter they belong to', () => {
    const { store, spend } = setUp('10/1h', { maxKeys: 1000 });
    const brief = createLimiter({ name: 'brief', store, limit: '1/1s' });
    spend(keysOf('live', 300));
    for (const key of keysOf('brief', 700)) brief.consumeSync(key);
    vi.setSystemTime(START + MINUTE);
    spend(keysOf('new', 300), 5);
    expect(spend(keysOf('live', 300), 10)).toBe(0);
  });

  test.each([
    ['a sliding window', '100/30d'],
    ['a calendar quota', calendarQuota({ limit: 100, per: 'month' })],
    ['a bucket', tokenBucket({ capacity: 100, refill: '100/30d' })],
  ])('drops what would soon expire before %s that must last', (_, limit) => {
    const { store, spend } = setUp('5/15m', { maxKeys: 5000 });
    const lasting = createLimiter({ name: 'lasting', store, limit });
    const customers = keysOf('customer', 1000);
    for (const key of customers) lasting.consumeSync(key, { cost: 18 });
    for (let second = 0; second < 50; second++) {
      vi.setSystemTime(START + second * 1000);
      spend(keysOf(`${second}:`, 1000));
    }
    expect(customers.filter((key) => lasting.consumeSync(key).remaining !== 81)).toEqual([]);
  });

  test('keeps a spent key of a short limit before a long count that has quota left', () => {
    const { store, spend } = setUp('100/30d', { maxKeys: 1000 });
    const login = createLimiter({ name: 'login', store, limit: '5/1m' });
    for (const key of keysOf('spent', 100)) login.consumeSync(key, { cost: 5 });
    spend(keysOf('flood', 10_000), 90);
    expect(keysOf('spent', 100).filter((key) => login.consumeSync(key).allowed)).toEqual([]);
  });

  test('still limits a newcomer when all that it holds are refused', () => {
    const { spend } = setUp('3/1h', { maxKeys: 200 });
    for (const key of keysOf('flood', 400)) spend([key, key], 3);
    expect(spend(Array(10).fill('newcomer'))).toBe(3);
  });

  test('counts blocks and per-call limits towards maxKeys', async () => {
    const { limiter, held } = setUp('1/1h', { maxKeys: 100 });
    for (let call = 1; call <= 1000; call++) {
      await limiter.block(call, '1h');
      limiter.consumeSync('k', { limit: `5/${call}m` });
      expect(held()).toBeLessThanOrEqual(100);
    }
  });
});

describe('sweeping', () => {
  test('quota comes back on time while no timer runs', () => {
    const { spend } = setUp('1/1m');
    const keys = keysOf('k', 2000);
    spend(keys);
    vi.setSystemTime(START + MINUTE - 1);
    expect(spend(keys)).toBe(0);
    vi.setSystemTime(START + MINUTE);
    expect(spend(keys)).toBe(2000);
  });

  test('new keys sweep out old ones, with no timer', () => {
    const { spend, held } = setUp('1/1m');
    for (let minute = 0; minute < 50; minute++) {
      vi.setSystemTime(START + minute * MINUTE);
      spend(keysOf(`${minute}:`, 1000));
    }
    expect(held()).toBeLessThan(3000);
  });

  test('an idle store gives its memory back in small steps, on one timer that then stops', async () => {
    const { store, spend, held } = setUp('1/1m');
    spend(keysOf('k', 100_000));
    const bytes = await store.usedBytes();
    expect(vi.getTimerCount()).toBe(1);
    vi.setSystemTime(START + MINUTE);
    while (vi.getTimerCount() > 0) {
      const before = held();
      vi.advanceTimersToNextTimer();
      expect(before - held()).toBeLessThan(5000);
    }
    expect(await store.usedBytes()).toBeLessThan(bytes / 50);
  });

  test('no single call sweeps more than a few hundred keys', () => {
    const { spend, held } = setUp('1/1m', { maxKeys: 50_000 });
    spend(keysOf('old', 50_000));
    vi.setSystemTime(START + MINUTE);
    const drops = keysOf('new', 1000).map((key) => held() + spend([key]) - held());
    expect(Math.max(...drops)).toBeGreaterThan(0);
    expect(Math.max(...drops)).toBeLessThan(500);
  });

  test('a slow tier of a bucket is not swept at the pace of a fast one', () => {
    const { limiter, spend } = setUp(tokenBucket({ capacity: 1, refill: '1000/1d' }));
    const slow = { limit: tokenBucket({ capacity: 1, refill: '1/1d' }) };
    spend(['fast']);
    limiter.consumeSync('slow', slow);
    vi.setSystemTime(START + DAY / 2);
    spend(keysOf('fast', 2000));
    expect(limiter.consumeSync('slow', slow)).toMatchObject({ allowed: false, retryAfterMs: DAY / 2 });
  });

  test.each(Object.entries(DAILY))(
    '%s: each of many keys decides as it would alone, as rows come and go',
    (_, daily) => {
      const { limiter } = setUp(daily(5));
      const alone = keysOf('k', 300).map((key) => ({ key, own: createLimiter({ limit: daily(5) }) }));
      const call = fc.noBias(fc.tuple(fc.nat(299), fc.integer({ min: 1, max: 3 }), fc.nat(5 * MINUTE)));
      const differing = fc.sample(call, 6000).filter(([index, cost, moveMs]) => {
        vi.setSystemTime(Date.now() + moveMs);
        const { key, own } = alone[index];
        const [shared, single] = [limiter, own].map((each) => each.consumeSync(key, { cost }));
        return ['remaining', 'retryAfterMs', 'resetAfterMs'].some((field) => shared[field] !== single[field]);
      });
      expect(differing).toEqual([]);
    },
  );

  test('each of 100,000 keys keeps its own count through resets', async () => {
    const { limiter, spend, held } = setUp('1/1h');
    const keys = keysOf('k', 100_000);
    const forgotten = keys.filter((_, index) => index % 3 === 0);
    spend(keys);
    for (const key of forgotten) await limiter.reset(key);
    expect(keys.filter((key) => limiter.consumeSync(key).allowed)).toEqual(forgotten);
    expect(held()).toBe(100_000);
  });
});
