import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { accepts, eventually, freePort, startServer } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { SERVE, serve } from './serve.js';
import { check, command, POLICY, policyFile, send, serverFor, TOKEN } from './support.js';

function failure(args, policy = POLICY) {
  const all = [...SERVE, '--policy', policyFile(policy), '--port', '0', ...args];
  const { status, stderr } = spawnSync(process.execPath, all, { encoding: 'utf8', env: {}, timeout: 20_000 });
  return { status, stderr };
}

test('SIGHUP applies a new policy to the same counters, and keeps the old one if the new is bad', async () => {
  const { url, adminUrl, child, file, says } = await serve();
  await check(url, { cost: 3 });
  writeFileSync(file, POLICY.replace('3/1h', '10/1h'));
  child.kill('SIGHUP');
  await says(/Reloaded/);
  expect(await check(url)).toMatchObject({ limit: 10, remaining: 6 });

  writeFileSync(file, POLICY.replace('3/1h', 'many'));
  child.kill('SIGHUP');
  await says(/policy\.yaml:8.*stays in force/s);
  writeFileSync(file, 'rules: [{ name: api, limit: 1/1h, count: failures }]');
  child.kill('SIGHUP');
  await says(/needs the response.*stays in force/s);
  expect(await check(url)).toMatchObject({ limit: 10, remaining: 5 });

  expect((await send(`${adminUrl}/metrics`)).text).toContain('api_rate_limit_check_duration_seconds_count 3');
  const { rules } = (await command(adminUrl, { action: 'overview' })).json;
  expect(rules[0]).toMatchObject({
    allowed: 3,
    sentences: expect.arrayContaining(['Allows anyone else: 10 in any hour.']),
  });
});

test('SIGTERM answers the request under way, takes no new connection, and exits with 0', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const { url, port, child, says } = await serve(['--redis', redis.url]);
  const agent = new Agent({ keepAlive: true });
  const slow = request(`${url}/v1/check`, { method: 'POST', agent, headers: { Expect: '100-continue' } });
  await once(slow, 'continue');
  await send(`${url}/healthz`, { agent });

  const exit = once(child, 'exit');
  child.kill('SIGTERM');
  await says(/Finishing/);
  await eventually(async () => !(await accepts(port)));
  child.kill('SIGTERM');
  const [response] = await once(slow.end('{"method":"GET","path":"/api","address":"::1"}'), 'response');
  expect(await json(response)).toMatchObject({ allowed: true, remaining: 2 });
  expect(await exit).toEqual([0, null]);
});

test('two services on one Redis share a limit, and go on deciding without it', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const one = await serve(['--redis', redis.url]);
  const other = await serve([], { HEADGATE_REDIS_URL: redis.url });
  await check(one.url, { cost: 2 });
  expect(await check(other.url)).toMatchObject({ remaining: 0, degraded: false });
  expect((await send(`${one.adminUrl}/healthz`)).json).toEqual({ status: 'ok', store: 'redis' });

  await redis.stop();
  expect(await check(one.url, { address: '203.0.113.8' })).toMatchObject({ allowed: true, degraded: true });
  expect(await send(`${one.adminUrl}/healthz`)).toMatchObject({ status: 200, json: { status: 'degraded' } });
  expect((await send(`${one.adminUrl}/metrics`)).text).toContain('api_rate_limit_store_up{store="redis"} 0');
  const reset = await command(one.adminUrl, { action: 'reset', query: 'acme' });
  expect(reset).toMatchObject({ status: 503, json: { message: expect.stringContaining('Redis is unavailable') } });
});

test('SIGTERM writes what was admitted in an outage, or says that it could not', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const [early, late] = [await serve(['--redis', redis.url]), await serve(['--redis', redis.url])];
  for (const { url } of [early, late]) await eventually(async () => !(await check(url, { id: url })).degraded);
  redis.freeze();
  for (const { url } of [early, late]) expect((await check(url)).degraded).toBe(true);
  expect(await check(late.url, { id: 'late', cost: 2 })).toMatchObject({ allowed: true, degraded: true });

  await early.stop('SIGTERM');
  expect(early.output()).toMatch(/closed while Redis was down/);
  redis.thaw();
  await late.stop('SIGTERM');
  const next = await serve(['--redis', redis.url]);
  await eventually(async () => !(await check(next.url, { id: next.url })).degraded);
  expect(await check(next.url, { id: 'late' })).toMatchObject({ allowed: true, remaining: 0 });
});

test('says so when Redis refuses the database in the URL', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const { url, says } = await serve(['--redis', `${redis.url}/99`]);
  await says(/Counting in database 0, .* out of range/);
  await eventually(async () => !(await check(url)).degraded);
  expect(await redis.call('INFO', 'keyspace')).toContain('db0:keys');
});

test('goes on deciding when the readers of its output have gone', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const { url, child } = await serve(['--redis', redis.url, '--log-refusals']);
  await eventually(async () => !(await check(url, { cost: 0 })).degraded);
  for (const stream of [child.stdout, child.stderr]) await once(stream.destroy(), 'close');

  // The outage is logged to standard error, and the refusal to standard output.
  await redis.stop();
  expect(await check(url, { cost: 3 })).toMatchObject({ allowed: true, degraded: true });
  expect((await check(url)).allowed).toBe(false);
  const exit = once(child, 'exit');
  child.kill('SIGTERM');
  expect(await exit).toEqual([0, null]);
});

test('goes on deciding when every write to its log file fails', async () => {
  const [file, port] = [policyFile(), await freePort()];
  const readOnly = openSync(file, 'r');
  onTestFinished(() => closeSync(readOnly));
  const args = [...SERVE, '--policy', file, '--port', String(port), '--log-refusals'];
  const server = await startServer(process.execPath, args, port, { env: {}, stdio: ['ignore', readOnly, readOnly] });
  onTestFinished(() => server.stop());
  expect((await check(`http://127.0.0.1:${port}`, { cost: 4 })).allowed).toBe(false);
  expect((await check(`http://127.0.0.1:${port}`)).allowed).toBe(true);
});

test("tokens come from the environment, and one port's does not open the other", async () => {
  const env = { HEADGATE_TOKEN: TOKEN, HEADGATE_ADMIN_TOKEN: `admin-${TOKEN}` };
  const { url, adminUrl, output, says } = await serve(['--log-refusals'], env);
  const as = (token) => ({ Authorization: `Bearer ${token}` });
  expect((await check(url, { id: 'a\u001b[2J', cost: 9 }, as(TOKEN))).allowed).toBe(false);
  expect((await send(`${adminUrl}/metrics`, { headers: as(TOKEN) })).status).toBe(401);
  expect((await send(`${adminUrl}/metrics`, { headers: as(env.HEADGATE_ADMIN_TOKEN) })).status).toBe(200);
  expect(JSON.parse((await says(/^\{.*\}$/m))[0])).toMatchObject({ rule: 'api', client: 'id:a\u001b[2J' });
  expect(output()).not.toContain(TOKEN);
});

test.each([
  [['--host', '0.0.0.0'], /--host 0\.0\.0\.0 .* needs --token/],
  [['--admin-port', '0', '--admin-host', '::', '--token', TOKEN], /needs --admin-token/],
  [['--token', 'hunter2'], /^(?!.*hunter2).*--token must be 16/s],
  [['--port', '80a'], /whole number/],
])('refuses %j as wrong usage', (args, message) => {
  expect(failure(args)).toEqual({ status: 2, stderr: expect.stringMatching(message) });
});

test('refuses at start-up a rule that needs the response', () => {
  expect(failure([], 'rules: [{ name: login, limit: 5/1m, count: failures }]')).toEqual({
    status: 1,
    stderr: expect.stringMatching(/rule "login" has `count: failures`, which needs the response/),
  });
});

test.each([
  ['rules: [{ name: chat, limit: 5/1m, tiers: { pro: [{ algorithm: concurrency, limit: 2 }] } }]', 'rule "chat"'],
  ['{ preflight: { algorithm: concurrency, limit: 2 }, rules: [{ limit: 5/1m }] }', 'preflight'],
])('refuses at start-up a concurrency limit: %s', (policy, place) => {
  expect(failure([], policy)).toEqual({
    status: 1,
    stderr: expect.stringContaining(`${place} has a concurrency limit`),
  });
});

test('says that a port is taken, and exits', async () => {
  const { port } = new URL(await serverFor(() => {}));
  expect(failure(['--admin-port', port])).toEqual({ status: 1, stderr: expect.stringContaining(`port ${port}`) });
});
