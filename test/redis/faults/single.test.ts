import { describe, expect, test } from 'vitest';
import { eventually, freePort } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { infoField, startRedis } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, isReady, ready } from '../clients.js';
import { admitted, degraded, own, subject, together } from '../subject.js';
import { atOnce, expectRecovery, expectToRideOut, MARGIN_MS, TIMEOUT_MS, timed } from './outage.js';

async function setUp(name) {
  const server = await own(startRedis());
  const client = await ready(clients[name].single(server.port));
  return { server, client, app: subject(client) };
}

test.each(EVERY_CLIENT)('%s: Redis is killed, and restarted', async (name) => {
  const { server, client, app } = await setUp(name);
  await expectToRideOut(app, { begin: server.kill, end: () => server.restart().then(() => ready(client)) });
});

describe.each(BOTH_FAMILIES)('%s', (name) => {
  test('Redis is frozen', async () => {
    const { server, app } = await setUp(name);
    await expectToRideOut(app, { begin: server.freeze, end: server.thaw, cause: /no answer in 250 ms/ });
  });

  test.each([
    [/OOM/, ['CONFIG', 'SET', 'maxmemory', 1], ['CONFIG', 'SET', 'maxmemory', 0]],
    [/READONLY/, ['REPLICAOF', '127.0.0.1', 'nobody'], ['REPLICAOF', 'NO', 'ONE']],
    [/NOPERM/, ['ACL', 'SETUSER', 'default', '-@scripting'], ['ACL', 'SETUSER', 'default', '+@all']],
  ])('Redis answers %s', async (cause, fault, remedy) => {
    const { server, app } = await setUp(name);
    const nobody = await freePort();
    await expectToRideOut(app, {
      begin: () => server.call(...fault.map((word) => (word === 'nobody' ? nobody : word))),
      end: () => server.call(...remedy),
      cause,
    });
  });

  test('Redis is loading its data', async () => {
    const server = await own(startRedis({ args: ['--rdbcompression', 'no'] }));
    const client = await ready(clients[name].single(server.port));
    // A loading Redis answers after every 2 MB.
    await server.call('EVAL', "for key = 1, 1500 do redis.call('SETRANGE', key, 30000, 'x') end", 0);
    await server.call('SAVE');
    await expectToRideOut(subject(client), {
      async begin() {
        await server.restart('--key-load-delay', 1000);
        expect(await infoField(server, 'loading')).toBe('1');
      },
      end: () => eventually(async () => (await infoField(server, 'loading')) === '0').then(() => ready(client)),
    });
  });

  test('Redis is absent at start-up', async () => {
    const port = await freePort();
    const client = clients[name].single(port);
    const { store, limiter, log } = subject(client);
    const api = limiter('5/1h');
    let first;
    expect(await timed(async () => (first = await together(50, () => api.consume('ann'))))).toBeLessThan(
      1000 + MARGIN_MS,
    );
    expect([admitted(first), degraded(first)]).toEqual([5, 50]);
    expect(await atOnce(api.consume('bob'))).toMatchObject({ allowed: true, degraded: true });
    expect(log).toEqual([expect.stringContaining('ECONNREFUSED')]);

    await own(startRedis({ port }));
    await ready(client);
    await expectRecovery(store);
    expect(await api.consume('ann')).toMatchObject({ remaining: 4, degraded: false });
  });

  test('a first connection that is slower than the timeout is waited for', async () => {
    const server = await own(startRedis());
    server.freeze();
    const deciding = subject(clients[name].single(server.port)).limiter('5/1h').consume('ann');
    setTimeout(server.thaw, 2 * TIMEOUT_MS);
    expect(await deciding).toMatchObject({ remaining: 4, degraded: false });
  });

  test('a connection that was made and lost before the first call is not waited for', async () => {
    const server = await own(startRedis());
    const client = clients[name].single(server.port);
    const api = subject(client).limiter('5/1h');
    await ready(client);
    await server.kill();
    await eventually(() => !isReady(client));
    expect(await timed(() => api.consume('ann'))).toBeLessThan(TIMEOUT_MS + MARGIN_MS);
  });
});

test.each([
  ['ioredis', {}],
  ['node-redis', {}],
  // This one never settles the commands whose replies it lost, the probes among them.
  ['ioredis 5', { autoResendUnfulfilledCommands: false }],
])('%s %j: replies are lost on the way, until the connection breaks', async (name, options) => {
  const server = await own(startRedis());
  const proxy = await own(startProxy(server.port));
  const client = await ready(clients[name].single(proxy.port, options));
  await expectToRideOut(subject(client), {
    begin: proxy.loseReplies,
    async end() {
      proxy.cut();
      await new Promise((resolve) => client.once('ready', resolve));
    },
  });
});

test.each([
  ['ioredis', 2],
  ['node-redis', 1],
])('%s: a call whose reply is lost is charged %i times', async (name, times) => {
  const server = await own(startRedis());
  const proxy = await own(startProxy(server.port));
  const { store, limiter } = subject(await ready(clients[name].single(proxy.port)));
  const api = limiter('10/1h');
  proxy.loseReplies();
  expect(await api.consume('ann')).toMatchObject({ allowed: true, degraded: true });
  proxy.cut();
  await eventually(() => store.status().up);
  expect(await api.peek('ann')).toMatchObject({ remaining: 10 - times, degraded: false });
});
