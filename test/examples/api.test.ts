import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../support/postgres.js';
import { eventually, freePort } from '../support/process.js';
import { ownRedis, signedIn, startExample } from './support.js';

/** Runs each curl line in `text` as a user would paste it, and gives the statuses. */
async function runCurlLines(text: string) {
  const statuses: number[] = [];
  for (const line of text.match(/curl .*/g) ?? []) {
    const { stdout } = await promisify(exec)(line, { env: { PATH: process.env.PATH } });
    statuses.push(Number(stdout.split(' ')[1]));
  }
  return statuses;
}

test('GET /api/users allows 100 per 15 minutes, and the metrics say so', async () => {
  const example = await startExample('api');
  await eventually(() => example.output().includes('curl'));
  expect(await runCurlLines(example.output())).toEqual([200]);
  expect(await example.tally(100, '/api/users')).toEqual({ 200: 99, 429: 1 });

  const { status, headers } = await example.send('/api/users');
  expect(status).toBe(429);
  expect(headers).toMatchObject({ 'x-ratelimit-limit': '100', 'ratelimit-policy': '"users";q=100;w=900' });
  expect((await example.send('/metrics')).body).toMatch(/^api_rate_limited_total{endpoint="\/api\/users".*} 2$/m);

  await example.stop('SIGINT');
  expect(example.child.exitCode).toBe(0);
});

test('every line of the tour works, and only support can unlock', async () => {
  const example = await startExample('api');
  const statuses = await runCurlLines((await example.send('/')).body);
  expect(statuses).toEqual([200, 200, 200, 200, 200, 200, 200, 401, 200, 200, 200]);

  const json = { email: 'demo@example.com', address: '127.0.0.1' };
  const unlock = async (call: object) => (await example.send('/support/unlock', { json, ...call })).status;
  expect(await unlock({})).toBe(401);
  expect(await unlock({ headers: signedIn('demo-pro') })).toBe(403);
  expect(await unlock({ headers: signedIn('demo-support'), json: { ...json, address: 'nowhere' } })).toBe(400);

  const malformed = await example.send('/api/login', { json: 'no object' });
  expect(malformed).toMatchObject({ status: 400, body: expect.not.stringContaining('node_modules') });
});

async function ownPostgres() {
  const server = await startPostgres();
  onTestFinished(server.stop);
  return server;
}

test.each(['Redis', 'Postgres'])('two copies on one %s share the limit, and stop cleanly', async (store) => {
  const urls = store === 'Redis' ? [(await ownRedis()).url] : ['', (await ownPostgres()).url];
  const copies = [await startExample('api', ...urls), await startExample('api', ...urls)];
  await eventually(() => copies[0].output().includes(`counting in ${store}.`));
  const counts = await Promise.all(copies.map((copy) => copy.tally(60, '/api/users')));
  expect(counts[0][200] + counts[1][200]).toBe(100);
  for (const copy of copies) {
    await copy.stop('SIGTERM');
    expect(copy.child.exitCode).toBe(0);
  }
});

test('it serves while its Redis is down, and uses it once it is up', async () => {
  const port = await freePort();
  const example = await startExample('api', `redis://127.0.0.1:${port}`);
  const reset = async () => (await example.send('/api/password-reset', { json: { email: 'a@example.com' } })).status;
  expect(await example.tally(101, '/api/users')).toEqual({ 200: 100, 429: 1 });
  expect(await reset()).toBe(503);

  const redis = await ownRedis({ port });
  await eventually(async () => (await reset()) === 200);

  await redis.kill();
  await example.stop('SIGTERM');
  expect(example.child.exitCode).toBe(0);
});
