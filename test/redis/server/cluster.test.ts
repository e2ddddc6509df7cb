import { describe, expect, test } from 'vitest';
import { consumeAll } from '../../../src/index.js';
import { HASH_SLOTS, HASH_TAGS } from '../../../src/stores/redis/keys.js';
import { startCluster } from '../../support/cluster.js';
import { infoField, scriptCalls } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, ready } from '../clients.js';
import { admitted, algorithms, degraded, keyPerShard, PATIENT, sharedServer, subject, together } from '../subject.js';

const cluster = sharedServer(startCluster);
const KEYS = keyPerShard();

const sum = async (figure) => (await Promise.all(cluster.nodes.map(figure))).reduce((a, b) => Number(a) + Number(b));

test.each([
  ...EVERY_CLIENT.map((name) => [name, {}]),
  ['ioredis', { lazyConnect: true }],
  ['ioredis', { keyPrefix: 'app:' }],
  ['ioredis', { enableAutoPipelining: true }],
  ['ioredis 5', { enableAutoPipelining: true }],
  ['iovalkey', { enableAutoPipelining: true, autoPipeliningIgnoredCommands: ['eval', 'evalsha'] }],
  ['node-redis', { keyPrefix: 'app:' }],
])('%s %j works on every shard from its first call', async (name, options) => {
  const { limiter, log } = subject(clients[name].cluster(cluster, options), PATIENT);
  const api = limiter(Object.values(algorithms(3)));
  const decisions = await together(5 * KEYS.length, (index) => api.consume(KEYS[index % KEYS.length]));
  expect([admitted(decisions), degraded(decisions), log]).toEqual([3 * KEYS.length, 0, []]);
  await Promise.all(KEYS.map((key) => api.reset(key).then(() => api.block(key, '1m'))));
  for (const key of KEYS) expect(await api.consume(key)).toMatchObject({ reason: 'blocked' });
});

test('the hash tags lie one in each sixteenth of the slots', async () => {
  const slots = await Promise.all(HASH_TAGS.map((tag) => cluster.nodes[0].call('CLUSTER', 'KEYSLOT', tag)));
  expect(slots).toEqual(HASH_SLOTS);
  expect(slots.map((slot) => slot >> 10)).toEqual(HASH_TAGS.map((_, index) => index));
});

describe.each(BOTH_FAMILIES)('on %s', (name) => {
  const open = async () => subject(await ready(clients[name].cluster(cluster)), PATIENT);

  test('braces in keys and names pick no slot, and clients spread over the nodes', async () => {
    const { limiter, prefix } = await open();
    const api = limiter('5/1h', { name: '{api}' });
    const keys = ['{', '}', '{}', '}{', ...Array.from({ length: 600 }, (_, index) => `{same}${index}`)];
    expect(degraded(await Promise.all(keys.map((key) => api.consume(key))))).toBe(0);
    for (const node of cluster.nodes) expect((await node.call('KEYS', `${prefix}*`)).length).toBeGreaterThan(150);
  });

  test('256 calls take one script call a hash tag, or two', async () => {
    const api = (await open()).limiter('5/1h');
    const before = await sum(scriptCalls);
    await together(256, (index) => api.consume(index));
    expect((await sum(scriptCalls)) - before).toBeLessThanOrEqual(2 * HASH_TAGS.length);
  });

  test('a decision that spans slots charges all of them or none', async () => {
    const { limiter } = await open();
    const [user, team] = [limiter('5/1h', { name: 'user' }), limiter('10/1h', { name: 'team' })];
    const [ann, bob, cat, acme] = [0, 7, 8, 15].map((shard) => KEYS[shard]);
    const send = async (key, count) => {
      const decisions = [];
      const entries = [
        { limiter: user, key },
        { limiter: team, key: acme },
      ];
      while (decisions.length < count) decisions.push(await consumeAll(entries));
      return admitted(decisions);
    };
    expect([await send(ann, 8), await send(bob, 5), await send(cat, 3)]).toEqual([5, 5, 0]);
    expect(await user.peek(cat)).toMatchObject({ remaining: 5 });
  });

  test('decisions that span slots, from several processes at once, never admit too many or leave a charge', async () => {
    const { prefix } = await open();
    const processes = await together(3, async () =>
      subject(await ready(clients[name].cluster(cluster)), { ...PATIENT, prefix }),
    );
    const entriesOf = ({ limiter }, key) => [
      { limiter: limiter('100/1h', { name: 'user' }), key },
      { limiter: limiter('20/1h', { name: 'team' }), key: 'acme' },
    ];
    const decisions = await together(300, (index) => consumeAll(entriesOf(processes[index % 3], KEYS[index % 16])));
    expect(admitted(decisions)).toBe(20);
    const left = await Promise.all(KEYS.map((key) => entriesOf(processes[0], key)[0].limiter.peek(key)));
    expect(left.reduce((used, { remaining }) => used + 100 - remaining, 0)).toBe(20);
  });

  test('a flood that one shard refuses costs the others nothing', async () => {
    const { limiter } = await open();
    const entries = [
      { limiter: limiter('1/1h', { name: 'user' }), key: KEYS[0] },
      { limiter: limiter('10000/1h', { name: 'team' }), key: KEYS[15] },
    ];
    await consumeAll(entries);
    await consumeAll(entries);
    const before = await sum(scriptCalls);
    for (let count = 0; count < 500; count++) await consumeAll(entries);
    expect((await sum(scriptCalls)) - before).toBeLessThanOrEqual(10);
  });

  test('usedBytes counts each node once', async () => {
    const { store } = await open();
    const ratio = (await store.usedBytes()) / (await sum((node) => infoField(node, 'used_memory')));
    expect(ratio).toBeGreaterThan(0.8);
    expect(ratio).toBeLessThan(1.25);
  });
});
