import { describe, expect, test } from 'vitest';
import { bucketPlans } from '../../examples/recipes/bucket-plans.js';
import { hourlyPlans } from '../../examples/recipes/hourly-plans.js';
import { findByKey, signIn } from '../../examples/support/demo-accounts.js';
import { HOUR, inMemory, listen, ok, proxiedApp, signedIn } from './support.js';

/** Spends an allowance through the middleware itself, since 100,000 requests over a socket would take too long. */
async function spend(middleware, times: number, fields: object) {
  const app = proxiedApp();
  const socket = { remoteAddress: '192.0.2.1' };
  const response = { setHeader() {}, end: () => expect.unreachable('refused within the allowance') };
  for (let sent = 0; sent < times; sent++) {
    const request = { app, socket, ip: socket.remoteAddress, method: 'GET', headers: {}, ...fields };
    const error = await new Promise((next) => middleware(request, response, next));
    if (error) throw error;
  }
}

describe('token-bucket plans', () => {
  async function start() {
    const { time, store } = await inMemory();
    const plans = bucketPlans(store);
    return { time, plans, api: await listen(proxiedApp().use(signIn, plans, ok)) };
  }

  test('an anonymous address gets 20, then 2 a second', async () => {
    const { time, api } = await start();
    expect(await api.tally(21, '/')).toEqual({ 200: 20, 429: 1 });
    time.now += 1000;
    expect(await api.tally(3, '/')).toEqual({ 200: 2, 429: 1 });
    expect((await api.send('/', { from: '203.0.113.7' })).status).toBe(200);
  });

  test.for([
    ['free', 100, 10],
    ['pro', 1000, 50],
    ['enterprise', 10_000, 100],
  ] as const)('%s gets %i, then %i a second, from any address', async ([plan, capacity, refill]) => {
    const { time, plans, api } = await start();
    const call = (index: number) => ({ headers: signedIn(`demo-${plan}`), from: `203.0.113.${index}` });
    await spend(plans, capacity - 100, { user: await findByKey(`demo-${plan}`) });
    expect(await api.tally(101, '/', call)).toEqual({ 200: 100, 429: 1 });
    time.now += 1000;
    expect(await api.tally(refill + 1, '/', call)).toEqual({ 200: refill, 429: 1 });
  });

  test('a plan that is not listed gets the anonymous size', async () => {
    const { api } = await start();
    expect(await api.tally(21, '/', { headers: signedIn('demo-starter') })).toEqual({ 200: 20, 429: 1 });
  });
});

describe('hourly plans by API key', () => {
  async function start() {
    const { time, store } = await inMemory();
    const seen = { lookups: 0 };
    const plans = hourlyPlans(store, (key) => {
      seen.lookups++;
      return findByKey(key);
    });
    return { time, seen, plans, api: await listen(proxiedApp().use(plans, ok)) };
  }

  test.for([
    ['free', 100, 'https://example.com/pricing'],
    ['starter', 1000, 'https://example.com/pricing'],
    ['pro', 10_000, 'https://example.com/pricing'],
    ['enterprise', 100_000, undefined],
  ] as const)('%s gets %i an hour, and the upgrade link %s', async ([plan, limit, link]) => {
    const { time, plans, api } = await start();
    const headers = { 'x-api-key': `demo-${plan}` };
    await spend(plans, limit - 10, { headers });
    expect(await api.tally(11, '/', { headers })).toEqual({ 200: 10, 429: 1 });

    const refusal = await api.send('/', { headers });
    expect(refusal.headers).toMatchObject({
      'x-ratelimit-plan': plan,
      'x-ratelimit-limit': String(limit),
      'retry-after': '3600',
    });
    expect(refusal.body).toEqual({
      error: 'Too Many Requests',
      message: expect.any(String),
      retry_after: 3600,
      upgrade_url: link,
    });

    time.now += HOUR;
    expect(await api.send('/', { headers })).toMatchObject({ status: 200, headers: { 'x-ratelimit-plan': plan } });
  });

  test('a changed plan or a revoked key applies at once, and the usage stays', async () => {
    let account: { id: string; plan: string } | undefined = { id: 'acme', plan: 'free' };
    const plans = hourlyPlans((await inMemory()).store, async () => account);
    const api = await listen(proxiedApp().use(plans, ok));
    const call = { headers: { 'x-api-key': 'demo-acme' } };
    await api.tally(101, '/', call);
    account.plan = 'starter';
    expect((await api.send('/', call)).headers['x-ratelimit-remaining']).toBe('899');
    account = undefined;
    expect((await api.send('/', call)).headers['x-ratelimit-limit']).toBe('20');
  });

  test('made-up keys are limited by address, and cause 20 lookups', async () => {
    const { seen, api } = await start();
    const from = '203.0.113.7';
    const madeUp = (index: number) => ({ from, headers: { 'x-api-key': `made-up-${index}` } });
    expect(await api.tally(200, '/', madeUp)).toEqual({ 200: 20, 429: 180 });
    expect(seen.lookups).toBe(20);
    expect((await api.send('/', { from })).status).toBe(429);
    expect((await api.send('/', { from: '203.0.113.8' })).status).toBe(200);
  });

  test('a customer keeps its plan while a neighbour sends made-up keys', async () => {
    const { api } = await start();
    const customer = { headers: { 'x-api-key': 'demo-pro' } };
    await api.send('/', customer);
    await api.tally(50, '/', (index) => ({ headers: { 'x-api-key': `made-up-${index}` } }));
    expect(await api.send('/', customer)).toMatchObject({ status: 200, headers: { 'x-ratelimit-plan': 'pro' } });
  });
});
