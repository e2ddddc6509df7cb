import express from 'express';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { redisClient } from '../../src/command/redis.js';
import { parseRedisUrl } from '../../src/command/redis-url.js';
import { dashboard } from '../../src/dashboard/index.js';
import { calendarQuota, concurrency } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { API_KEY, check, send, serverFor, serviceFor, TOKEN } from '../service/support.js';
import { eventually } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { startSentinel } from '../support/sentinel.js';
import { useChromium } from './visitor.js';

vi.setConfig({ testTimeout: 180_000 });

const HOSTILE = `"'><img src=x onerror="document.title='owned'"></script>${'W'.repeat(60)}`;
const visit = useChromium();

function storeOn(client) {
  client.on('error', () => {});
  onTestFinished(() => client.disconnect());
  return redisStore({ client, timeout: '1s', logger: { warn() {} } });
}

/** An Express application with the page mounted, and the middleware of a second process on the same Redis. */
async function application() {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const limitIn = () =>
    rateLimit({
      name: 'app',
      store: storeOn(new Redis(redis.url)),
      identify: ({ query }) => query.id && { id: query.id, tier: 'pro' },
      shed: { maxDelay: '10s' },
      rules: [
        {
          name: 'api',
          limit: '1/90m',
          tiers: { pro: ['3/90m', calendarQuota({ limit: 2, per: 'month', soft: true })] },
        },
        { name: 'daily', limit: '3/1d', onStoreError: 'deny' },
        { name: 'exports', paths: ['/export'], limit: concurrency({ limit: 1 }) },
        { name: 'trial', limit: '1/1h', shadow: true },
      ],
    });
  const limit = limitIn();
  const findClient = (text) => text === 'Acme Ltd' && { name: text, id: 'acme', tier: 'pro' };
  const app = express().use('/admin/limits', dashboard(limit, { token: TOKEN, findClient }));
  app.use(limit).get('/export', (_request, response) => void response.write('It never ends.'));
  const url = await serverFor(app.use((_request, response) => response.end()));
  async function request(id, times = 1) {
    for (let made = 1; made < times; made++) await request(id);
    return (await send(`${url}/things?id=${encodeURIComponent(id)}`)).status;
  }
  return { url, redis, request, otherProcess: limitIn() };
}

test('in an application, support finds a customer, frees it, and lifts the block of another process', async () => {
  const { url, redis, request, otherProcess } = await application();
  expect(await request('acme', 4)).toBe(429);
  await request('bob');
  await otherProcess.block('api', 'bob', '90m');
  const { page, sees, press, signIn, lookUp, confirm, commands, errors } = await visit(`${url}/admin/limits`);
  await signIn('not-the-token-at-all');
  await sees('#wrong-token:visible').toBe('That is not the token.');
  await signIn();

  await lookUp('Acme Ltd');
  await sees('.verdict').toContain('It is refused under api and daily.');
  await sees('.standing').toMatch(/Tier pro.*0 of 3 left.*1 of overage/s);
  await sees('#lookup .scope').toBe('Shared by all processes');
  // It acts on the client that it shows, whatever has been typed since.
  await page.getByLabel('Address, id or key').fill('bob');
  await press('Reset everywhere');
  await press('Cancel');
  expect(await request('acme')).toBe(429);
  await press('Reset everywhere');
  await confirm('Reset');
  await sees('.verdict').toMatch(/Acme Ltd\s+Allowed/);
  const download = await fetch(`${url}/export?id=acme`);
  expect(download.status).toBe(200);
  await sees('.standing').toContain('All of its slots are in use.');
  await sees('#rules').toContain('1 slot held now');
  await download.body.cancel();
  await sees('.standing').toContain('1 of 1 slots free');

  await sees('#blocks').toMatch(/bob\s+Under api, for another 1 hour 2\d minutes/);
  await press('Unblock bob under api');
  await confirm('Unblock');
  await sees('#blocks').toBe('Nobody is blocked.');
  expect(await otherProcess.peek('api', { id: 'bob', tier: 'pro' })).toMatchObject({ allowed: true, used: 1 });
  // Once on opening, and once after each change.
  expect(commands.filter((action) => action === 'blocks')).toHaveLength(3);

  await redis.kill();
  await sees('#outages').toMatch(/Redis is down\s+Under daily, every request is refused.*each process counts alone/s);
  await sees('.verdict').toContain('Refused');
  await press('List again');
  await sees('#block-problems').toContain('could not be listed. Redis is unavailable');
  expect(errors).toEqual([]);
});

test('on a phone it fits, keeps hostile text as text, updates under a finger, and is accessible', async () => {
  const { url, redis, request, otherProcess } = await application();
  await request(HOSTILE, 5);
  await otherProcess.block('daily', { id: HOSTILE }, '1d');
  const { page, sees, press, signIn, confirm, violations, cutOff, errors } = await visit(`${url}/admin/limits/`, 390);
  await page.getByLabel('Admin token').waitFor();
  expect(await violations()).toEqual([]);
  await signIn();

  const first = page.locator('#clients button').first();
  await first.click();
  await sees('.verdict h3').toBe(HOSTILE);
  await first.focus();
  await first.hover();
  await request(HOSTILE);
  await sees('#clients li:first-child .figure').toBe('5');
  expect(await first.evaluate((button) => button === document.activeElement)).toBe(true);
  await press('Pause');
  await sees('#status').toBe('Paused');
  await press('Resume');

  expect(await cutOff()).toEqual([]);
  expect(await violations()).toEqual([]);
  await press('Block everywhere');
  await sees('#confirm-title').toBe(`Block ${HOSTILE} under every rule?`);
  expect([...(await cutOff()), ...(await violations())]).toEqual([]);
  await redis.kill();
  await confirm('Block');
  await sees('#outcome').toContain('The change was not completed. Redis is unavailable');
  await sees('#outages').toContain('Redis is down');
  expect(await violations()).toEqual([]);
  expect([await page.locator('img').count(), await page.title(), errors]).toEqual([0, 'Headgate', []]);

  // The check itself works: it finds a field with no label.
  await page.evaluate(() => document.getElementById('lookup').append(document.createElement('input')));
  expect(await violations()).toEqual(['light label: <input>', 'dark label: <input>']);
});

test('in the service, it follows a Sentinel failover with no traffic', async () => {
  const sentinel = await startSentinel();
  onTestFinished(sentinel.stop);
  const client = await redisClient(parseRedisUrl(`redis+sentinel://127.0.0.1:${sentinel.port}/${sentinel.name}`));
  const { url, adminUrl } = await serviceFor({ store: storeOn(client) });
  const asAcme = { headers: { 'x-api-key': API_KEY } };
  expect(await check(url, { ...asAcme, cost: 100 })).toMatchObject({ remaining: 0, degraded: false });
  await eventually(async () => (await sentinel.replica.call('KEYS', '*acme*')).length > 0);
  const { sees, press, lookUp, confirm, errors } = await visit(adminUrl);
  await lookUp('acme');
  await sees('.standing').toMatch(/Refused.*as the policy says.*0 of 100 left/s);

  // The Sentinel is held still, so that the outage lasts until the page has shown it.
  sentinel.freeze();
  await sentinel.primary.kill();
  await sees('#outages').toContain('Redis is down');
  await sees('.standing').toContain('Redis is down, so this is only what this process knows.');
  sentinel.thaw();
  await eventually(sentinel.failedOver, { timeoutMs: 90_000 });
  await sees('#tiles').toContain('Healthy');
  await sees('.standing').not.toContain('Redis is down');
  await sees('.standing').toContain('0 of 100 left');
  await press('Reset under api');
  await confirm('Reset');
  await sees('#outcome').toContain('Reset under api.');
  expect(await check(url, asAcme)).toMatchObject({ remaining: 99, degraded: false });
  expect(errors).toEqual([]);
});
