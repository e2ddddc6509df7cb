import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Log } from '../../src/command/replay/log/log.js';
import { replay } from '../../src/command/replay/replay.js';
import { loadFields } from '../../src/policy/load.js';
import { save } from '../policy/files.js';
import { sha256 } from '../policy/full-policy.js';
import { line, lines, START } from './logs.js';

async function run(policy, log, options = {}) {
  const fields = await loadFields(save('policy.yaml', policy));
  return replay(fields, [await Log.open(save('access.log', log))], { top: 10, ...options });
}

const at = (...seconds) => seconds.map((second) => line(second)).join('');
const json = (fields) => `${JSON.stringify({ time: START, ip: '203.0.113.7', method: 'GET', path: '/', ...fields })}\n`;
const refusedOf = (rows) => Object.fromEntries(rows.map(({ name, refused }) => [name, refused]));

describe("rules run on the log's time", () => {
  test.each([
    ['2/1m', 3],
    ['{ algorithm: sliding-window-log, limit: 2, window: 1m }', 3],
    ['{ algorithm: sliding-window-counter, limit: 2, window: 1m }', 3],
    ['{ algorithm: fixed-window, limit: 2, window: 1m }', 2],
    ['{ algorithm: fixed-window, limit: 2, window: 1m, start: first-hit }', 3],
    ['{ algorithm: token-bucket, capacity: 2, refill: 1/10s }', 1],
    ['{ algorithm: calendar-quota, limit: 2, per: day }', 4],
    ['unlimited', 0],
    ['0/1m', 7],
  ])('%s', async (limit, refused) => {
    const report = await run(`rules: [{ limit: ${limit} }]`, at(50, 51, 52, 61, 80, 111, 86_400));
    expect(report).toMatchObject({ requests: 7, allowed: 7 - refused, refused, skipped: 0, notes: [] });
  });

  test('without their concurrency limits, which a note says', async () => {
    const slots = '{ algorithm: concurrency, limit: 1, ttl: 5s }';
    const report = await run(
      `rules: [{ name: a, limit: [2/1m, ${slots}] }, { name: b, limit: ${slots} }]`,
      at(1, 1, 1),
    );
    expect(refusedOf(report.rules)).toEqual({ a: 1, b: 0 });
    expect(report.notes).toEqual(['a', 'b'].map((name) => expect.stringContaining(`of rule "${name}" was left out`)));
  });

  test('whatever order the lines are in', async () => {
    const report = await run('rules: [{ limit: 1/1m }]', at(60, 0, 120));
    expect(report).toMatchObject({ refused: 0, from: '2025-01-29T00:00:00.000Z', to: '2025-01-29T00:02:00.000Z' });
  });
});

test('a garbled request matches only rules with no paths or methods, and an unreadable line none', async () => {
  const policy = `rules:
    - { name: all, limit: 1/1m, except: [/] }
    - { name: paths, limit: 9/1m, paths: [/*] }
    - { name: methods, limit: 9/1m, methods: [GET] }`;
  const report = await run(policy, `${lines(2, () => line(0, { request: '\\x16\\x03' }))}nonsense\n`);
  expect(report).toMatchObject({ requests: 2, refused: 1, garbled: 2, skipped: 1 });
  expect(report.rules.map(({ requests }) => requests)).toEqual([2, 0, 0]);
  expect(report.notes[0]).toMatch(/Unreadable lines in .*access\.log: 1\. The first is line 3\./);
});

test("count and lockout go by the log's statuses", async () => {
  const policy = 'rules: [{ limit: 2/1m, count: failures, lockout: 1h }]';
  const attempts = (status) => lines(3, (second) => line(second, { status })) + line(600);
  expect((await run(policy, attempts(200))).refused).toBe(0);
  expect((await run(policy, attempts(401))).refused).toBe(2);
  expect(await run(policy, json().repeat(3))).toMatchObject({
    refused: 1,
    notes: [expect.stringMatching(/no status: 3/)],
  });
});

test('a shadow rule refuses nothing, and says what it would have', async () => {
  const report = await run('rules: [{ limit: 1/1m, shadow: true }]', at(0, 1, 2));
  expect(report).toMatchObject({ allowed: 3, shadowRefused: 2, rules: [{ shadow: true, refused: 2 }] });
  expect(report.clients).toEqual([{ name: '203.0.113.7', requests: 3, refused: 0, shadowRefused: 2 }]);
});

describe('clients', () => {
  const from = (...addresses) => addresses.map((address) => line(0, { address })).join('');

  test('are addresses as the engine counts them, or host names where the log has those', async () => {
    const log = from(
      '::ffff:192.0.2.1',
      '192.0.2.1',
      '2001:db8::1',
      '2001:db8::2',
      'a.example',
      'b.example',
      'b.example',
    );
    const { clients } = await run('rules: [{ limit: 1/1m }]', log);
    expect(refusedOf(clients)).toEqual({ '192.0.2.1': 1, '2001:db8::/56': 1, 'a.example': 0, 'b.example': 1 });
  });

  test('may be exempt or refused by address', async () => {
    const policy =
      '{ exempt: { addresses: [192.0.2.1] }, refuse: { addresses: [192.0.2.2] }, rules: [{ limit: 1/1m }] }';
    const report = await run(policy, from('192.0.2.1', '192.0.2.1', '192.0.2.2'));
    expect([report.allowed, refusedOf(report.clients)]).toEqual([2, { '192.0.2.2': 1 }]);
  });

  test('come from X-Forwarded-For only in a log written behind the proxies', async () => {
    const policy = '{ trustProxy: 1, rules: [{ limit: 1/1m }] }';
    const log = lines(2, (index) => line(0, { address: '10.0.0.1', more: ` "192.0.2.9, 192.0.2.${index}"` }));
    expect(refusedOf((await run(policy, log)).clients)).toEqual({ '10.0.0.1': 1 });
    expect(refusedOf((await run(policy, log, { forwarded: true })).clients)).toEqual({
      '192.0.2.0': 0,
      '192.0.2.1': 0,
    });
    await expect(run('rules: [{ limit: 1/1m }]', log, { forwarded: true })).rejects.toThrow(/needs trustProxy/);
  });

  test('are known by their keys, which the report never shows', async () => {
    const policy = `
      callers: { keys: [{ id: acme, tier: pro, sha256: ${sha256('secret-1')} }] }
      rules:
        - { name: api, limit: 1/1m, tiers: { pro: 2/1m } }
        - { name: device, limit: 9/1m, key: { header: x-device } }`;
    const keyed = json({ path: '/?token=secret-2', headers: { 'X-Api-Key': 'secret-1', 'X-Device': 'secret-3' } });
    const report = await run(policy, keyed.repeat(3) + json({ id: 7, tier: 'pro' }).repeat(2));
    expect(refusedOf(report.clients)).toEqual({ 'id:acme': 1, 'id:7': 0 });
    expect(report.rules[0].usage).toMatchObject([{ tier: 'pro', size: 2, peak: 3, peakClient: 'id:acme' }]);
    expect(JSON.stringify(report)).not.toContain('secret');
    expect((await run(policy, line(0))).notes[0]).toMatch(/reads the x-api-key header, which no line has/);
  });
});

describe('a log that the program itself wrote', () => {
  // Five requests each. The first three of Traefik's and pino-http's came through two proxies.
  const sample = (name) => readFileSync(`test/replay/samples/${name}.txt`, 'utf8');
  const behindProxies = { '203.0.113.1': 0, '203.0.113.2': 0, '203.0.113.3': 0, '127.0.0.1': 0 };

  test.each([
    ['pino-http', '2'],
    ['traefik-json', '2'],
    ['traefik-json', '[loopback, 198.51.100.0/24]'],
    ['traefik-common', '2'],
  ])('%s gives each request once, with its client under trustProxy: %s', async (name, trustProxy) => {
    const report = await run(`{ trustProxy: ${trustProxy}, rules: [{ limit: 9/1m }] }`, sample(name), {
      forwarded: true,
    });
    expect(report).toMatchObject({ requests: 5, skipped: 0, notes: [] });
    expect(refusedOf(report.clients)).toEqual(behindProxies);
  });

  test.each(['traefik-json', 'traefik-common'])('%s gets a note without --forwarded', async (name) => {
    const report = await run('rules: [{ limit: 1/1m }]', sample(name));
    expect(refusedOf(report.clients)).toEqual({ '198.51.100.1': 1, '198.51.100.0': 0, '127.0.0.1': 1 });
    expect(report.notes).toEqual([expect.stringMatching(/chain of forwarded addresses.*: 3\..*--forwarded/)]);
  });

  test("logger's prefixes are not taken for clients", async () => {
    const { clients } = await run('rules: [{ limit: 1/1m }]', sample('logger'));
    expect(clients.map(({ name }) => name)).toEqual([1, 2, 3, 4, 5].map((host) => `203.0.113.${host}`));
  });
});

test.each([
  ['nginx', /not IP addresses/],
  ['-', /not IP addresses/],
  ['10.0.0.1', /private addresses/],
])('a log whose only client is %s gets a note', async (address, note) => {
  const { notes } = await run(
    'rules: [{ limit: 1/1m }]',
    lines(30, (second) => line(second, { address })),
  );
  expect(notes).toEqual([expect.stringMatching(note)]);
});

test('endpoints leave out ids and tokens', async () => {
  const paths = [
    '/u/1',
    '/u/22;jsessionid=A1',
    '/u/0b9e8f5c-3a51-4d0e-9f65-7a8d9c0b1e2f',
    '/u/eyJhbGciOi.eyJzdWIiOi.c2ln',
    '/v2/a1.js',
  ];
  const log = paths.map((path) => line(0, { request: `GET ${path} HTTP/1.1` })).join('');
  expect(refusedOf((await run('rules: [{ limit: 1/1m }]', log)).endpoints)).toEqual({
    'GET /u/:id': 3,
    'GET /v2/a1.js': 1,
  });
});

describe('peak usage', () => {
  test('counts what was refused too, for each limit', async () => {
    const quiet = lines(90, (index) => line(0, { address: `192.0.2.${index}` }));
    const { rules } = await run('rules: [{ limit: [3/1m, 50/1s] }]', quiet + lines(10, line));
    const peak = { peak: 10, peakAt: '2025-01-29T00:00:09.000Z', peakClient: '203.0.113.7' };
    expect(rules[0].usage).toMatchObject([
      { limit: '3 in any minute', size: 3, p50: 1, p90: 1, p99: 9, ...peak },
      { limit: '50 in any second', peak: 1 },
    ]);
  });

  test('of a soft quota includes the overage, in the periods of its anchor', async () => {
    const quota = '{ algorithm: calendar-quota, limit: 2, per: day, anchor: 2024-01-01T00:01Z, soft: true }';
    const { refused, rules } = await run(`rules: [{ limit: ${quota} }]`, at(1, 2, 3, 61, 62, 63, 64, 65));
    expect([refused, rules[0].usage]).toMatchObject([0, [{ size: 2, peak: 5 }]]);
  });

  test('is the least size that refuses nobody, whatever the size was', async () => {
    const limits = fc.constantFrom(
      (size) => `${size}/10s`,
      (size) => `{ algorithm: sliding-window-log, limit: ${size}, window: 10s }`,
      (size) => `{ algorithm: sliding-window-counter, limit: ${size}, window: 10s }`,
      (size) => `{ algorithm: fixed-window, limit: ${size}, window: 10s }`,
      (size) => `{ algorithm: fixed-window, limit: ${size}, window: 10s, start: first-hit }`,
      (size) => `{ algorithm: token-bucket, capacity: ${size}, refill: 0.3/s }`,
      (size) => `{ algorithm: calendar-quota, limit: ${size}, per: day }`,
    );
    const fields = fc.constantFrom('cost: 1', 'cost: 3', 'count: failures', 'lockout: 5s', 'per: method');
    const request = fc.tuple(fc.nat(40), fc.constantFrom('192.0.2.1', '::1'), fc.constantFrom(200, 401));
    const traffic = fc.array(request, { minLength: 1, maxLength: 40, size: 'max' });
    await fc.assert(
      fc.asyncProperty(limits, fields, traffic, fc.nat(6), fc.nat(9), async (limit, field, requests, size, other) => {
        const log = requests.map(([second, address, status]) => line(second, { address, status })).join('');
        const rule = (units) => `{ name: a, limit: ${limit(units)}, ${field} }`;
        const [{ peak }] = (await run(`rules: [${rule(size)}, { limit: ${other}/3s }]`, log)).rules[0].usage;
        expect((await run(`rules: [${rule(peak)}]`, log)).refused).toBe(0);
        expect((await run(`rules: [${rule(peak - 1)}]`, log)).refused).toBeGreaterThan(0);
      }),
    );
  });
});

describe('lines too far out of order', () => {
  const day = lines(110_000, (index) => line(86_400 + (index >> 4)));

  test('are decided late, if they are few', async () => {
    const report = await run('rules: [{ limit: unlimited }]', day + line(0));
    expect(report).toMatchObject({ requests: 110_001, late: 1, notes: [expect.stringMatching(/out of order/)] });
  });

  test('are an error, if they would make the figures false', async () => {
    await expect(run('rules: [{ limit: unlimited }]', day + lines(2000, line))).rejects.toThrow(/separate files/);
  });

  test.each([
    ['two servers of one hour', lines(220_000, (index) => line((index % 110_000) >> 5))],
    ['newest first', lines(110_000, (index) => line(86_400 - (index >> 4)))],
    ['no order', lines(220_000, (index) => line((index * 7919) % 86_400))],
  ])('are an error in a log of %s', async (_, log) => {
    await expect(run('rules: [{ limit: unlimited }]', log)).rejects.toThrow(/too far to be put in order/);
  });

  test('are no error where long requests are common, or many sockets close at once', async () => {
    const busy = lines(150_000, (index) => line((index >> 8) - (index % 20 === 0 ? 600 : 0)));
    const sockets = lines(3000, (index) => line(-((index * 7919) % 86_400)));
    const report = await run('rules: [{ limit: unlimited }]', busy + sockets + line(586));
    expect(report).toMatchObject({ requests: 153_001, notes: [expect.stringMatching(/out of order/)] });
  });

  test('keep their pace after the clock is set back', async () => {
    const log = lines(150_000, (index) => line((index >> 5) - (index < 128_016 ? 0 : 3600)));
    expect(await run('rules: [{ limit: 32/1s }]', log)).toMatchObject({
      refused: 0,
      late: 0,
      notes: [expect.stringMatching(/set back by 1 hour/)],
    });
  });
});

test('in a crowd too large to hold, a refused client stays refused, and the report says what it forgot', async () => {
  const crowd = lines(160_000, (index) => json({ id: index, tier: '' }));
  const policy = 'rules: [{ limit: { algorithm: token-bucket, capacity: 2, refill: 1/1d } }]';
  const report = await run(policy, at(0, 0, 0) + crowd + at(1));
  expect(report.clients[0]).toMatchObject({ name: '203.0.113.7', requests: 4, refused: 2 });
  expect(report.notes).toEqual([
    expect.stringMatching(/More clients were active/),
    expect.stringMatching(/too many clients/),
  ]);
});
