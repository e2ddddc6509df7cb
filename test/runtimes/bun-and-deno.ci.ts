import { describe, expect, onTestFinished, test } from 'vitest';
import { send } from '../service/support.js';
import { startRedis } from '../support/redis.js';
import { forged, fromManual, refusedAfter, serveOn, statusesOf } from './support.js';

/** `listenOn` moves a program's server to a loopback port. `serve` is the code that serves a Hono `app`. */
const RUNTIMES = [
  {
    runtime: 'bun',
    marker: '// Bun\n',
    listenOn: (code, port) => code.replace('Bun.serve({', `Bun.serve({ hostname: '127.0.0.1', port: ${port},`),
    serve: 'Bun.serve({ fetch: app.fetch });',
  },
  {
    runtime: 'deno',
    marker: '// Deno\n',
    listenOn: (code, port) => code.replace('Deno.serve(', `Deno.serve({ hostname: '127.0.0.1', port: ${port} },`),
    serve: 'Deno.serve(app.fetch);',
  },
];

describe.each(RUNTIMES)('on $runtime', ({ runtime, marker, listenOn, serve }) => {
  const start = (code) => serveOn(runtime, (port) => listenOn(code, port));
  const hono = (setUp, options) =>
    start(`import { rateLimit } from 'headgate/hono';
      import { Hono } from 'hono';
      ${setUp}
      const app = new Hono().use(rateLimit(${options}));
      app.get('/', (c) => c.json({ degraded: c.get('rateLimit').degraded }));
      ${serve}`);

  test("the manual's server limits each connection's address", async () => {
    const url = await start(`import { rateLimit } from 'headgate/fetch';\n${fromManual(marker)}`);
    expect(await statusesOf(url, 101, forged)).toEqual(refusedAfter(100));
    expect(await send(url)).toMatchObject({
      json: { error: 'Too Many Requests' },
      headers: { 'retry-after': expect.any(String) },
    });
    const other = await send(url, { localAddress: '127.0.0.2' });
    expect(other).toMatchObject({ text: 'Hello', headers: { 'x-ratelimit-remaining': '99' } });
  });

  test("the Hono adapter finds the connection's address by itself", async () => {
    const url = await hono('', "{ limit: '2/1h' }");
    expect(await statusesOf(url, 3, forged)).toEqual(refusedAfter(2));
    expect((await send(url, { localAddress: '127.0.0.2' })).status).toBe(200);
  });

  test('two servers share a limit on Redis, and go on without it', async () => {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    const setUp = `import { redisStore } from 'headgate/redis';
      import { Redis } from 'ioredis';
      const store = redisStore({ client: new Redis('${redis.url}'), timeout: '5s' });`;
    const options = "{ name: 'api', store, limit: '2/1h' }";
    const [one, other] = [await hono(setUp, options), await hono(setUp, options)];
    expect((await send(one)).json).toEqual({ degraded: false });
    expect(await statusesOf(other, 2)).toEqual(refusedAfter(1));
    await redis.stop();
    expect((await send(one, { localAddress: '127.0.0.2' })).json).toEqual({ degraded: true });
  });
});
