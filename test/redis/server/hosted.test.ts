import { RESP_TYPES } from 'redis';
import { describe, expect, test } from 'vitest';
import { HASH_TAGS } from '../../../src/stores/redis/keys.js';
import { startCluster } from '../../support/cluster.js';
import { eventually } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { infoField } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, ready } from '../clients.js';
import { remainingInRedis } from '../faults/outage.js';
import {
  admitted,
  algorithms,
  degraded,
  keyPerShard,
  own,
  PATIENT,
  sharedServer,
  subject,
  together,
} from '../subject.js';

// Imitations of hosted services. One node with all slots refuses what a clustered service behind one address refuses.

const server = sharedServer();
const clustered = sharedServer(() => startCluster({ primaries: 1, args: ['--cluster-announce-ip', '127.0.0.1'] }));
const twoNodes = sharedServer(() => startCluster({ primaries: 2 }));
const KEYS = keyPerShard();

describe('a plain client on a server in cluster mode', () => {
  test.each(EVERY_CLIENT)('%s shares one limit with a Cluster client, from its first call', async (name) => {
    const plain = subject(clients[name].single(clustered.ports[0]), PATIENT);
    const routed = subject(clients.ioredis.cluster(clustered), { ...PATIENT, prefix: plain.prefix });
    const limiters = [plain, routed].map(({ limiter }) => limiter(Object.values(algorithms(3))));
    const decisions = await together(400, (index) => limiters[index % 2].consume(KEYS[(index >> 1) % KEYS.length]));
    expect([admitted(decisions), degraded(decisions), plain.log]).toEqual([3 * KEYS.length, 0, []]);
    const ratio = (await plain.store.usedBytes()) / Number(await infoField(clustered.nodes[0], 'used_memory'));
    expect(ratio).toBeLessThan(2);
  });

  test('works through a client that gives errors in its own words', async () => {
    const client = clients.ioredis.single(clustered.ports[0]);
    const reword = ({ message }) => Promise.reject(new Error(`The server said: ${message.toLowerCase()}`));
    const api = subject(undefined, {
      ...PATIENT,
      sendCommand: (...command) => client.call(...command).catch(reword),
    }).limiter('5/1h');
    await together(2, () => api.consume('ann'));
    await clustered.nodes[0].call('SCRIPT', 'FLUSH');
    expect(await api.consume('ann')).toMatchObject({ remaining: 2, degraded: false });
  });

  test('that was away at first is charged what was admitted meanwhile', async () => {
    const proxy = await own(startProxy(clustered.ports[0]));
    const api = subject(await ready(clients.ioredis.single(proxy.port))).limiter('5/1h');
    proxy.loseReplies();
    expect(degraded(await Promise.all(KEYS.map((key) => api.consume(key, { cost: 2 }))))).toBe(KEYS.length);
    proxy.cut();
    for (const key of KEYS) await eventually(async () => (await remainingInRedis(api, key)) === 3);
  });

  test('with several primaries is told once to pass a Cluster client, and keeps the keys that it can reach', async () => {
    const { limiter, log } = subject(clients['node-redis'].single(twoNodes.ports[0]), PATIENT);
    const decisions = await Promise.all(KEYS.map((key) => limiter('5/1h').consume(key)));
    expect(decisions.map((decision) => decision.degraded)).toEqual(HASH_TAGS.map((_, tag) => tag >= 8));
    expect(log).toEqual([expect.stringMatching(/MOVED.*pass a Cluster client/)]);
  });
});

test.each(['struct', 'cjson', 'cmsgpack'])(
  'a server whose Lua has no %s is logged once, with a remedy',
  async (library) => {
    // Each use of the library becomes that of a name which Redis does not have, and each script is sent whole.
    const missing = `${library.slice(0, -1)}_`;
    const rewrite = (text) =>
      text
        .replace(new RegExp(`${library}(?=[.)])`, 'g'), missing)
        .replace(/\n[0-9a-f]{40}\r/g, `\n${'0'.repeat(40)}\r`);
    const proxy = await own(startProxy(server.port, rewrite));
    const { store, limiter, log, events } = subject(clients.ioredis.single(proxy.port), PATIENT);
    expect(await limiter('5/1h').consume('ann')).toMatchObject({ allowed: true, degraded: true });
    await store.close();
    expect(log[0]).toContain(`its Lua has no ${library} library. Use a server`);
    expect([log.length, events]).toEqual([2, ['down']]);
  },
);

describe.each(BOTH_FAMILIES)('usedBytes on %s', (name) => {
  test('is the true figure where INFO has no run_id', async () => {
    const proxy = await own(startProxy(clustered.ports[0], (text) => text.replaceAll('run_id', 'no__id')));
    const { store, limiter } = subject(clients[name].single(proxy.port), PATIENT);
    await limiter('5/1h').consume('ann');
    const ratio = (await store.usedBytes()) / Number(await infoField(clustered.nodes[0], 'used_memory'));
    expect(ratio).toBeGreaterThan(0.5);
    expect(ratio).toBeLessThan(2);
  });
});

test('a Cluster client that maps strings to Buffers counts each node once', async () => {
  const commandOptions = { typeMapping: { [RESP_TYPES.BLOB_STRING]: Buffer } };
  const client = (await ready(clients['node-redis'].cluster(twoNodes))).withCommandOptions(commandOptions);
  const sizes = await Promise.all(twoNodes.nodes.map((node) => infoField(node, 'used_memory')));
  const ratio = (await subject(client, PATIENT).store.usedBytes()) / (Number(sizes[0]) + Number(sizes[1]));
  expect(ratio).toBeGreaterThan(0.7);
  expect(ratio).toBeLessThan(1.5);
});
