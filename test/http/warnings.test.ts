import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import express from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import * as forFastify from '../../src/adapters/fastify/index.js';
import * as forHono from '../../src/adapters/hono.js';
import { memoryStore } from '../../src/index.js';
import { scratchFolder } from '../docs/pages.js';
import { listen, times } from './client.js';
import { webListener } from './frameworks.js';

const limit = '9/1m';
const ok = (_request, response) => response.end('ok');

let warn;
beforeEach(() => {
  warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
});
afterEach(() => vi.restoreAllMocks());

test('tests that each make an application and call it at once are not logged', async () => {
  for (let made = 0; made < 3; made++) {
    const app = new Hono().use(forHono.rateLimit({ limit, address: () => '203.0.113.7' }));
    expect((await app.get('/', (c) => c.text('ok')).request('/')).status).toBe(200);
  }
  expect(warn).not.toHaveBeenCalled();
});

test('middleware made for each request is logged once, unless it is kept or shares a store', async () => {
  const store = memoryStore();
  let kept;
  const makers = {
    '/kept': () => (kept ??= rateLimit({ limit })),
    '/shared': () => rateLimit({ name: 'shared', store, limit }),
    '/fresh': () => rateLimit({ name: 'fresh', limit }),
  };
  const { statuses } = await listen(express().use((req, res, next) => makers[req.path]()(req, res, next), ok));
  await statuses(...times(3, '/kept'), ...times(3, '/shared'));
  expect(warn).not.toHaveBeenCalled();
  await statuses(...times(4, '/fresh'));
  expect(warn.mock.calls).toEqual([[expect.stringContaining('Call it once, at start-up')]]);
});

describe.each([
  ['Express', (options) => listen(express().use('/api', rateLimit(options), ok))],
  ['Hono', (options) => listen(webListener(new Hono().use('/api/*', forHono.rateLimit(options)).fetch))],
  [
    'Fastify',
    async (options) => {
      const routes = async (scope) => void scope.register(forFastify.rateLimit(options)).get('/:any', async () => 'ok');
      return listen((await Fastify().register(routes, { prefix: '/api' }).ready()).server);
    },
  ],
])('mounted at /api on %s', (_name, serve) => {
  const general = { name: 'general', limit };

  test.each([
    ['no rule can apply', [{ paths: ['/admin/*'], limit }], 1],
    ['a rule is written relative to the mount', [general, { paths: ['/login'], limit }], 1],
    ['a rule may be for another mount', [general, { paths: ['/admin/*'], limit }], 0],
    ['the paths are whole', [{ paths: ['/API/users/:id'], limit }], 0],
    ['a parameter or a wildcard covers the mount', [{ paths: ['/:any/login', '/*'], limit }], 0],
  ])('where %s, %# logs as it should', async (_case, rules, lines) => {
    await (await serve({ rules })).statuses('/api/login', '/api/login');
    expect(warn.mock.calls).toEqual(times(lines, [expect.stringContaining('whole paths')]));
  });
});

test.each(['express', 'express-rate-limit'])(
  'headgate/%s logs once that a cluster worker counts alone',
  async (entry) => {
    const file = `${scratchFolder()}/cluster.mjs`;
    const program = `
    import cluster from 'node:cluster';
    import { rateLimit } from 'headgate/${entry}';
    const options = { limit: ${entry === 'express' ? "'9/1m'" : 9} };
    for (const limit of [rateLimit(options), rateLimit(options)]) {
      await null;
      const request = { method: 'GET', url: '/', headers: {}, ip: '203.0.113.7' };
      await new Promise((next) => limit(request, { setHeader() {} }, next));
    }
    if (cluster.isPrimary) cluster.fork();
    else cluster.worker.disconnect();`;
    writeFileSync(file, program);
    const { stderr } = await promisify(execFile)(process.execPath, [file]);
    expect(stderr.trim().split('\n')).toEqual([expect.stringContaining('cluster worker')]);
  },
);
