import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { consumeAll } from '../../../src/index.js';
import { decideOne } from '../../../src/limiter/decide.js';
import { limitSetCache } from '../../../src/limiter/limit-set.js';
import { eventually } from '../../support/process.js';
import { clients, ready } from '../clients.js';
import { admitted, algorithms, degraded, PATIENT, sharedServer, subject, together } from '../subject.js';

const HOUR_MS = 3_600_000;
const server = sharedServer();

// A fault that Redis reports at once, so that no test here waits for a timeout.
const breakRedis = () => server.call('ACL', 'SETUSER', 'default', '-@scripting');
const mendRedis = () => server.call('ACL', 'SETUSER', 'default', '+@all');
afterEach(mendRedis);

async function open(options = {}) {
  const time = { now: 1_800_000_000_000 };
  const client = await ready(clients.ioredis.single(server.port));
  const app = subject(client, { ...PATIENT, clock: () => time.now, ...options });
  const down = () => breakRedis().then(() => app.limiter('1/1s', { name: 'other' }).peek('anyone'));
  const up = () => mendRedis().then(() => eventually(() => app.store.status().up));
  return { ...app, time, down, up };
}

describe("'fallback'", () => {
  test.each(Object.entries(algorithms(10)))(
    'applies %s in this process, divided by processes',
    async (_name, limit) => {
      const { limiter, down } = await open({ processes: 3 });
      await down();
      const decisions = await together(20, () => limiter(limit).consume('ann'));
      expect([admitted(decisions), degraded(decisions)]).toEqual([3, 20]);
      expect(decisions.at(-1)).toMatchObject({ reason: 'limit', limit: 10 });
    },
  );

  test('leaves each process at least one call, even of a cost above its share', async () => {
    const { limiter, down } = await open({ processes: 8 });
    await down();
    expect(admitted(await together(5, () => limiter('5/1h').consume('ann', { cost: 4 })))).toBe(1);
    expect(await limiter('5/1h').consume('bob', { cost: 6 })).toMatchObject({ reason: 'cost-exceeds-limit' });
  });

  test.each([
    ['took the last unit', (api) => api.consume('ann', { cost: 5 }), 'limit'],
    ['was refused', (api) => together(6, () => api.consume('ann')), 'limit'],
    ['was blocked', (api) => api.block('ann', '1h'), 'blocked'],
    ['ran into debt', async (api) => api.settle(await api.consume('ann', { cost: 5 }), 7), 'limit'],
    [
      'was blocked and then refunded',
      async (api) => {
        const decision = await api.consume('ann');
        await api.block('ann', '1h');
        await api.refund(decision);
      },
      'blocked',
    ],
  ])('keeps refusing a client who %s, for as long as Redis would', async (_what, history, reason) => {
    const { limiter, down, time } = await open();
    const api = limiter('5/1h');
    await history(api);
    await down();
    time.now += HOUR_MS - 1;
    expect(await api.consume('ann')).toMatchObject({ allowed: false, reason, retryAfterMs: 1, degraded: true });
    time.now += 1;
    expect(await api.consume('ann')).toMatchObject({ allowed: true, degraded: true });
  });

  test('keeps refusing a client whose last guess was confirmed as a failure', async () => {
    const { store, down } = await open();
    const limitSetFor = limitSetCache({
      name: 'login',
      store,
      onStoreError: 'fallback',
      lockoutMs: [1000],
      provisional: true,
    });
    const guess = () => decideOne(limitSetFor('2/1h'), 'ann', 1, true);
    for (let count = 0; count < 2; count++) await (await guess()).adjust();
    await down();
    expect(await guess()).toMatchObject({ allowed: false, degraded: true });
  });

  test('a refund of a charge in Redis counts at once, and reaches Redis later', async () => {
    const { limiter, down, up } = await open();
    const api = limiter('1/1h');
    const decision = await api.consume('ann');
    await down();
    expect(await api.refund(decision)).toBe(true);
    expect(await api.peek('ann')).toMatchObject({ allowed: true, degraded: true });
    await up();
    expect(await api.peek('ann')).toMatchObject({ allowed: true, degraded: false });
  });

  test('resetting a key under one name leaves its refusal under another', async () => {
    const { limiter, down } = await open();
    const [api, search] = [limiter('1/1h'), limiter('1/1h', { name: 'search' })];
    await Promise.all([api.consume('ann'), search.consume('ann')]);
    await api.reset('ann');
    await down();
    expect([(await api.consume('ann')).allowed, (await search.consume('ann')).allowed]).toEqual([true, false]);
  });

  test('a refund finds a charge that was written after the outage', async () => {
    const { store, limiter, down, up } = await open();
    const api = limiter('5/1h');
    await api.consume('ann');
    await down();
    const decision = await api.consume('ann', { cost: 2 });
    await up();
    expect(await api.refund(decision)).toBe(true);
    await store.close();
    expect(await api.peek('ann')).toMatchObject({ remaining: 4, degraded: false });
    await down();
    expect(await api.peek('ann')).toMatchObject({ remaining: 4, degraded: true });
  });

  test('a second outage gives no second allowance, unless the key was reset', async () => {
    const { limiter, down, up } = await open();
    const api = limiter('1/1h');
    await down();
    await Promise.all([api.consume('ann'), api.consume('bob')]);
    await up();
    await api.reset('bob');
    await down();
    expect([(await api.consume('ann')).allowed, (await api.consume('bob')).allowed]).toEqual([false, true]);
  });
});

test("'allow' passes everything, even a client who was just refused", async () => {
  const { limiter, down } = await open();
  const api = limiter('1/1h', { onStoreError: 'allow' });
  await together(2, () => api.consume('ann'));
  await down();
  const decisions = await together(10, () => api.consume('ann'));
  expect([admitted(decisions), degraded(decisions)]).toEqual([10, 10]);
});

test("'deny' passes nothing, is no ordinary refusal, and wins over other policies", async () => {
  const { limiter, down } = await open();
  const [strict, lenient] = ['deny', 'allow'].map((name) => limiter('5/1h', { name, onStoreError: name }));
  await down();
  const denied = { allowed: false, reason: 'store-error', degraded: true, retryAfterMs: 1000 };
  const decision = await strict.consume('ann');
  expect(decision).toMatchObject(denied);
  expect(JSON.stringify(decision)).not.toContain('NOPERM');
  expect(await consumeAll([lenient, strict].map((each) => ({ limiter: each, key: 'ann' })))).toMatchObject(denied);
});

test('reset, block and usedBytes reject with the cause, and a mistake is still an error', async () => {
  const { limiter, store, down } = await open();
  const api = limiter('5/1h', { onStoreError: 'allow' });
  await down();
  const outage = { code: 'STORE_UNAVAILABLE', message: expect.stringContaining('NOPERM') };
  for (const call of [() => api.reset('ann'), () => api.block('ann', '1m'), () => store.usedBytes()]) {
    await expect(call()).rejects.toMatchObject(outage);
  }
  await expect(api.consume('ann', { cost: -1 })).rejects.toMatchObject({ code: 'INVALID_COST' });
});

describe('the log', () => {
  test('and listeners can throw, and fail no call', async () => {
    const reported = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => reported.mockRestore());
    const fail = () => {
      throw new Error('broken');
    };
    const { store, limiter, up } = await open({ logger: { warn: fail } });
    store.on('down', fail);
    await breakRedis();
    expect(await limiter('5/1h').consume('ann')).toMatchObject({ allowed: true, degraded: true });
    await up();
    expect(reported).toHaveBeenCalledTimes(2);
  });
});
