import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { consumeAll } from '../../../src/index.js';
import { HASH_TAGS } from '../../../src/stores/redis/keys.js';
import { moveSlot, startCluster } from '../../support/cluster.js';
import { eventually } from '../../support/process.js';
import { infoField } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { admitted, algorithms, degraded, keyPerShard, own, sharedServer, subject, together } from '../subject.js';
import {
  expectRecovery,
  expectToRideOut,
  longestWaitMs,
  MARGIN_MS,
  PLENTY,
  startLoad,
  TIMEOUT_MS,
  timed,
} from './outage.js';

// Hash tags lie in the order of their slots, so of three primaries the first has the first five.
const KEYS = keyPerShard();
const [ON_FIRST, ELSEWHERE] = [KEYS.slice(0, 5), KEYS.slice(5)];
const PARTIAL_COVERAGE = ['--cluster-require-full-coverage', 'no'];
const QUICK_FAILOVER = ['--cluster-node-timeout', 1000];

const shared = sharedServer(() => startCluster({ args: PARTIAL_COVERAGE }));

describe.each(BOTH_FAMILIES)('%s', (name) => {
  const open = async (cluster) => subject(await ready(clients[name].cluster(cluster)));

  test('a burst of 100,000 calls is not an outage', async () => {
    const { limiter, events } = await open(shared);
    const api = limiter('5/1h');
    const decisions = await together(100_000, (index) => api.consume(index % 10_000));
    expect([admitted(decisions), degraded(decisions), events]).toEqual([50_000, 0, []]);
  });

  test.each([
    ['frozen', (node) => ({ begin: node.freeze, end: node.thaw })],
    ['killed', (node) => ({ begin: node.kill, end: () => node.restart().then(() => serving(node)) })],
  ])('a shard that is %s degrades only its own keys', async (_how, faultOf) => {
    const client = await ready(clients[name].cluster(shared));
    const app = subject(client);
    const { begin, end } = faultOf(shared.primaries[0]);
    const load = startLoad(app.limiter(`${PLENTY}/1h`, { name: 'others' }), ELSEWHERE);
    await expectToRideOut(app, { key: KEYS[0], begin, end: () => Promise.resolve(end()).then(() => reaches(client)) });
    expect(degraded(await load.stop())).toBe(0);
  });

  test('a decision that spans a working shard and a lost one waits once, and obeys the strictest policy', async () => {
    const { limiter } = await open(shared);
    const [lenient, strict] = [limiter('5/1h'), limiter('5/1h', { name: 'strict', onStoreError: 'deny' })];
    const lost = ON_FIRST.map((key) => ({ limiter: lenient, key }));
    shared.primaries[0].freeze();
    try {
      expect(await timed(() => consumeAll(lost))).toBeLessThan(TIMEOUT_MS + MARGIN_MS);
      const mixed = await consumeAll([lost[0], { limiter: strict, key: ELSEWHERE[0] }]);
      expect(mixed).toMatchObject({ allowed: false, reason: 'store-error', degraded: true });
      expect(await strict.peek(ELSEWHERE[0])).toMatchObject({ remaining: 5, degraded: false });
    } finally {
      shared.primaries[0].thaw();
    }
  });

  // node-redis looks for a new primary only once its connection to the old one breaks.
  test.each(name === 'ioredis' ? ['kill', 'freeze'] : ['kill'])(
    'a replica takes over after a %s of its primary, and usage survives',
    async (fault) => {
      const cluster = await own(startCluster({ replicated: true, args: QUICK_FAILOVER }));
      const client = await ready(clients[name].cluster(cluster));
      const app = subject(client);
      const daily = app.limiter('10/1d', { name: 'daily' });
      await daily.consume(KEYS[0], { cost: 4 });
      await eventually(() => cluster.replicas[0].call('DBSIZE'));

      await expectToRideOut(app, {
        key: KEYS[0],
        begin: cluster.primaries[0][fault],
        async end() {
          await eventually(async () => (await infoField(cluster.replicas[0], 'role')) === 'master');
          await serving(cluster.replicas[0]);
          await reaches(client);
        },
      });
      expect(await daily.peek(KEYS[0])).toMatchObject({ remaining: 6, degraded: false });
    },
  );

  test('CLUSTERDOWN is an outage like any other', async () => {
    const cluster = await own(startCluster({ primaries: 2 }));
    const client = await ready(clients[name].cluster(cluster));
    const [node] = cluster.nodes;
    await expectToRideOut(subject(client), {
      key: KEYS[0],
      begin: () => node.call('CLUSTER', 'DELSLOTS', 0),
      end: () => node.call('CLUSTER', 'ADDSLOTS', 0).then(() => serving(node)),
    });
  });

  test('resharding under load loses no usage', async () => {
    const cluster = await own(startCluster());
    const { store, limiter } = await open(cluster);
    const api = limiter([algorithms(PLENTY).slidingWindow, algorithms(PLENTY).slidingWindowLog]);
    const load = startLoad(api, KEYS);
    await sleep(50);
    for (const tag of HASH_TAGS.slice(0, 3))
      await moveSlot(await slotOf(cluster, tag), ...cluster.primaries.slice(0, 2));
    await expectRecovery(store);
    const calls = await load.stop();

    expect(longestWaitMs(calls)).toBeLessThan(TIMEOUT_MS + MARGIN_MS);
    expect(degraded(calls.filter(({ key }) => KEYS.indexOf(key) >= 3))).toBe(0);
    for (const key of KEYS) {
      const made = calls.filter((call) => call.key === key);
      const charged = PLENTY - (await api.peek(key)).remaining;
      expect(charged).toBeGreaterThanOrEqual(made.length - degraded(made));
      expect(charged).toBeLessThanOrEqual(made.length);
    }
  });

  test('a slot that is slow to move is one outage, of its own keys', async () => {
    const cluster = await own(startCluster());
    const app = await open(cluster);
    let finish;
    let moving;
    const held = new Promise((resolve) => (finish = resolve));
    await expectToRideOut(app, {
      key: KEYS[0],
      async begin() {
        moving = moveSlot(await slotOf(cluster, HASH_TAGS[0]), ...cluster.primaries.slice(0, 2), () => held);
      },
      async end() {
        expect(await app.limiter('5/1h').consume(KEYS[1])).toMatchObject({ degraded: false });
        finish();
        await moving;
      },
    });
  });
});

const slotOf = (cluster, tag) => cluster.nodes[0].call('CLUSTER', 'KEYSLOT', tag);

const serving = (node) =>
  eventually(async () => String(await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));

/** Waits until the application's own commands get through to the first hash tag's primary. */
const reaches = (client) =>
  eventually(() => Promise.race([client.set(`{${HASH_TAGS[0]}}`, 'connected').catch(() => false), sleep(100)]));
