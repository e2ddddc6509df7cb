import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import express from 'express';
import Fastify from 'fastify';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { rateLimit as fastifyLimit } from '../../src/adapters/fastify/index.js';
import { Board } from '../../src/dashboard/board.js';
import { dashboard } from '../../src/dashboard/index.js';
import { Leaders } from '../../src/dashboard/leaders.js';
import { PAGE } from '../../src/dashboard/page.js';
import { plainEngine } from '../../src/http/plain-request.js';
import { command, scratch, send, serverFor, TOKEN } from './support.js';

const STATE = { action: 'state' };
const signedIn = { 'Headgate-Token': TOKEN };

function boardFor(options) {
  const engine = plainEngine(options);
  const board = new Board();
  board.show([engine]);
  return { engine, board };
}

describe('what the page shows', () => {
  test('is the last ten minutes, by second, rule and client', async () => {
    vi.useFakeTimers({ now: 1_800_000_030_000 });
    onTestFinished(() => vi.useRealTimers());
    const { engine, board } = boardFor({ rules: [{ name: 'a', limit: '1/1d' }] });
    const request = (id, path = '/') => engine.check({ method: 'GET', path, address: '203.0.113.7', id });
    for (const id of ['ann', 'ann', 'bob', 'bob']) request(id);
    vi.advanceTimersByTime(120_000);
    request('bob', '/last?token=secret');

    const { timeline, ...state } = await board.run(STATE);
    expect(state).toMatchObject({
      allowed: 2,
      refused: 3,
      rules: [{ name: 'a', covers: 'All requests', limits: ['1 in any day'], allowed: 2, refused: 3 }],
      clients: [
        { client: 'id:bob', refused: 2, request: 'GET /last', address: '203.0.113.7' },
        { client: 'id:ann', refused: 1 },
      ],
      stores: [{ kind: 'memory', up: true, keys: 2 }],
    });
    expect(timeline.map((column) => column.at(-121))).toEqual([1_800_000_030, 2, 2]);
    expect(timeline.map((column) => column.at(-1))).toEqual([1_800_000_150, 0, 1]);

    vi.advanceTimersByTime(480_000);
    expect(await board.run(STATE)).toMatchObject({
      allowed: 0,
      refused: 1,
      clients: [{ client: 'id:bob', refused: 1 }],
    });
  });

  test('one heavy client stands out of a crowd, in bounded memory', () => {
    const leaders = new Leaders(10);
    for (let call = 0; call < 10_000; call++) leaders.add(call % 10 === 0 ? 'heavy' : `one-off ${call}`, undefined);
    expect(leaders.top(1)).toMatchObject([{ key: 'heavy', count: 1000 }]);
    expect(leaders.top(Infinity).length).toBeLessThanOrEqual(20);
  });

  test('a listed client can be looked up and reset where a function chooses the limit', async () => {
    const { engine, board } = boardFor({ per: 'method', limit: ({ method }) => (method === 'GET' ? '9/1h' : '1/1h') });
    const request = (method) => engine.check({ method, path: '/', address: '203.0.113.7' }).allowed;
    expect(['GET', 'GET', 'PUT', 'PUT'].map(request)).toEqual([true, true, true, false]);
    const target = { rule: '0/default', by: 'client', value: '203.0.113.7' };
    expect(await board.run({ action: 'peek', ...target })).toMatchObject({ allowed: false, limits: [{ limit: 1 }] });
    expect(await board.run({ action: 'reset', ...target })).toMatchObject({ allowed: true });
    await board.run({ action: 'block', ...target, duration: '1h' });
    expect(request('GET')).toBe(false);
  });

  test('a key shows only as its digest, by which it can be reset', async () => {
    const { engine, board } = boardFor({ limit: '1/1h', key: () => 'a-secret', per: ['method', 'route'] });
    const request = () => engine.check({ method: 'PUT', path: '/', address: '203.0.113.7' }).allowed;
    expect([request(), request()]).toEqual([true, false]);
    const state = await board.run(STATE);
    expect(JSON.stringify(state)).not.toContain('a-secret');
    const [{ rule, client, route }] = state.clients;
    expect(await board.run({ action: 'peek', rule, by: 'key', value: 'a-secret' })).toMatchObject({ allowed: false });
    await board.run({ action: 'reset', rule, by: 'client', value: client, route });
    expect(request()).toBe(true);
  });
});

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

    const { rules, clients } = await run(STATE);
    expect(rules.map(({ refused }) => refused)).toEqual([0, 1]);
    const [{ rule, client, route }] = clients;
    await run({ action: 'reset', rule, by: 'client', value: client, route });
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
    expect((await command(`${url}/limits`, STATE, signedIn)).json.rules).toHaveLength(1);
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
    const status = async (headers) => (await command(url, STATE, headers)).status;
    expect(await status({ cookie: 'admin', Host: 'admin.example.com:8443' })).toBe(200);
    expect(await status({ cookie: 'admin', Host: 'rebound.example' })).toBe(421);
    expect(await status({ cookie: 'truthy' })).toBe(403);
    expect((await send(url)).status).toBe(403);
  });

  test('a command from another site, or a wrong one, changes nothing', async () => {
    const engine = plainEngine({ limit: '1/1h' });
    const url = await serverFor(dashboard(engine, { authorize: () => true }));
    const block = { action: 'block', rule: '0/default', by: 'address', value: '203.0.113.7', duration: '1h' };
    const refused = [
      [403, block, { Origin: 'http://127.0.0.1:1' }],
      [403, block, { 'Sec-Fetch-Site': 'cross-site' }],
      [415, block, { 'Content-Type': 'text/plain' }],
      [400, { ...block, duration: '60' }],
      [400, { ...block, value: 'nobody' }],
      [400, { ...block, by: 'request' }],
      [400, { ...block, rule: 'gone' }],
      [400, { ...block, action: 'drop' }],
    ];
    for (const [status, body, headers] of refused) expect((await command(url, body, headers)).status).toBe(status);
    expect((await engine.peek('default', '203.0.113.7')).allowed).toBe(true);
    expect((await command(url, block, { Origin: url })).json).toMatchObject({ allowed: false, reason: 'blocked' });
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
