import { once } from 'node:events';
import { request } from 'node:http';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { API_KEY, check, send, serviceFor, TOKEN } from './support.js';

const valid = { method: 'GET', path: '/api/things', address: '203.0.113.7' };

describe('POST /v1/check', () => {
  test('answers 200 with the decision and the response to send, refusals included', async () => {
    const { url } = await serviceFor();
    expect(await check(url)).toMatchObject({
      allowed: true,
      status: 200,
      name: 'api',
      limit: 3,
      remaining: 2,
      body: null,
      headers: { 'X-RateLimit-Remaining': '2', 'RateLimit-Policy': '"api";q=3;w=3600' },
    });
    await check(url, { cost: 2 });
    const { status, json } = await send(`${url}/v1/check`, { body: valid });
    expect(status).toBe(200);
    expect(json).toMatchObject({ allowed: false, status: 429, reason: 'limit', remaining: 0, degraded: false });
    expect(json.headers['Retry-After']).toBe(String(Math.ceil(json.retryAfterMs / 1000)));
    expect(JSON.parse(json.body).error).toBe('Too Many Requests');
    expect((await check(url, { address: '203.0.113.8' })).allowed).toBe(true);
  });

  test('gives the same fields where no rule applies, no wait helps, or the address is refused', async () => {
    const { url } = await serviceFor();
    const answers = [{}, { path: '/' }, { cost: 4 }, { address: '192.0.2.66' }].map((fields) => check(url, fields));
    const [usual, uncovered, tooDear, listed] = await Promise.all(answers);
    expect(uncovered).toMatchObject({ allowed: true, limit: null, headers: {} });
    expect(tooDear).toMatchObject({ allowed: false, reason: 'cost-exceeds-limit', retryAfterMs: null });
    expect(listed).toMatchObject({ allowed: false, status: 403 });
    for (const each of [uncovered, tooDear, listed]) expect(Object.keys(each)).toEqual(Object.keys(usual));
  });

  test('gives the usage under each limit, with the overage of a soft one', async () => {
    const quota = '{ algorithm: calendar-quota, name: plan, limit: 3, per: month, anchor: 2024-01-31, soft: true }';
    const { url } = await serviceFor({ policy: `rules: [{ name: api, limit: [10/1h, ${quota}] }]` });
    expect(await check(url, { cost: 5 })).toMatchObject({
      allowed: true,
      remaining: 5,
      used: 5,
      limits: [
        { name: 'api-3600s', limit: 10, remaining: 5, used: 5, soft: false },
        { name: 'plan', limit: 3, remaining: 0, used: 5, soft: true },
      ],
    });
  });

  test('knows a caller by id and tier, or by a listed key in any spelling of its header', async () => {
    const { url } = await serviceFor();
    expect(await check(url, { id: 'acme', tier: 'pro' })).toMatchObject({ tier: 'pro', remaining: 99 });
    expect(await check(url, { headers: { 'X-API-Key': API_KEY } })).toMatchObject({ remaining: 98 });
    expect(await check(url, { headers: { 'x-api-key': [API_KEY] }, id: null })).toMatchObject({ remaining: 97 });
    expect(await check(url, { headers: { 'x-api-key': 'made-up' } })).toMatchObject({ tier: null, remaining: 2 });
    expect(await check(url, { id: 42 })).toMatchObject({ remaining: 2 });
    expect(await check(url, { id: '42' })).toMatchObject({ remaining: 1 });
  });

  test("takes PHP's and Python's empty values for absent ones, and ignores a byte-order mark", async () => {
    const { url } = await serviceFor();
    expect(await check(url, { headers: [], id: '', tier: null, cost: null })).toMatchObject({ remaining: 2 });
    expect((await send(`${url}/v1/check`, { body: `\ufeff${JSON.stringify(valid)}` })).json.remaining).toBe(1);
  });

  test('keeps 64-bit ids apart, whether they come as numbers or as strings', async () => {
    const { url } = await serviceFor();
    const remainingFor = async (id) => {
      const body = `{"method":"GET","path":"/api/\\"9007199254740995","address":"::1","id":${id}}`;
      return (await send(`${url}/v1/check`, { body })).json.remaining;
    };
    expect(await remainingFor('9007199254740993')).toBe(2);
    expect(await remainingFor('9007199254740992')).toBe(2);
    expect(await remainingFor('"9007199254740993"')).toBe(1);
  });

  test('takes an integer for a tier', async () => {
    const { url } = await serviceFor({ policy: 'rules: [{ limit: 1/1h, tiers: { 2: 50/1h } }]' });
    expect(await check(url, { id: 7, tier: 2 })).toMatchObject({ tier: '2', limit: 50 });
  });

  test('takes the address as given, whatever the headers and trustProxy say', async () => {
    const { url } = await serviceFor({ policy: 'trustProxy: 1\nrules: [{ limit: 1/1h }]' });
    await check(url, { headers: { 'x-forwarded-for': '198.51.100.1' } });
    expect((await check(url, { headers: { 'x-forwarded-for': '198.51.100.2' } })).allowed).toBe(false);
  });

  test('answers 400 to a bad body, naming the cause and charging nothing', async () => {
    const { url } = await serviceFor();
    const bad = [
      ['', /JSON object/],
      ['{"headers": {"x-api-key": secret', /^The body is not a JSON object\.$/],
      ['[]', /JSON object/],
      ['null', /JSON object/],
      [{ ...valid, address: undefined }, /^address/],
      [{ ...valid, path: 7 }, /^path/],
      [{ ...valid, method: 'GET ' }, /^method/],
      [{ ...valid, cost: -1 }, /^cost/],
      [{ ...valid, cost: '2' }, /^cost/],
      [{ ...valid, id: {} }, /^id/],
      [{ ...valid, tier: true }, /^tier/],
      ...['203.0.113.1, 10.0.0.1', 'unknown', 'unix:', 'example.com', '10.0.0.0/8', '203.0.113', ' '].map((address) => [
        { ...valid, address },
        /^address .* Pass one IP address/,
      ]),
      [{ ...valid, headers: 'secret' }, /^headers must be an object of values by name\.$/],
      [{ ...valid, headers: { a: [1] } }, /header "a"/],
      [{ ...valid, ip: '1.2.3.4' }, /no option "ip"/],
    ];
    for (const [body, message] of bad) {
      const { status, json } = await send(`${url}/v1/check`, { body });
      expect([status, json.message]).toEqual([400, expect.stringMatching(message)]);
    }
    expect((await check(url)).remaining).toBe(2);
  });

  test('answers 200 or 400 to any JSON in any field', async () => {
    const { url } = await serviceFor();
    const field = fc.constantFrom('method', 'path', 'address', 'headers', 'id', 'tier', 'cost', '__proto__');
    await fc.assert(
      fc.asyncProperty(field, fc.jsonValue({ stringUnit: 'binary' }), async (name, value) => {
        const { status } = await send(`${url}/v1/check`, { body: { ...valid, [name]: value } });
        expect([200, 400]).toContain(status);
      }),
    );
  });

  test('takes 64 KB, and answers 413 to a byte more without waiting for the end', async () => {
    const { url } = await serviceFor();
    const padded = (bytes) => JSON.stringify(valid).padEnd(bytes);
    expect((await send(`${url}/v1/check`, { body: padded(65_536) })).status).toBe(200);
    expect((await send(`${url}/v1/check`, { body: padded(65_537) })).status).toBe(413);
    const endless = request(`${url}/v1/check`, { method: 'POST', agent: false }).on('error', () => {});
    endless.write(padded(65_537));
    expect((await once(endless, 'response'))[0].statusCode).toBe(413);
    endless.destroy();
    expect((await check(url)).remaining).toBe(1);
  });

  test('answers 405 to other methods, and 404 to other paths', async () => {
    const { url } = await serviceFor();
    expect(await send(`${url}/v1/check`)).toMatchObject({ status: 405, headers: { allow: 'POST' } });
    expect((await send(`${url}/metrics`)).status).toBe(404);
  });
});

describe('access', () => {
  test('with a token, all but the health check and the empty page need it', async () => {
    const { url, adminUrl } = await serviceFor({ token: TOKEN });
    const routes = ['check', 'nginx', 'forward-auth', 'envoy/'].map((route) => `${url}/v1/${route}`);
    const closed = [...routes, `${adminUrl}/metrics`, adminUrl];
    for (const target of closed) {
      for (const headers of [{}, { Authorization: `Bearer ${TOKEN}x` }, { 'Headgate-Token': TOKEN.toUpperCase() }]) {
        expect((await send(target, { body: valid, headers })).status).toBe(401);
      }
    }
    const Host = 'limits.example.com';
    for (const open of [`${url}/healthz`, `${adminUrl}/healthz`, adminUrl]) {
      expect((await send(open, { headers: { Host } })).status).toBe(200);
    }
    expect((await check(url, {}, { Host, Authorization: `bearer ${TOKEN}` })).remaining).toBe(2);
    expect((await check(url, {}, { Authorization: 'Basic abc', 'Headgate-Token': TOKEN })).remaining).toBe(1);
  });

  test('with none, only a Host that means loopback is served', async () => {
    const { url, adminUrl } = await serviceFor();
    for (const Host of ['rebound.example', 'localhost.example:80', '127.0.0.1.example', '0.0.0.0', '[']) {
      for (const target of [`${url}/v1/check`, `${url}/v1/nginx`, `${adminUrl}/metrics`, adminUrl]) {
        expect((await send(target, { headers: { Host } })).status, `${Host} ${target}`).toBe(421);
      }
    }
    for (const Host of ['localhost', 'LOCALHOST:8430', '127.0.0.2', '[::1]:8430']) {
      expect((await send(adminUrl, { headers: { Host } })).status).toBe(200);
    }
  });

  test('a check sent by another site charges nothing', async () => {
    const { url } = await serviceFor();
    for (const headers of [
      { Origin: 'https://other.example' },
      { Origin: 'null' },
      { 'Sec-Fetch-Site': 'same-site' },
    ]) {
      expect((await send(`${url}/v1/check`, { body: valid, headers })).status).toBe(403);
    }
    expect((await check(url)).remaining).toBe(2);
  });
});

describe('forward-auth', () => {
  const ask = (url, forwardedFor, more = {}) =>
    send(url, {
      headers: { 'X-Forwarded-Method': 'GET', 'X-Forwarded-Uri': '/', 'X-Forwarded-For': forwardedFor, ...more },
    });

  test.each([
    ['', '198.51.100.1, 203.0.113.7'],
    ['trustProxy: 1', '198.51.100.1, 203.0.113.7'],
    ['trustProxy: 1\nproxyHeader: X-Forwarded-For', '198.51.100.1, 203.0.113.7'],
    ['trustProxy: 2', '198.51.100.1, 203.0.113.7, 10.0.0.1'],
    ['trustProxy: [10.0.0.0/8]', '198.51.100.1, 203.0.113.7, 10.0.0.1'],
    ['trustProxy: [10.0.0.0/8]', '10.0.0.2, 203.0.113.7'],
    // nginx writes `unix:` for a peer on a Unix socket.
    ['trustProxy: [loopback]', '198.51.100.1, 203.0.113.7, unix:'],
  ])('with "%s", finds the client in %s', async (setting, forwardedFor) => {
    const { url } = await serviceFor({ policy: `${setting}\nrules: [{ limit: 1/1h }]` });
    expect((await ask(`${url}/v1/forward-auth`, forwardedFor)).status).toBe(204);
    expect((await check(url, { address: '203.0.113.7' })).allowed).toBe(false);
  });

  test('exempts a listed client, and no other behind the same gateway', async () => {
    const { url } = await serviceFor({
      policy: 'trustProxy: 1\nexempt: { addresses: [10.0.0.0/8] }\nrules: [{ limit: 0/1h }]',
    });
    expect((await ask(`${url}/v1/forward-auth`, '10.0.0.1', { 'X-Real-IP': '10.0.0.1' })).status).toBe(204);
    expect((await ask(`${url}/v1/forward-auth`, '10.0.0.1, 203.0.113.7')).status).toBe(429);
    expect((await ask(`${url}/v1/forward-auth`, '203.0.113.7, 10.0.0.1')).status).toBe(429);
  });

  test("takes another header's word only from a trusted peer of the gateway", async () => {
    const policy = 'trustProxy: [10.0.0.0/8]\nproxyHeader: cf-connecting-ip\nrules: [{ limit: 1/1h }]';
    const { url } = await serviceFor({ policy });
    const claim = { 'CF-Connecting-IP': '203.0.113.7' };
    expect((await ask(`${url}/v1/forward-auth`, '198.51.100.1', claim)).status).toBe(204);
    expect((await ask(`${url}/v1/forward-auth`, '10.0.0.1', claim)).status).toBe(204);
    expect((await ask(`${url}/v1/forward-auth`, '10.0.0.2', claim)).status).toBe(429);
  });

  test('says which header a gateway has left out', async () => {
    const { url } = await serviceFor();
    const { status, json } = await ask(`${url}/v1/nginx`, '203.0.113.7', { 'X-Forwarded-Uri': '' });
    expect([status, json.message]).toEqual([400, expect.stringContaining('x-forwarded-uri')]);
  });
});

describe("Envoy's route", () => {
  const ask = (url, method, path, headers = { 'X-Forwarded-For': '203.0.113.7' }) =>
    send(url, { method, path: `/v1/envoy${path}`, headers: { 'Content-Length': 0, ...headers } });

  test.each(['/', '/?a=1', '/healthz', '/../../healthz', '//', '/v1/envoy/'])('decides the path %s', async (path) => {
    const { url } = await serviceFor({ policy: 'rules: [{ limit: 1/1h }]' });
    expect(await ask(url, 'DELETE', path)).toMatchObject({ status: 200, text: '' });
    expect((await ask(url, 'HEAD', path)).status).toBe(429);
  });

  test('says what a configuration lacks', async () => {
    const { url } = await serviceFor();
    expect((await ask(url, 'GET', '/', {})).json.message).toContain('must set x-forwarded-for');
    expect((await ask(url, 'GET', '/', { Host: 'api.example.com' })).json.message).toContain('a token, as Envoy');
  });
});
