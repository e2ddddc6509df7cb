import { Redis } from 'ioredis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { save } from '../policy/files.js';
import { FULL_POLICY, sha256 } from '../policy/full-policy.js';
import { freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { headgate } from './command.js';

const POLICY = save('policy.json', JSON.stringify(FULL_POLICY));

test('says in words what each rule allows', async () => {
  const stdout = `${POLICY} is valid.

All rules
  A client's address is read from x-real-ip, behind proxies in 10.0.0.0/8, loopback.
  Callers are known by 1 key. Any other key is anonymous.
  Exempt: 192.0.2.1.
  Exempt: 1 service token.
  Always refused: 198.51.100.0/24.

Rule api
  Covers all requests to /api/*, except /api/health.
  Allows tier pro: 30 at once, then 0.5 every second.
  Allows other known callers: about 100 in any 90 seconds.
  Allows tier staff: unlimited.
  Allows anonymous callers: 10 in any second, and 5,000 each calendar month (Europe/Berlin).
  Counts by caller, else by address, for each method and route apart.
  A request costs 2.
  While Redis is down, everything passes.

Rule login
  Covers POST requests to /login.
  Allows 5 every 15 minutes, from the first request.
  Counts by the x-device header, else by caller, else by address.
  Only failures count: responses of 400 to 499, other than 429.
  Going over locks a client out for 15 minutes, then 1 day.
  While Redis is down, nothing passes.

Rule trial
  Covers all requests.
  Allows 3 in any 500 milliseconds.
  Counts by caller, else by address.
  A shadow: it refuses nothing.
`;
  expect(await headgate(['check', '--policy', POLICY])).toEqual({ code: 0, stdout, stderr: '' });
});

test('warns of what is valid but unlikely to be meant', async () => {
  const callers = `callers: { keys: [{ id: a, tier: por, sha256: ${sha256('a')} }] }`;
  const policy = save('policy.yaml', `${callers}\nrules: [{ limit: 5/s, cost: 6, tiers: { pro: 9/s } }]`);
  const { code, stdout } = await headgate(['check', '-p', policy]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Warnings\n.*tier "por", which no rule lists.*\n.*costs more than one of its limits holds/);
});

test('describes a soft quota with an anchor, which no cost is too large for', async () => {
  const quota = '{ algorithm: calendar-quota, limit: 5, per: month, anchor: 2024-01-15, soft: true }';
  const { stdout } = await headgate(['check', '-p', save('policy.yaml', `rules: [{ limit: ${quota}, cost: 6 }]`)]);
  expect(stdout).toMatch(/Allows 5 .*15.*overage/);
  expect(stdout).not.toContain('Warnings');
});

test('lists the mistakes of a bad policy, and exits with 1', async () => {
  const policy = save('policy.yaml', 'rules:\n  - limit: 5\n    tiers: { "\\e[2J": 6 }');
  const { code, stdout, stderr } = await headgate(['check', '-p', policy]);
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toContain(`${policy}:2:5: rules[0].limit cannot be 5. Write a rate`);
  expect(stderr).toContain(`\n${policy}:3:14: rules[0].tiers.\\u001b[2J cannot be 6.`);
});

describe('--redis', () => {
  let redis;
  let admin;
  beforeAll(async () => {
    redis = await startRedis({ args: ['--requirepass', 'hunter2'] });
    admin = new Redis(redis.port, '127.0.0.1', { password: 'hunter2' });
  });
  afterAll(async () => {
    admin.disconnect();
    await redis.stop();
  });

  const urlFor = (credentials = ':hunter2', port = redis.port) => `redis://${credentials}@127.0.0.1:${port}`;

  async function check(url = urlFor()) {
    const { code, stdout, stderr } = await headgate(['check', '-p', POLICY], { env: { HEADGATE_REDIS_URL: url } });
    expect(stdout + stderr).not.toContain('hunter');
    return { code, text: stdout.slice(stdout.indexOf('Redis at')) + stderr };
  }

  const outcome = (code, text) => ({ code, text: expect.stringMatching(text) });

  test('tries the version, scripts, latency and eviction, and leaves no counter', async () => {
    const all = /ok +version +\w+ \d.*\n +ok +scripts.*\n +\w+ +latency +\d.* ms a check.*\n +ok +eviction +noeviction/;
    expect(await check()).toEqual(outcome(0, all));
    for (const key of await admin.keys('*')) {
      expect(key).toContain(':receipt:');
      expect(await admin.pttl(key)).not.toBe(-1);
    }
  });

  test('warns of an eviction policy that would reset limits', async () => {
    await admin.config('SET', 'maxmemory', '100mb');
    await admin.config('SET', 'maxmemory-policy', 'volatile-lru');
    onTestFinished(() => admin.config('SET', 'maxmemory', '0'));
    expect(await check()).toEqual(outcome(0, /warning +eviction +volatile-lru drops counters/));
  });

  test.each(['-@scripting', '-time', '-@write'])('fails for a user with %s', async (denied) => {
    await admin.acl('SETUSER', 'app', 'reset', 'on', '>hunter3', '~*', '+@all', denied);
    expect(await check(urlFor('app:hunter3'))).toEqual(outcome(1, /failed +scripts/));
  });

  test('fails for a user who may not select the database in the URL', async () => {
    await admin.acl('SETUSER', 'app', 'reset', 'on', '>hunter3', '~*', '+@all', '-select');
    expect(await check(`${urlFor('app:hunter3')}/1`)).toEqual(outcome(1, /failed +connection +NOPERM.*select/));
  });

  test('works without INFO', async () => {
    await admin.acl('SETUSER', 'app', 'reset', 'on', '>hunter3', '~*', '+@all', '-info');
    expect(await check(urlFor('app:hunter3'))).toEqual(
      outcome(0, /warning +version.*may not run INFO.*\n +ok +scripts/),
    );
  });

  test('fails with the cause when it cannot connect', async () => {
    expect(await check(urlFor(':hunter1'))).toEqual(outcome(1, /failed +connection +WRONGPASS/));
    expect(await check(urlFor(':hunter2', await freePort()))).toEqual(outcome(1, /failed +connection .*ECONNREFUSED/));
  });

  test('gives up on a Redis that does not answer', async () => {
    redis.freeze();
    onTestFinished(redis.thaw);
    expect(await check()).toEqual(outcome(1, /failed +connection .*timed out/));
  });

  test.each([
    'hunter2',
    'redis://:hunter%zz@127.0.0.1:1',
    'redis://127.0.0.1:1?hunter2@127.0.0.1',
    'http://:hunter2@127.0.0.1',
    'redis://127.0.0.1:1/hunter2@127.0.0.1',
  ])('refuses the URL %s without quoting it', async (url) => {
    expect(await check(url)).toEqual(outcome(1, /--redis is not a Redis URL/));
  });
});
