import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { consumeAll } from '../../../src/index.js';
import { eventually } from '../../support/process.js';
import { scriptCalls } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { admitted, algorithms, degraded, PATIENT, sharedServer, subject, together } from '../subject.js';

const server = sharedServer();

/** Usually three. A busy machine makes Redis seem far away, and then more batches are sent before the first answer. */
const A_FEW = 10;

async function scriptCallsOf(action) {
  const before = await scriptCalls(server);
  await action();
  return (await scriptCalls(server)) - before;
}

describe.each(BOTH_FAMILIES)('on %s', (name) => {
  const open = async (options) => subject(await ready(clients[name].single(server.port)), { ...PATIENT, ...options });

  /** Two processes' limiters, the first of which has spent all of ann's quota. */
  async function spent(limit = '5/1h') {
    const first = await open();
    const here = first.limiter(limit);
    const decisions = await together(5, () => here.consume('ann'));
    return { here, decisions, elsewhere: (await open({ prefix: first.prefix })).limiter(limit) };
  }

  test('a decision over several keys and limits is one round trip', async () => {
    const { limiter } = await open();
    const entries = Object.entries(algorithms(5)).map(([key, limit]) => ({
      limiter: limiter([limit, '9/1d'], { name: key }),
      key,
    }));
    expect(await scriptCallsOf(() => consumeAll(entries))).toBe(1);
    expect((await consumeAll(entries)).limits.map(({ remaining }) => remaining)).toEqual(entries.flatMap(() => [3, 7]));
  });

  test('calls made together travel together, and are decided in order', async () => {
    const api = (await open()).limiter('1000/1h');
    let decisions;
    expect(await scriptCallsOf(async () => (decisions = await together(600, () => api.consume('ann'))))).toBeLessThan(
      20,
    );
    expect(decisions.map(({ remaining }) => remaining)).toEqual(decisions.map((_, index) => 999 - index));
  });

  test('flushed scripts are sent again, and nobody notices', async () => {
    const { limiter, events } = await open();
    const api = limiter('10000/1h');
    for (let round = 0; round < 10; round++) {
      await Promise.all([server.call('SCRIPT', 'FLUSH'), together(200, () => api.consume('ann'))]);
    }
    expect(await api.peek('ann')).toMatchObject({ remaining: 8000, degraded: false });
    expect(events).toEqual([]);
  });

  describe.each(['here', 'elsewhere'])('2,000 requests from a client who spent their quota %s', (where) => {
    const floods = {
      'one after another': async (call) => {
        for (let count = 0; count < 2000; count++) await call();
      },
      'all at once': (call) => together(2000, call),
      'in waves': (call) => together(20, (wave) => sleep(wave * 15).then(() => together(100, call))),
    };

    test.each(Object.keys(floods))('%s cost a few script calls', async (shape) => {
      const api = (await spent())[where];
      const decisions = [];
      const flood = () => floods[shape](() => api.consume('ann').then((decision) => decisions.push(decision)));
      expect(await scriptCallsOf(flood)).toBeLessThanOrEqual(A_FEW);
      expect([decisions.length, admitted(decisions), degraded(decisions)]).toEqual([2000, 0, 0]);
    });
  });

  test('a flood from a blocked client, or against several rules, costs no more', async () => {
    const { limiter } = await open();
    const [byUser, byTeam] = [limiter('1/1h'), limiter('100/1h', { name: 'team' })];
    const both = () =>
      consumeAll([
        { limiter: byUser, key: 'ann' },
        { limiter: byTeam, key: 'acme' },
      ]);
    await both();
    await byUser.block('bob', '1h');
    expect(await scriptCallsOf(() => together(2000, both))).toBeLessThanOrEqual(A_FEW);
    expect(await scriptCallsOf(() => together(2000, () => byUser.consume('bob')))).toBeLessThanOrEqual(A_FEW);
    expect(await byTeam.peek('acme')).toMatchObject({ remaining: 99 });
  });

  test('a process that starts while a client is blocked spends no more on their flood', async () => {
    const first = await open();
    await first.limiter('5/1h').block('ann', '1h');
    const api = (await open({ prefix: first.prefix })).limiter('5/1h');
    expect(await scriptCallsOf(() => together(2000, () => api.consume('ann')))).toBeLessThanOrEqual(A_FEW);
  });

  test('a remembered refusal ends when the quota comes back', async () => {
    let now = 1_800_000_000_000;
    const api = (await open({ clock: () => now })).limiter('1/500ms');
    await together(2, () => api.consume('ann'));
    now += 499;
    expect(await api.consume('ann')).toMatchObject({ allowed: false, retryAfterMs: 1 });
    now += 1;
    expect(await api.consume('ann')).toMatchObject({ allowed: true });
  });

  test('a remembered refusal does not answer a smaller cost or a larger limit', async () => {
    const api = (await open()).limiter('5/1h');
    await api.consume('ann', { cost: 3 });
    expect(await api.consume('ann', { cost: 3 })).toMatchObject({ allowed: false });
    expect(await api.consume('ann', { cost: 2 })).toMatchObject({ allowed: true });
    expect(await api.consume('ann')).toMatchObject({ allowed: false });
    expect(await api.consume('ann', { limit: '6/1h' })).toMatchObject({ allowed: true });
  });

  test.each([
    ['reset', ({ here }) => here.reset('ann')],
    ['refund', ({ here, decisions }) => here.refund(decisions[0])],
  ])('a %s is seen at once here, and soon by another process', async (_call, undo) => {
    const limiters = await spent();
    const { here, elsewhere } = limiters;
    expect(admitted([await here.consume('ann'), await elsewhere.consume('ann')])).toBe(0);
    await undo(limiters);
    const passed = await here.consume('ann');
    expect(passed.allowed).toBe(true);
    await here.refund(passed);
    await eventually(async () => (await elsewhere.consume('ann')).allowed);
  });

  test('a call made behind a reset that is not awaited sees it', async () => {
    const { here } = await spent();
    await here.consume('ann');
    const [, decision] = await Promise.all([here.reset('ann'), here.consume('ann')]);
    expect(decision.allowed).toBe(true);
  });

  test('a debt lengthens the wait of a refusal that was remembered', async () => {
    const { here, decisions } = await spent(algorithms(5).tokenBucket);
    const { retryAfterMs } = await here.consume('ann');
    await here.settle(decisions[0], 3);
    expect((await here.consume('ann')).retryAfterMs).toBeGreaterThan(2 * retryAfterMs);
  });
});
