import { text } from 'node:stream/consumers';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { redisStore } from '../../src/stores/redis/index.js';
import { startRedis } from '../support/redis.js';
import { API_KEY, check, send, serverFor, serviceFor, TOKEN } from './support.js';

/** A gateway between a service and an upstream that notes what reaches it. */
export async function stack(start, { edit = undefined, ...options } = {}) {
  const service = await serviceFor(options);
  const reached = [];
  const application = await serverFor(async (request, response) => {
    const { method, url, headers } = request;
    reached.push({ method, url, headers, body: await text(request) });
    response.writeHead(url.endsWith('/private') ? 403 : 200).end('from the application');
  });
  const url = await start({ service: service.url, application, token: options.token, edit });
  return { url, service, reached };
}

/** The tests that every gateway must pass with its shipped configuration. The options say where one differs. */
export function testGateway(start, { token = undefined, addsHeaders = true, failsClosedWith = 503 } = {}) {
  test('each request is charged once, and the one too many gets a true 429', async () => {
    const { url, reached } = await stack(start, { token });
    for (const remaining of ['2', '1', '0']) {
      expect(await send(`${url}/api/things?page=2`, { headers: { Host: 'api.example.com' } })).toMatchObject({
        status: 200,
        text: 'from the application',
        headers: addsHeaders ? { 'x-ratelimit-remaining': remaining, 'ratelimit-policy': '"api";q=3;w=3600' } : {},
      });
    }
    const { status, headers, json } = await send(`${url}/api/things.html`);
    expect(status).toBe(429);
    expect(headers).toMatchObject({
      'x-ratelimit-limit': '3',
      'x-ratelimit-remaining': '0',
      'cache-control': 'no-store',
    });
    expect(headers.ratelimit).toBe(`"api";r=0;t=${headers['retry-after']}`);
    expect(json).toMatchObject({ error: 'Too Many Requests', retry_after: Number(headers['retry-after']) });
    expect(Object.keys(headers).filter((header) => /headgate|plan/.test(header))).toEqual([]);
    expect(reached.map((each) => each.url)).toEqual(Array(3).fill('/api/things?page=2'));
  });

  test('a client cannot pick its own path, method or address', async () => {
    const { url, reached } = await stack(start, { token });
    await send(`${url}/login`, { body: 'first' });
    const lies = {
      'X-Forwarded-For': '198.51.100.1',
      'X-Real-IP': '198.51.100.2',
      Forwarded: 'for=198.51.100.3',
      'X-Forwarded-Uri': '/',
      'X-Original-URI': '/',
      'X-Forwarded-Method': 'GET',
      'X-Original-Method': 'GET',
    };
    const stripping = { Connection: 'X-Forwarded-For, X-Forwarded-Uri, X-Forwarded-Method' };
    for (const headers of [lies, stripping]) {
      for (const path of [
        '/login',
        '/login?path=/&address=198.51.100.4',
        '//LOGIN/',
        '/x/../%6cogin',
        '/index.php/login',
      ]) {
        expect((await send(url, { path, headers, body: 'again' })).status, path).toBe(429);
      }
    }
    expect(reached).toHaveLength(1);
    expect((await send(`${url}/login`, { body: 'another client', localAddress: '127.0.0.2' })).status).toBe(200);
  });

  test('a path outside ASCII is limited, whether it is percent-encoded or not', async () => {
    const { url, reached } = await stack(start, { token, policy: 'rules: [{ paths: [/café], limit: 1/1h }]' });
    expect((await send(url, { path: '/caf%C3%A9' })).status).toBe(200);
    await send(url, { path: Buffer.from('/café').toString('latin1') });
    expect(reached.filter((request) => request.url.startsWith('/caf'))).toHaveLength(1);
  });

  test('a POST that asks to be treated as a DELETE is limited as one', async () => {
    const { url } = await stack(start, { token, policy: 'rules: [{ methods: [DELETE], limit: 0/1h }]' });
    expect((await send(url, { body: '' })).status).toBe(200);
    expect((await send(url, { body: '', headers: { 'X-HTTP-Method-Override': 'DELETE' } })).status).toBe(429);
    expect((await send(`${url}/?_method=DELETE`, { body: '' })).status).toBe(429);
  });

  test("bodies, keys and the application's own answers pass, and the service's token does not", async () => {
    const { url, reached, service } = await stack(start, { token: TOKEN });
    const body = 'x'.repeat(200_000);
    const headers = { 'X-API-Key': API_KEY, Authorization: 'Bearer own' };
    const upload = await send(`${url}/api/upload`, { body, headers });
    expect(upload.headers['x-ratelimit-plan']).toBe(addsHeaders ? 'pro' : undefined);
    expect((await check(service.url, { id: 'acme', tier: 'pro' }, { 'Headgate-Token': TOKEN })).remaining).toBe(98);
    expect(reached[0]).toMatchObject({ method: 'POST', body, headers: { authorization: 'Bearer own' } });
    expect(JSON.stringify(reached[0].headers)).not.toContain(TOKEN);
    expect(await send(`${url}/api/private`)).toMatchObject({ status: 403, text: 'from the application' });
    const uncovered = await send(`${url}/about`);
    expect([uncovered.status, uncovered.headers.ratelimit]).toEqual([200, undefined]);
  });

  test('a refused address gets 403, and a rule that fails closed refuses', async () => {
    const redis = await startRedis();
    const client = new Redis(redis.url).on('error', () => {});
    onTestFinished(() => client.disconnect());
    const { url, reached } = await stack(start, { token, store: redisStore({ client, logger: { warn() {} } }) });
    await redis.stop();
    expect((await send(`${url}/api/things`, { localAddress: '127.0.0.66' })).status).toBe(403);
    expect(await send(`${url}/login`, { body: '' })).toMatchObject({
      status: failsClosedWith,
      headers: { 'retry-after': expect.any(String) },
    });
    expect(reached).toEqual([]);
    expect((await send(`${url}/api/things`)).status).toBe(200);
  });
}
