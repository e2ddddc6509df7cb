import { cpSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { API_KEY, scratch, send, serverFor, serviceFor } from '../service/support.js';
import { eventually, freePort, startServer } from '../support/process.js';
import { forged, fromManual, refusedAfter, statusesOf, writeFiles } from './support.js';

/** Debian's Laravel with the manual's middleware, which asks the service at `serviceUrl`. */
async function laravel(serviceUrl, edit = (code) => code) {
  const [folder, port] = [scratch(), await freePort()];
  cpSync('test/runtimes/laravel', folder, { recursive: true });
  const middleware = fromManual('class Headgate').replace('http://127.0.0.1:8429', serviceUrl);
  writeFiles(folder, { 'Headgate.php': edit(middleware) });
  const env = { PATH: process.env.PATH };
  const server = await startServer('php', ['-S', `127.0.0.1:${port}`], port, { cwd: folder, env });
  onTestFinished(() => server.stop());
  return { ...server, url: `http://127.0.0.1:${port}` };
}

const withService = async (options) => laravel((await serviceFor(options)).url);

test('adds the headers to an allowed response, and passes a refusal on', async () => {
  const { url } = await withService();
  const first = await send(`${url}/api/things`);
  expect(first).toMatchObject({ text: 'from the handler', headers: { 'x-ratelimit-remaining': '2' } });
  expect(await statusesOf(`${url}/api/things`, 3, forged)).toEqual(refusedAfter(2));
  const { json, headers } = await send(`${url}/api/things`);
  expect(json).toMatchObject({ error: 'Too Many Requests', retry_after: Number(headers['retry-after']) });
  expect((await send(`${url}/api/things`, { localAddress: '127.0.0.2' })).status).toBe(200);
  expect((await send(`${url}/api/things`, { localAddress: '127.0.0.66' })).status).toBe(403);
});

test('limits every spelling of a request that reaches the route', async () => {
  const { url } = await withService({ policy: 'rules: [{ methods: [DELETE], paths: [/api/login], limit: 0/1h }]' });
  for (const path of ['/api/login', '/index.php/api/login', '/index.php/api/login/?a=1', '/api/%6cogin']) {
    expect((await send(url, { method: 'DELETE', path })).status, path).toBe(429);
  }
  const form = { body: '_method=DELETE', headers: { 'Content-Type': 'application/x-www-form-urlencoded' } };
  expect((await send(`${url}/api/login`, form)).status).toBe(429);
  expect((await send(`${url}/api/login`, { method: 'DELETE', headers: { Note: 'caf\xe9' } })).status).toBe(429);
  expect((await send(`${url}/api/login`)).status).toBe(200);
});

test('counts users with 64-bit ids and integer plans', async () => {
  const { url } = await withService({ policy: 'rules: [{ limit: 1/1h, tiers: { 2: 2/1h } }]' });
  const as = (id, plan) => `${url}/?user=${encodeURIComponent(`{"id":${id},"plan":${plan}}`)}`;
  expect(await statusesOf(as('9007199254740993', 2), 3)).toEqual(refusedAfter(2));
  expect(await statusesOf(as('9007199254740992', null), 2)).toEqual(refusedAfter(1));
});

test("knows the policy's callers by their keys", async () => {
  const { url } = await withService();
  const { headers } = await send(`${url}/api/things`, { headers: { 'X-API-Key': API_KEY } });
  expect(headers['x-ratelimit-plan']).toBe('pro');
});

test.each([
  ['is down', async () => `http://127.0.0.1:${await freePort()}`],
  ['hangs', () => serverFor(() => {})],
  ['drops the connection', () => serverFor((request) => request.socket.resetAndDestroy())],
  ['answers 502', () => serverFor((_, response) => response.writeHead(502).end())],
])('fails open, and reports it, when the service %s', async (_, service) => {
  const { url, output } = await laravel(await service());
  expect(await send(`${url}/api/things`)).toMatchObject({ status: 200, text: 'from the handler' });
  await eventually(() => output().includes('reported: '));
});

test('fails closed after the change that the manual gives', async () => {
  const closed = (code) => code.replace(/return \$next\(\$request\); \/\/ To fail closed: /, '');
  const { url } = await laravel(`http://127.0.0.1:${await freePort()}`, closed);
  expect((await send(`${url}/api/things`)).status).toBe(503);
});

test('does not fail open for a request that is too large to ask about', async () => {
  const { url } = await withService();
  const answer = await send(`${url}/api/things`, { headers: { Padding: '"'.repeat(40_000) } });
  expect(answer).toMatchObject({ status: 500, text: expect.stringContaining('413') });
});
