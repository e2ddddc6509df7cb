import { describe, expect, test } from 'vitest';
import { byMethod } from '../../examples/recipes/by-method.js';
import { endpointBuckets } from '../../examples/recipes/endpoint-buckets.js';
import { endpointWindows } from '../../examples/recipes/endpoint-windows.js';
import { signIn } from '../../examples/support/demo-accounts.js';
import { inMemory, listen, MINUTE, ok, proxiedApp, signedIn } from './support.js';

async function start(recipe) {
  const { time, store } = await inMemory();
  return { time, api: await listen(proxiedApp().use(recipe(store), ok)) };
}

describe('endpoint buckets', () => {
  test.for([
    ['/api/login', 5, 1],
    ['/api/search', 30, 5],
    ['/api/upload', 10, 1],
    ['/api/other', 100, 10],
  ] as const)('%s holds %i, and refills', async ([path, capacity, refilled]) => {
    const { time, api } = await start(endpointBuckets);
    expect(await api.tally(capacity + 1, path)).toEqual({ 200: capacity, 429: 1 });
    time.now += (path === '/api/login' ? 10_000 : 1000) - 1;
    expect((await api.tally(refilled, path))[429]).toBe(1);
    time.now += 1;
    expect(await api.tally(2, path)).toEqual({ 200: 1, 429: 1 });
  });

  test('the general bucket is charged for admitted requests only, and binds every endpoint', async () => {
    const { api } = await start(endpointBuckets);
    expect(await api.tally(50, '/api/login')).toEqual({ 200: 5, 429: 45 });
    expect(await api.tally(96, '/api/other')).toEqual({ 200: 95, 429: 1 });
    expect((await api.send('/api/search')).status).toBe(429);
  });
});

describe('endpoint windows', () => {
  test.for([
    ['GET', '/api/health', 300],
    ['PUT', '/api/items/1', 60],
    ['GET', '/api/search', 10],
    ['POST', '/api/import', 3],
  ] as const)('%s %s gets %i a minute', async ([method, path, limit]) => {
    const { time, api } = await start(endpointWindows);
    expect(await api.tally(limit + 1, path, { method })).toEqual({ 200: limit, 429: 1 });
    time.now += MINUTE - 1;
    expect((await api.send(path, { method })).status).toBe(429);
    time.now += 1;
    expect((await api.send(path, { method })).status).toBe(200);
  });

  test('search and reports share their 10', async () => {
    const { api } = await start(endpointWindows);
    expect(await api.tally(6, '/api/search')).toEqual({ 200: 6 });
    expect(await api.tally(6, '/api/reports/sales')).toEqual({ 200: 4, 429: 2 });
  });

  test('the general limit covers all but the health check', async () => {
    const { api } = await start(endpointWindows);
    await api.tally(10, '/api/health');
    await api.tally(10, '/api/items');
    expect((await api.send('/api/other')).headers).toMatchObject({
      'x-ratelimit-limit': '1000',
      'x-ratelimit-remaining': '989',
    });
  });
});

describe.for(['on each route', 'before the routes'])('by method, mounted %s', (mount) => {
  async function startRoutes() {
    const { time, store } = await inMemory();
    const limit = byMethod(store);
    const app = proxiedApp().use(signIn);
    if (mount === 'before the routes') app.use(limit);
    for (const route of ['/notes/:id', '/tags']) app.all(route, mount === 'on each route' ? [limit, ok] : ok);
    return { time, api: await listen(app) };
  }

  test('each method has its own limit a minute', async () => {
    const { time, api } = await startRoutes();
    const limits = { GET: 120, POST: 30, PUT: 30, PATCH: 30, DELETE: 10, OPTIONS: 60 };
    for (const [method, limit] of Object.entries(limits)) {
      expect(await api.tally(limit + 1, '/notes/1', { method }), method).toEqual({ 200: limit, 429: 1 });
    }
    expect((await api.send('/notes/1', { method: 'HEAD' })).status).toBe(429);
    time.now += MINUTE;
    expect((await api.send('/notes/1', { method: 'HEAD' })).headers['x-ratelimit-remaining']).toBe('119');
  });

  test('each caller and route has its own counter, and a route is a pattern', async () => {
    const { api } = await startRoutes();
    const remove = (key: string) => ({ method: 'DELETE', headers: signedIn(key) });
    await api.tally(10, '/notes/1', remove('demo-free'));
    expect((await api.send('/notes/2', remove('demo-free'))).status).toBe(429);
    expect((await api.send('/tags', remove('demo-free'))).status).toBe(200);
    expect((await api.send('/notes/1', remove('demo-pro'))).status).toBe(200);
  });
});
