import { EdgeVM } from '@edge-runtime/vm';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { describe, expect, test, vi } from 'vitest';
import * as forFetch from '../../src/adapters/fetch.js';
import { rateLimit } from '../../src/adapters/hono.js';
import * as forNode from '../../src/adapters/node.js';
import { listen } from './client.js';

const ok = (c) => c.text('ok');
const address = () => '203.0.113.7';
const redirect = () => Response.redirect('https://example.com/', 307);

describe('Hono', () => {
  test('an immutable response gets the headers, and so does an error', async () => {
    const app = new Hono().use(rateLimit({ limit: '9/1m', address })).get('/away', redirect);
    app.get('/broken', () => JSON.parse('{')).onError((_error, c) => c.text('Error', 500));
    const [away, broken] = [await app.request('/away'), await app.request('/broken')];
    expect([away.status, away.headers.get('location'), away.headers.get('x-ratelimit-remaining')]).toEqual([
      307,
      'https://example.com/',
      '8',
    ]);
    expect([broken.status, broken.headers.get('x-ratelimit-remaining')]).toEqual([500, '7']);
  });

  test("a refusal keeps earlier middleware's headers", async () => {
    const app = new Hono().use(async (c, next) => {
      c.header('access-control-allow-origin', '*');
      await next();
    });
    const { status, headers } = await app.use(rateLimit({ limit: '0/1m', address })).request('/');
    expect([status, headers.get('access-control-allow-origin')]).toEqual([429, '*']);
  });

  test('a global mount knows the route', async () => {
    const app = new Hono().use(rateLimit({ limit: '1/1m', per: 'route', address }));
    app.get('/a/me', ok).get('/a/:id', ok).get('/files/*', ok);
    const statuses = [];
    for (const path of ['/a/1', '/a/2', '/a/me', '/files/x', '/x', '/y'])
      statuses.push((await app.request(path)).status);
    expect(statuses).toEqual([200, 429, 200, 200, 404, 429]);
  });

  test.each([
    ['Bun', { requestIP: () => ({ address: '203.0.113.7' }) }],
    ['Deno', { remoteAddr: { hostname: '203.0.113.7' } }],
  ])("it reads the address from an env shaped as %s's", async (_runtime, env) => {
    const limiter = rateLimit({ limit: '2/1m' });
    await new Hono().use(limiter).get('/', ok).request('/', {}, env);
    expect((await limiter.peek('default', '203.0.113.7')).remaining).toBe(1);
  });

  test('on a platform with no address it asks for a source', async () => {
    const app = new Hono().use(rateLimit({ limit: '2/1m' })).onError((error, c) => c.text(error.code, 500));
    expect(await (await app.request('/')).text()).toBe('NO_ADDRESS');
  });
});

describe('Fetch', () => {
  test('set-up asks for a source of addresses', () => {
    expect(() => forFetch.rateLimit({ limit: '1/1m' })).toThrow(expect.objectContaining({ code: 'NO_ADDRESS' }));
  });

  test('a handler keeps its arguments, and may give an immutable response, an error or nothing', async () => {
    const limited = forFetch.rateLimit({ limit: '9/1m', trustProxy: 1, count: 'successes' });
    const call = (handler) => limited(handler)(new Request('https://example.com/'), { params: 7 });
    expect(await (await call((_request, { params }) => Response.json(params))).json()).toBe(7);
    expect((await call(redirect)).headers.get('x-ratelimit-remaining')).toBe('7');
    expect((await call(() => Response.error())).type).toBe('error');
    expect(await call(() => undefined)).toBeUndefined();
  });
});

test('on node:http a callback that throws is logged and answered with 500', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const limited = forNode.rateLimit({ limit: () => JSON.parse('{') });
  expect(await (await listen(limited((_request, response) => response.end()))).statuses('/')).toEqual([500]);
  expect(logged).toHaveBeenCalledTimes(1);
  logged.mockRestore();
});

test('the core, /hono and /fetch bundle for an edge runtime, and run there with no Node built-ins', async () => {
  const contents = `
    import { Hono } from 'hono';
    import { tokenBucket } from './src/index.js';
    import * as forHono from './src/adapters/hono.js';
    import * as forFetch from './src/adapters/fetch.js';
    const options = {
      limit: tokenBucket({ capacity: 1, refill: '1/1h' }),
      paths: ['/café'],
      key: (_request, { address }) => address,
      trustProxy: 1,
      exempt: { addresses: ['10.0.0.0/8'], tokens: ['a-long-service-token'] },
    };
    const app = new Hono().use(forHono.rateLimit(options)).get('*', (c) => c.text('ok'));
    const handlers = [app.fetch, forFetch.rateLimit(options)(() => new Response('ok'))];
    globalThis.run = async () => {
      const seen = [typeof process, typeof Buffer];
      const headers = { 'x-forwarded-for': '2001:db8::1', 'x-service-token': 'wrong' };
      for (const handler of handlers) {
        for (const path of ['/café', '//CAFÉ']) {
          const response = await handler(new Request('https://example.com' + path, { headers }));
          seen.push(response.status + ' ' + response.headers.get('x-ratelimit-remaining'));
        }
      }
      return seen.join();
    };`;
  const stdin = { contents, resolveDir: process.cwd() };
  const { outputFiles } = await build({
    stdin,
    bundle: true,
    write: false,
    platform: 'browser',
    conditions: ['worker'],
  });
  const edge = new EdgeVM();
  edge.evaluate(outputFiles[0].text);
  expect(await edge.evaluate('run()')).toBe('undefined,undefined,200 0,429 0,200 0,429 0');
});
