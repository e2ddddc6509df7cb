import Fastify4 from 'fastify4';
import { Hono } from 'hono47';
import Koa from 'koa2';
import { expect, test } from 'vitest';
import * as forFastify from '../../src/adapters/fastify/index.js';
import * as forHono from '../../src/adapters/hono.js';
import * as forKoa from '../../src/adapters/koa.js';
import { listen } from './client.js';
import { webListener } from './frameworks.js';

const SPOOFING = ['1.1.1.1, 203.0.113.1', '2.2.2.2, 203.0.113.1', '203.0.113.2'].map((from) => ({ from }));

test('Fastify 4 has route rules, early answers and a safe address', async () => {
  const app = Fastify4({ trustProxy: true }).register(forFastify.rateLimit({ identify: () => undefined }));
  const config = { rateLimit: { limit: '1/1m' } };
  app.get('/', { config }, async () => 'ok');
  await app.post('/strict', { config, schema: { body: { type: 'object' } } }, async () => 'ok').ready();
  const { statuses } = await listen(app.server);
  expect(await statuses(...SPOOFING)).toEqual([200, 429, 200]);
  expect(await statuses(['/strict', { method: 'POST' }], ['/strict', { method: 'POST' }])).toEqual([400, 429]);
});

test('Hono 4.7 counts by route', async () => {
  const app = new Hono().use(forHono.rateLimit({ limit: '1/1m', per: 'route' }));
  app.get('/users/:id', (c) => c.text('ok')).get('/', (c) => c.text('ok'));
  expect(await (await listen(webListener(app.fetch))).statuses('/users/1', '/users/2', '/')).toEqual([200, 429, 200]);
});

test('Koa 2.10 has a safe address behind a proxy', async () => {
  const app = Object.assign(new Koa(), { proxy: true }).use(forKoa.rateLimit({ limit: '1/1m' }));
  app.use((ctx) => (ctx.body = 'ok'));
  expect(await (await listen(app.callback())).statuses(...SPOOFING)).toEqual([200, 429, 200]);
});
