import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { eventually } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { infoField, startRedis } from '../../support/redis.js';
import { PRIMARY_NAME, startBehindProxies, TOPOLOGIES } from '../../support/topologies.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, ready } from '../clients.js';
import { keyPerShard, own, subject, together } from '../subject.js';
import { expectAllToRideOut } from './outage.js';

// Connections that stay open and are of no use. Each takes seconds to be replaced, so a test has several clients at once.

test.each(TOPOLOGIES)('%s: a connection that goes silent while new ones work is replaced', async (topology) => {
  const { port, primaries } = await own(startBehindProxies(topology));
  const where = { single: port, sentinel: { name: PRIMARY_NAME, port }, cluster: { ports: [port] } }[topology];
  const opened = await Promise.all(BOTH_FAMILIES.map((name) => ready(clients[name][topology](where))));
  const apps = opened.map((client) => subject(client));
  await expectAllToRideOut(apps, { begin: primaries[0].proxy.silence, key: keyPerShard()[0] });
});

test('so is a replacement whose handshake gets no answer', async () => {
  const { port, primaries } = await own(startBehindProxies('single'));
  const [{ proxy }] = primaries;
  const apps = await Promise.all(BOTH_FAMILIES.map(async (name) => subject(await ready(clients[name].single(port)))));
  await expectAllToRideOut(apps, {
    begin: proxy.loseReplies,
    end: () =>
      eventually(() => proxy.connections() === 4)
        .then(() => sleep(200))
        .then(proxy.keepReplies),
  });
  expect(proxy.connections()).toBe(6);
}, 60_000);

test('a failover behind one host name, which leaves the connection on a replica, is followed', async () => {
  const args = ['--repl-diskless-sync-delay', 0];
  const primary = await own(startRedis({ args }));
  const replica = await own(startRedis({ args: [...args, '--replicaof', '127.0.0.1', primary.port] }));
  await eventually(async () => (await infoField(replica, 'master_link_status')) === 'up');
  const hostName = await own(startProxy(primary.port));
  const opened = await Promise.all([
    ...EVERY_CLIENT.map((name) => ready(clients[name].single(hostName.port))),
    ready(clients['node-redis'].pool(hostName.port)),
  ]);
  const hidden = await together(2, (index) => ready(clients[BOTH_FAMILIES[index]].single(hostName.port)));
  hidden[1].on('error', () => {});
  const apps = [
    ...opened.map((client) => subject(client)),
    subject(undefined, { sendCommand: (...command) => hidden[0].call(...command) }),
    subject(undefined, { sendCommand: (...command) => hidden[1].sendCommand(command) }),
  ];
  await expectAllToRideOut(apps, {
    cause: /READONLY|no answer/,
    async begin() {
      await primary.call('FAILOVER');
      await eventually(async () => (await infoField(replica, 'role')) === 'master');
      hostName.redirect(replica.port);
    },
  });
  expect(await hidden[0].set('app', 'writes')).toBe('OK');
});

test('a connection that answers late is kept, and its store stays down without flapping', async () => {
  const { port, primaries } = await own(startBehindProxies('single'));
  const [{ proxy }] = primaries;
  const { store, limiter, events } = subject(await ready(clients['node-redis'].single(port)), { timeout: '100ms' });
  proxy.delayReplies(300);
  expect(await limiter('5/1h').consume('ann')).toMatchObject({ degraded: true });
  await sleep(4000);
  expect([events, proxy.connections()]).toEqual([['down'], 1]);
  proxy.delayReplies(0);
  await eventually(() => store.status().up);
});
