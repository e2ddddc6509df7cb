import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { KEEP_DATA } from '../../../soak/faults.js';
import { eventually, freePort } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { infoField, startRedis } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, isReady, ready } from '../clients.js';
import { admitted, degraded, own, PATIENT, subject, together } from '../subject.js';
import { atOnce, expectToRideOut, remainingInRedis } from './outage.js';

async function setUp(name, { args = [], options = {}, clientOptions = {} } = {}) {
  const server = await own(startRedis({ args }));
  const proxy = await own(startProxy(server.port));
  const client = await ready(clients[name].single(proxy.port, clientOptions));
  return { server, proxy, client, app: subject(client, options) };
}

test.each(EVERY_CLIENT)('%s: Redis is killed, and restarted', async (name) => {
  const { server, app } = await setUp(name, { args: KEEP_DATA });
  await expectToRideOut(app, { begin: server.kill, end: () => server.restart() });
});

test.each(EVERY_CLIENT)('%s: a reconnect degrades no call, and a lost reply counts nothing twice', async (name) => {
  const { server, proxy, client, app } = await setUp(name, { options: PATIENT });
  const [api, witness] = [app, subject(clients.ioredis.single(server.port), { ...PATIENT, prefix: app.prefix })].map(
    ({ limiter }) => limiter('5000/1h'),
  );
  async function withReplyLost(call, remaining) {
    proxy.loseReplies();
    const answer = call();
    await eventually(async () => (await witness.peek('ann')).remaining === remaining);
    proxy.cut();
    return answer;
  }
  const first = await api.consume('ann', { cost: 2000 });
  await api.consume('ann', { cost: 2000 });
  expect(await withReplyLost(() => api.consume('ann', { cost: 999 }), 1)).toMatchObject({ remaining: 1 });
  await withReplyLost(() => api.refund(first), 2001);

  const cut = new Promise((resolve) => client.once('reconnecting', resolve));
  proxy.cut();
  await cut;
  const decisions = await together(5, () => api.consume('ann', { cost: 2001 }));
  expect([admitted(decisions), degraded(decisions), app.events]).toEqual([1, 0, []]);
  expect(await witness.peek('ann')).toMatchObject({ remaining: 0 });
});

test('ioredis 5 that never settles the commands whose replies it lost', async () => {
  const { proxy, app } = await setUp('ioredis 5', { clientOptions: { autoResendUnfulfilledCommands: false } });
  await expectToRideOut(app, { begin: proxy.loseReplies, end: proxy.cut });
});

describe.each(BOTH_FAMILIES)('%s', (name) => {
  test('Redis is frozen', async () => {
    const { server, app } = await setUp(name);
    await expectToRideOut(app, { begin: server.freeze, end: server.thaw, cause: /no answer in 250 ms/ });
  });

  test('replies are lost on the way, until the connection breaks', async () => {
    const { proxy, app } = await setUp(name);
    await expectToRideOut(app, { begin: proxy.loseReplies, end: proxy.cut });
  });

  test.each([
    [/OOM/, ['CONFIG', 'SET', 'maxmemory', 1], ['CONFIG', 'SET', 'maxmemory', 0]],
    [/NOPERM.* Add \+eval/, ['ACL', 'SETUSER', 'default', '-@scripting'], ['ACL', 'SETUSER', 'default', '+@all']],
  ])('Redis answers %s', async (cause, fault, remedy) => {
    const { server, app } = await setUp(name);
    await expectToRideOut(app, { begin: () => server.call(...fault), end: () => server.call(...remedy), cause });
  });

  test('Redis is loading its data', async () => {
    const { server, app } = await setUp(name, { args: ['--rdbcompression', 'no'] });
    // A loading Redis answers after every 2 MB.
    await server.call('EVAL', "for key = 1, 1500 do redis.call('SETRANGE', key, 30000, 'x') end", 0);
    await expectToRideOut(app, {
      keepsData: false,
      saved: () => server.call('SAVE'),
      async begin() {
        await server.restart('--key-load-delay', 1000);
        expect(await infoField(server, 'loading')).toBe('1');
      },
    });
  });

  test('a frozen Redis that wakes applies no call that was given up', async () => {
    const { server, app } = await setUp(name);
    const login = app.limiter('5/1h', { onStoreError: 'deny' });
    await remainingInRedis(login, 'ann');
    server.freeze();
    const blocking = login.block('bob', '1h').catch((error) => error);
    expect(admitted(await together(3, () => login.consume('ann')))).toBe(0);
    expect(await blocking).toMatchObject({ code: 'STORE_UNAVAILABLE' });
    server.thaw();
    expect(await remainingInRedis(login, 'ann')).toBe(5);
    expect(await login.consume('bob')).toMatchObject({ allowed: true });
  });

  test('Redis is absent at start-up', async () => {
    const port = await freePort();
    const { limiter, log } = subject(clients[name].single(port));
    const api = limiter('5/1h');
    const first = await together(3, () => api.consume('ann'));
    expect([admitted(first), degraded(first)]).toEqual([3, 3]);
    expect(await atOnce(api.consume('bob'))).toMatchObject({ allowed: true, degraded: true });
    expect(log).toEqual([expect.stringContaining('ECONNREFUSED')]);
    await own(startRedis({ port }));
    expect(await remainingInRedis(api, 'ann')).toBe(2);
  });

  test('a first connection that is slower than the timeout is waited for', async () => {
    const server = await own(startRedis());
    server.freeze();
    const deciding = subject(clients[name].single(server.port), { timeout: '500ms' }).limiter('5/1h').consume('ann');
    setTimeout(server.thaw, 700);
    expect(await deciding).toMatchObject({ remaining: 4, degraded: false });
  });

  test('a call that waits for a reconnect ends as soon as the client is closed', async () => {
    const { proxy, client, app } = await setUp(name, { options: { timeout: '1h' } });
    await proxy.stop();
    await eventually(() => !isReady(client));
    const deciding = app.limiter('5/1h').consume('ann');
    setTimeout(() => (client.destroy ?? client.disconnect).call(client), 50);
    expect(await deciding).toMatchObject({ degraded: true });
    expect(app.log).toEqual([expect.stringContaining('the client is closed')]);
  });

  test('a process whose connection Redis dropped while it was frozen refuses a key that another spent', async () => {
    const server = await own(startRedis());
    const { limiter, prefix } = subject(await ready(clients[name].single(server.port)));
    const api = limiter('1/1h');
    await api.peek('ann');
    await subject(clients.ioredis.single(server.port), { ...PATIENT, prefix })
      .limiter('1/1h')
      .consume('ann');
    // The event loop stands still until the other program has ended, so the client has not heard of this.
    const kill = `require('net').connect(${server.port}, '127.0.0.1').end('CLIENT KILL TYPE normal\\r\\n').resume()`;
    execFileSync(process.execPath, ['-e', kill]);
    expect(await api.consume('ann')).toMatchObject({ allowed: false, degraded: false });
  });
});
