import { once } from 'node:events';
import { get } from 'node:http';
import { describe, expect, test } from 'vitest';
import { send } from '../service/support.js';
import { serveOn } from './support.js';

/** `/state` tells how requests ended, how many are in their handler, and what is left of the limit. */
const APP = `
  import { rateLimit } from 'headgate/hono';
  import { Hono } from 'hono';
  const limit = rateLimit({ limit: '9/1m', count: 'failures', except: ['/state'] });
  const outcomes = [];
  let waiting = 0;
  limit.on('decision', ({ decision }) => decision.watch({ onEnd: (each) => outcomes.push(each), handlerTimeoutMs: 6e5 }));
  const chunk = new TextEncoder().encode('chunk');
  const streamOf = (chunks) => new ReadableStream({
    async pull(controller) {
      await new Promise((resolve) => setTimeout(resolve, 5));
      if (chunks-- > 0) controller.enqueue(chunk);
      else controller.close();
    },
  });
  const app = new Hono().use(limit);
  app.get('/whole', (c) => c.text('whole'));
  app.get('/stream', () => new Response(streamOf(3)));
  app.get('/endless', () => new Response(streamOf(Infinity)));
  app.get('/slow', async (c) => {
    waiting++;
    await new Promise((resolve) => c.req.raw.signal.addEventListener('abort', resolve));
    return c.text('late');
  });
  app.get('/state', async (c) => c.json({ outcomes, waiting, left: (await limit.peek('default', '127.0.0.1')).remaining }));
`;

describe.each([
  ['bun', (port) => `Bun.serve({ hostname: '127.0.0.1', port: ${port}, fetch: app.fetch });`],
  ['deno', (port) => `Deno.serve({ hostname: '127.0.0.1', port: ${port} }, app.fetch);`],
])('on %s', (runtime, serve) => {
  test('finished requests are refunded, and abandoned ones stay charged', async () => {
    const url = await serveOn(runtime, (port) => APP + serve(port));
    const state = () => expect.poll(async () => (await send(`${url}/state`)).json, { timeout: 10_000 });
    const open = (path) => get(url + path, { agent: false }).on('error', () => {});

    expect(await send(`${url}/whole`)).toMatchObject({ text: 'whole', headers: { 'content-length': '5' } });
    expect((await send(`${url}/stream`)).text).toBe('chunk'.repeat(3));
    await state().toMatchObject({ outcomes: ['finished', 'finished'], left: 9 });

    const endless = open('/endless');
    await once(endless, 'response');
    endless.destroy();
    const slow = open('/slow');
    await state().toMatchObject({ waiting: 1 });
    slow.destroy();
    await state().toMatchObject({ outcomes: ['finished', 'finished', 'abandoned', 'abandoned'], left: 7 });
  });
});
