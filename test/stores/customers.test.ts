import { describe, expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/fetch.js';
import { calendarQuota, consumeAll } from '../../src/index.js';
import { DAY, KINDS, useStores } from './stores.js';

// Far more customers than a limiter keeps limit sets for. So most calls here get a set that is made for that call.

const { scene } = useStores();
const NEW_YEAR = Date.UTC(2029, 0, 1);
const CUSTOMERS = Array.from({ length: 28 }, (_, index) => index + 1);

/** Customer `n` may use `n` units, and renews on day `n` of the month. */
const quotaOf = (n, soft = false) =>
  calendarQuota({ limit: n, per: 'month', anchor: new Date(Date.UTC(2020, 0, n)), soft });
const renewsInMs = (n) => (n === 1 ? 31 : n - 1) * DAY;

describe.each(KINDS)('%s', (kind) => {
  test.each([
    ['alone', (n) => quotaOf(n)],
    ['beside a rate', (n) => ['100/1m', quotaOf(n)]],
  ])('calls made together each meet their own quota: %s', async (_, limitOf) => {
    const limiter = scene(kind, NEW_YEAR).limiterOf('unlimited');
    const round = (costOf) =>
      Promise.all(CUSTOMERS.map((n) => limiter.consume(`c${n}`, { cost: costOf(n), limit: limitOf(n) })));
    expect(await round((n) => n - 1)).toMatchObject(CUSTOMERS.map((n) => ({ allowed: true, limit: n, remaining: 1 })));
    const last = await round(() => 1);
    expect(await round(() => 1)).toMatchObject(CUSTOMERS.map((n) => ({ used: n, retryAfterMs: renewsInMs(n) })));

    await Promise.all(last.map((decision) => limiter.refund(decision)));
    expect(await round(() => 1)).toMatchObject(CUSTOMERS.map((n) => ({ allowed: true, used: n })));
  });

  test('a refusal is forgotten as soon as the quota grows or turns soft, and equal limits are charged together', async () => {
    const limiter = scene(kind, NEW_YEAR).limiterOf('unlimited');
    for (const n of CUSTOMERS) await limiter.peek('k', { limit: quotaOf(n) });
    const entry = (limit) => ({ limiter, key: 'k', cost: 10, limit });
    expect(await consumeAll([entry(quotaOf(20)), entry(quotaOf(20))])).toMatchObject({ allowed: true, used: 20 });
    await expect(consumeAll([entry(quotaOf(20)), entry(quotaOf(21))])).rejects.toMatchObject({ code: 'SHARED_STATE' });

    const allowed = [];
    for (const limit of [quotaOf(20), quotaOf(20), quotaOf(21), quotaOf(21), quotaOf(21, true)])
      allowed.push((await limiter.consume('k', { limit })).allowed);
    expect(allowed).toEqual([false, false, true, false, true]);
  });

  test("a rule's headers give each customer's own size, beside another rule's", async () => {
    const { store } = scene(kind, NEW_YEAR);
    const customerOf = (request) => Number(request.headers.get('customer'));
    const limit = rateLimit({
      name: 'api',
      store,
      identify: (request) => ({ id: customerOf(request) }),
      address: () => '203.0.113.1',
      rules: [
        { name: 'rate', limit: '100/1m' },
        { name: 'plan', limit: (request) => quotaOf(customerOf(request)) },
      ],
    });
    const handle = limit(() => new Response());
    for (const n of CUSTOMERS) {
      const { headers } = await handle(new Request('http://localhost/', { headers: { customer: `${n}` } }));
      expect(headers.get('ratelimit')).toBe(`"plan";r=${n - 1};t=${renewsInMs(n) / 1000}`);
      expect(headers.get('ratelimit-policy')).toBe(`"rate";q=100;w=60, "plan";q=${n};w=2592000`);
    }
  });
});
