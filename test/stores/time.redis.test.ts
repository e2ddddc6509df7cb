// What holds only where several processes share one store, on Redis's own clock.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { calendarQuota, createLimiter, tokenBucket } from '../../src/index.js';
import { eventually } from '../support/process.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, HOUR, REDIS_KINDS, SECOND, useStores } from './stores.js';

const { open, scene, newPrefix, redis, countKeys } = useStores();

afterEach(() => vi.useRealTimers());

async function redisNow() {
  const [seconds, micros] = await redis().time();
  return seconds * 1000 + Math.floor(micros / 1000);
}

/** A zone where it is now about noon, so that no test meets midnight, and the end of its day. */
function noonZone(now) {
  const hoursAhead = 12 - new Date(now).getUTCHours();
  const endsAt = Math.ceil((now + hoursAhead * HOUR) / DAY) * DAY - hoursAhead * HOUR;
  return { timeZone: `Etc/GMT${hoursAhead > 0 ? '-' : '+'}${Math.abs(hoursAhead)}`, endsAt };
}

describe.each(REDIS_KINDS)('%s', (kind) => {
  /** Each call gives a limiter as another process would have it, whose own clock is `skewMs` out. */
  function fleet(limit) {
    const prefix = newPrefix();
    return (skewMs = 0) => {
      vi.setSystemTime(vi.getRealSystemTime() + skewMs);
      return createLimiter({ name: 'api', limit, store: open(kind, undefined, prefix) });
    };
  }

  test('servers whose clocks differ get no extra tokens', async () => {
    const server = fleet(tokenBucket({ capacity: 5, refill: '1/1m' }));
    const counts = [];
    for (const skewMs of [0, 30 * SECOND, -30 * SECOND, HOUR]) counts.push(await admitted(server(skewMs), 6));
    expect(counts).toEqual([5, 0, 0, 0]);
  });

  test("Redis's time picks the calendar period, whichever side of a boundary the process is on", async () => {
    const before = await redisNow();
    const { timeZone, endsAt } = noonZone(before);
    const server = fleet(calendarQuota({ limit: 4, per: 'day', timeZone }));
    for (const [index, skewMs] of [14 * HOUR, -14 * HOUR, 400 * DAY, 0].entries()) {
      const { remaining, resetAfterMs } = await server(skewMs).consume('k');
      expect(remaining).toBe(3 - index);
      expect(endsAt - resetAfterMs).toBeGreaterThanOrEqual(before);
      expect(endsAt - resetAfterMs).toBeLessThanOrEqual(await redisNow());
    }
  });

  test('a block by one process holds in another, until a third resets it', async () => {
    const server = fleet('5/1h');
    const [blocker, other] = [server(), server()];
    await other.consume('k');
    await blocker.block('k', '1h');
    expect(await other.consume('k')).toMatchObject({ reason: 'blocked' });
    await server().reset('k');
    expect(await eventually(() => admitted(other, 1))).toBe(1);
  });

  test('a window of 300 ms refuses, recovers and leaves nothing behind', async () => {
    const prefix = newPrefix();
    const limiter = createLimiter({ name: 'api', limit: '1/300ms', store: open(kind, undefined, prefix) });
    const before = await redisNow();
    const pair = await Promise.all([limiter.consume('k'), limiter.consume('k')]);
    expect(pair).toMatchObject([{ allowed: true }, { allowed: false, retryAfterMs: 300 }]);
    await eventually(() => admitted(limiter, 1));
    expect((await redisNow()) - before).toBeGreaterThanOrEqual(300);
    await eventually(async () => (await countKeys(prefix)).length === 0);
  });

  test.each(Object.entries(DAILY))(
    "%s: a key's TTL outlasts its state, through hits, debts and refunds",
    async (_, daily) => {
      const { time, prefix, limiterOf } = scene(kind);
      const limiter = limiterOf(daily(100));
      for (const trueCost of [1, 0, 30, 0, 300]) {
        await limiter.settle(await limiter.consume('k'), trueCost);
        const [key] = await countKeys(prefix);
        const ttlMs = await redis().pttl(key);
        expect(ttlMs).toBeGreaterThan((await limiter.peek('k')).resetAfterMs);
        // Redis's TTLs do not follow the test's clock by themselves.
        time.now += 5 * HOUR;
        await redis().pexpire(key, ttlMs - 5 * HOUR);
      }
    },
  );

  test('a late refund leaves no key, and neither do a peek or a refusal', async () => {
    const { time, prefix, limiterOf } = scene(kind);
    const limiter = limiterOf(Object.values(DAILY).map((daily) => daily(5)));
    const decision = await limiter.consume('k');
    time.now += 2 * DAY;
    await redis().del(await countKeys(prefix));
    await limiter.refund(decision);
    await limiter.peek('k');
    await limiter.consume('k', { cost: 6 });
    expect(await countKeys(prefix)).toEqual([]);
  });
});
