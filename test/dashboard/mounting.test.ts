import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import express from 'express';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { rateLimit as fastifyLimit } from '../../src/adapters/fastify/index.js';
import { dashboard } from '../../src/dashboard/index.js';
import { PAGE } from '../../src/dashboard/page.js';
import { plainEngine } from '../../src/http/plain-request.js';
import { command, scratch, send, serverFor, TOKEN } from '../service/support.js';

const OVERVIEW = { action: 'overview' };
const signedIn = { 'Headgate-Token': TOKEN };

describe('mounted by an application', () => {
  test("works at any path, after a body parser, and on a framework's own routes", async () => {
    const limits = [rateLimit({ limit: '9/1h' }), rateLimit({ limit: '1/1h', per: 'route' })];
    const app = express()
      .use(express.json())
      .use('/admin/limits', dashboard(limits, { token: TOKEN }));
    const url = await serverFor(app.get('/users/:id', limits, (_req, res) => res.end()));
    const run = async (body) => (await command(`${url}/admin/limits`, body, signedIn)).json;
    await send(`${url}/users/1`);
    expect((await send(`${url}/users/2`)).status).toBe(429);

    const { rules, clients } = await run(OVERVIEW);
    expect(rules.map(({ refused }) => refused)).toEqual([0, 1]);
    const query = clients[0].client;
    expect((await run({ action: 'lookup', query })).rules[1]).toMatchObject({
      verdict: 'refused',
      usage: [{ label: '/users/:id: 1 in any hour', used: 1 }],
    });
    await run({ action: 'reset', query });
    expect((await send(`${url}/users/3`)).status).toBe(200);
    expect((await send(`${url}/admin/limits/`)).text).toBe(PAGE);
  });

  test('works on Fastify', async () => {
    const limit = fastifyLimit({ limit: '0/1h' });
    const page = dashboard(limit, { token: TOKEN });
    const app = Fastify();
    await app.register(limit);
    app.all(
      '/limits',
      { config: { rateLimit: false }, onRequest: (request, reply) => page(request.raw, reply.hijack().raw) },
      () => {},
    );
    onTestFinished(() => app.close());
    const url = await app.listen({ host: '127.0.0.1', port: 0 });
    expect((await command(`${url}/limits`, OVERVIEW, signedIn)).json.rules).toHaveLength(1);
  });

  test.each(['overview', 'blocks', 'lookup', 'reset', 'unblock', 'block'])('%s needs the token', async (action) => {
    const url = await serverFor(dashboard(plainEngine({ limit: '1/1h' }), { token: TOKEN }));
    const body = { action, query: 'acme', duration: '1h' };
    expect((await command(url, body)).status).toBe(401);
    expect((await command(url, body, signedIn)).status).toBe(200);
  });

  test('cannot be mounted unguarded', () => {
    const engine = plainEngine({ limit: '1/1h' });
    expect(() => dashboard(engine, { token: undefined })).toThrow(/needs a `token`/);
    expect(() => dashboard(engine, { token: '' })).toThrow(/token must be 16/);
    expect(() => dashboard({}, { token: TOKEN })).toThrow(/middleware cannot be/);
  });

  test('`authorize` admits only on true, and only under known host names', async () => {
    const authorize = async ({ headers }) => (headers.cookie === 'admin' ? true : headers.cookie);
    const url = await serverFor(dashboard(plainEngine({ limit: '1/1h' }), { authorize, hosts: ['Admin.example.com'] }));
    const status = async (headers) => (await command(url, OVERVIEW, headers)).status;
    expect(await status({ cookie: 'admin', Host: 'admin.example.com:8443' })).toBe(200);
    expect(await status({ cookie: 'admin', Host: 'rebound.example' })).toBe(421);
    expect(await status({ cookie: 'truthy' })).toBe(403);
    expect((await send(url)).status).toBe(403);
  });

  test('a command from another site, or a wrong one, changes nothing', async () => {
    const engine = plainEngine({ limit: '1/1h' });
    const url = await serverFor(dashboard(engine, { authorize: () => true }));
    const block = { action: 'block', rule: '0/default', query: '203.0.113.7', duration: '1h' };
    const refused = [
      [403, block, { Origin: 'http://127.0.0.1:1' }],
      [403, block, { 'Sec-Fetch-Site': 'cross-site' }],
      [415, block, { 'Content-Type': 'text/plain' }],
      [400, { ...block, duration: '60' }],
      [400, { ...block, query: '' }],
      [400, { ...block, query: { address: '203.0.113.7' } }],
      [400, { ...block, rule: 'gone' }],
      [400, { ...block, action: 'drop' }],
    ];
    for (const [status, body, headers] of refused) expect((await command(url, body, headers)).status).toBe(status);
    expect((await engine.peek('default', '203.0.113.7')).allowed).toBe(true);
    expect((await command(url, block, { Origin: url })).status).toBe(200);
    expect((await engine.peek('default', '203.0.113.7')).reason).toBe('blocked');
  });

  test.each([
    ['esm', "import { dashboard } from 'headgate/dashboard'; import { rateLimit } from 'headgate/express';"],
    ['cjs', "const { dashboard } = require('headgate/dashboard'), { rateLimit } = require('headgate/express');"],
  ])('serves the whole page from a bundle of the %s build, far from node_modules', (format, imports) => {
    const outfile = join(scratch(), format === 'esm' ? 'app.mjs' : 'app.cjs');
    const contents = `${imports}
      const page = dashboard(rateLimit({ limit: '1/s' }), { token: '${TOKEN}' });
      page({ method: 'GET', headers: {} }, { writeHead: () => ({ end: console.log }) });`;
    buildSync({ stdin: { contents, resolveDir: '.' }, bundle: true, minify: true, platform: 'node', format, outfile });
    expect(execFileSync(process.execPath, [outfile], { encoding: 'utf8' })).toBe(`${PAGE}\n`);
  });
});
