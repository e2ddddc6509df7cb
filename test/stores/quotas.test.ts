import { describe, expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/fetch.js';
import { calendarQuota, consumeAll, createLimiter, fixedWindow } from '../../src/index.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, HOUR, KINDS, MINUTE, useStores } from './stores.js';

const { scene } = useStores();

const SOFT = {
  calendarQuota: (limit, soft) => calendarQuota({ limit, per: 'day', soft }),
  fixedWindow: (limit, soft) => fixedWindow({ limit, window: '1d', soft }),
};

describe.each(KINDS)('%s', (kind) => {
  describe.each(Object.entries(SOFT))('a soft %s', (_, quota) => {
    test('never refuses, goes on counting, and starts again with its period', async () => {
      const { limiterOf, time } = scene(kind);
      const limiter = limiterOf(quota(3, true));
      expect(await limiter.consume('k')).toMatchObject({ allowed: true, limit: 3, remaining: 2, used: 1 });
      const over = await limiter.consume('k', { cost: 10 });
      const status = { allowed: true, limit: 3, remaining: 0, used: 11, retryAfterMs: 0, resetAfterMs: DAY };
      expect(over).toMatchObject({ ...status, limits: [{ ...status, soft: true }] });
      await limiter.settle(over, 5);
      expect(await limiter.wait('k', { cost: 4 })).toMatchObject({ allowed: true, used: 10 });
      time.now += DAY;
      expect(await limiter.peek('k')).toMatchObject({ remaining: 3, used: 0 });
    });

    test('shares its count with the hard one, and even a size of 0 only counts', async () => {
      const limiter = scene(kind).limiterOf(quota(0, true));
      expect(await admitted(limiter, 4)).toBe(4);
      expect(await limiter.consume('k', { limit: quota(4, false) })).toMatchObject({ reason: 'limit', used: 4 });
    });

    test('does not bind beside a limit that can refuse, and a block still holds', async () => {
      const { limiterOf } = scene(kind);
      const [both, soft, rate] = [
        limiterOf([quota(1, true), '3/1m']),
        limiterOf(quota(1, true), 's'),
        limiterOf('3/1m', 'r'),
      ];
      expect(await both.consume('k')).toMatchObject({ limit: 3, remaining: 2 });
      expect(await consumeAll([soft, rate].map((limiter) => ({ limiter, key: 'k' })))).toMatchObject({ name: 'r' });
      expect(await admitted(both, 5)).toBe(2);
      expect((await both.peek('k')).limits.map(({ used }) => used)).toEqual([3, 3]);
      await soft.block('k', '1h');
      expect(await soft.consume('k')).toMatchObject({ reason: 'blocked', used: 1 });
    });
  });

  test.each(Object.entries(DAILY))(
    '%s: `used` is true in debt and while blocked, and unblocking keeps it',
    async (_, daily) => {
      const limiter = scene(kind).limiterOf(daily(1000));
      await limiter.settle(await limiter.consume('over'), 1800);
      expect(await limiter.peek('over')).toMatchObject({
        remaining: 0,
        used: 1800,
        limits: [{ remaining: 0, used: 1800 }],
      });
      await limiter.consume('k', { cost: 900 });
      await limiter.block('k', '1h');
      expect(await limiter.consume('k')).toMatchObject({ reason: 'blocked', used: 900, limits: [{ used: 900 }] });
      await limiter.unblock('k');
      expect(await limiter.consume('k')).toMatchObject({ allowed: true, used: 901 });
    },
  );

  test('each customer renews on its own day, and a changed anchor applies once the period ends', async () => {
    const { limiterOf, time } = scene(kind, Date.UTC(2029, 0, 20));
    const limiter = limiterOf('unlimited');
    const consume = (key, anchor) => limiter.consume(key, { limit: calendarQuota({ limit: 9, per: 'month', anchor }) });
    const [ann, bob] = await Promise.all([consume('ann', '2027-03-31T06:00Z'), consume('bob', new Date('2028-11-05'))]);
    expect([ann.resetAfterMs, bob.resetAfterMs]).toEqual([11 * DAY + 6 * HOUR, 16 * DAY]);
    time.now += 6 * DAY;
    expect(await consume('ann', '2029-01-25')).toMatchObject({ used: 2, resetAfterMs: 5 * DAY + 6 * HOUR });
    time.now = Date.UTC(2029, 1, 1);
    expect(await consume('ann', '2029-01-25')).toMatchObject({ used: 1, resetAfterMs: 24 * DAY });
    expect(await consume('bob', new Date('2028-11-05'))).toMatchObject({ used: 2 });
  });

  test("blocks lists a limiter's own blocks that are in force, the longest first", async () => {
    const { limiterOf, time } = scene(kind);
    const [api, other] = [limiterOf('5/1m', 'a:p*i{1}'), limiterOf('5/1m', 'a')];
    expect(await api.blocks()).toEqual([]);
    const odd = 'é "x":guard:\0%41';
    await Promise.all([
      api.block('short', '1m'),
      api.block(odd, '1d'),
      api.block('ann', '1h'),
      other.block('bob', '1h'),
    ]);
    await api.consume('x:guard:y');
    time.now += MINUTE;
    expect(await api.blocks()).toEqual([
      { key: odd, retryAfterMs: DAY - MINUTE },
      { key: 'ann', retryAfterMs: HOUR - MINUTE },
    ]);
  });

  test('blocks gives 1,000 unless it is asked for more', async () => {
    const limiter = scene(kind).limiterOf('5/1m');
    await Promise.all(Array.from({ length: 1200 }, (_, key) => limiter.block(key, '1h')));
    expect(await limiter.blocks()).toHaveLength(1000);
    expect(await limiter.blocks({ max: 5000 })).toHaveLength(1200);
    await expect(limiter.blocks({ max: 0 })).rejects.toThrow('max cannot be 0');
  });

  test('a settlement is announced with the limits as they then stand, and a refund is not', async () => {
    const limiter = scene(kind).limiterOf(['100/1m', calendarQuota({ name: 'monthly', limit: 1000, per: 'month' })]);
    const events = [];
    limiter.on('settle', (event) => events.push(event));
    const [first, second] = [await limiter.consume('k', { cost: 10 }), await limiter.consume('k', { cost: 10 })];
    await limiter.refund(first);
    expect([await limiter.settle(second, 800), await limiter.settle(second, 900)]).toEqual([true, false]);
    expect(events).toMatchObject([
      { key: 'k', cost: 800, degraded: false, limits: [{ used: 800 }, { name: 'monthly', used: 800 }] },
    ]);
  });

  describe('middleware', () => {
    function serve(rule, handler = () => new Response()) {
      const { store, time } = scene(kind);
      const identify = (request) => ({ id: request.headers.get('x-user') });
      const limited = rateLimit({
        name: 'app',
        store,
        address: () => '203.0.113.7',
        identify,
        rules: [{ name: 'api', ...rule }],
      });
      const send = (user, method = 'GET') =>
        limited(handler)(new Request('http://localhost/a', { method, headers: { 'x-user': user } }));
      return { limited, send, time };
    }

    test.each([undefined, 'method', ['method', 'route']])('lists and lifts lockouts, with per: %j', async (per) => {
      const { limited, send, time } = serve({ limit: '1/1m', lockout: ['1h', '1d'], per });
      for (const user of ['ann lee', 'ann lee', 'bob']) await send(user);
      await limited.block('api', '198.51.100.1', '2h');
      expect(await limited.blocks()).toEqual([
        { rule: 'api', client: '198.51.100.1', retryAfterMs: 2 * HOUR },
        { rule: 'api', client: 'id:ann lee', retryAfterMs: HOUR },
      ]);
      for (const { rule, client } of await limited.blocks()) await limited.unblock(rule, { client });
      expect(await limited.blocks()).toEqual([]);
      expect(await limited.peek('api', 'ann lee')).toMatchObject({ reason: 'limit', used: 1 });
      time.now += MINUTE;
      await send('ann lee');
      expect((await send('ann lee')).headers.get('retry-after')).toBe('3600');
    });

    test.each(['all', 'successes'])("announces a handler's settlement, with count: %s", async (count) => {
      const handler = async (request) => Response.json(await request.rateLimit.settle(70));
      const { limited, send } = serve({ limit: '100/1m', cost: 5, count }, handler);
      const events = [];
      limited.on('settle', (event) => events.push(event));
      await (await send('ann')).text();
      expect(events).toMatchObject([
        { rule: 'api', client: 'id:ann', id: 'ann', cost: 70, limits: [{ name: 'api', used: 70 }] },
      ]);
    });
  });
});

test("wait takes a call's own limit, and keeps the order among calls with that limit", async () => {
  const limiter = createLimiter({ limit: '1/1h' });
  const order = [];
  const waits = [1, 2, 3].map((call) =>
    limiter.wait('k', { limit: '1/5ms' }).then(({ limit }) => order.push([call, limit])),
  );
  expect(await limiter.wait('k', { cost: 7, limit: '9/1m' })).toMatchObject({ allowed: true, remaining: 2 });
  await Promise.all(waits);
  expect(order).toEqual([1, 2, 3].map((call) => [call, 1]));
});
