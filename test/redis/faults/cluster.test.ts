import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { KEEP_DATA } from '../../../soak/faults.js';
import { consumeAll } from '../../../src/index.js';
import { HASH_TAGS } from '../../../src/stores/redis/keys.js';
import { moveSlot, startCluster } from '../../support/cluster.js';
import { eventually } from '../../support/process.js';
import { infoField } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { algorithms, degraded, keyPerShard, own, sharedServer, subject } from '../subject.js';
import { expectAllToRideOut, expectToRideOut, failoverTo, PLENTY, remainingInRedis, startLoad } from './outage.js';

// Hash tags lie in the order of their slots, so of three primaries the first has the first five.
const KEYS = keyPerShard();
const [ON_FIRST, ELSEWHERE] = [KEYS.slice(0, 5), KEYS.slice(5)];
const PARTIAL_COVERAGE = ['--cluster-require-full-coverage', 'no'];
const QUICK_FAILOVER = ['--cluster-node-timeout', 1000];

const shared = sharedServer(() => startCluster({ args: [...PARTIAL_COVERAGE, ...KEEP_DATA] }));

describe.each(BOTH_FAMILIES)('%s', (name) => {
  const open = async (cluster) => subject(await ready(clients[name].cluster(cluster)));

  test.each([
    ['frozen', (node) => ({ begin: node.freeze, end: node.thaw })],
    ['killed', (node) => ({ begin: node.kill, end: () => node.restart().then(() => serving(node)) })],
  ])('a shard that is %s degrades only its own keys', async (_how, faultOf) => {
    const client = await ready(clients[name].cluster(shared));
    const app = subject(client);
    const { begin, end } = faultOf(shared.primaries[0]);
    await expectToRideOut(app, {
      key: KEYS[0],
      begin,
      async end() {
        const decisions = await Promise.all(ELSEWHERE.map((key) => app.limiter('5/1h').consume(key)));
        await end();
        expect(degraded(decisions)).toBe(0);
      },
    });
  });

  test('a decision that spans a working shard and a lost one obeys the strictest policy', async () => {
    const { limiter } = await open(shared);
    const [lenient, strict] = [limiter('5/1h'), limiter('5/1h', { name: 'strict', onStoreError: 'deny' })];
    const lost = ON_FIRST.map((key) => ({ limiter: lenient, key }));
    shared.primaries[0].freeze();
    try {
      expect(await consumeAll(lost)).toMatchObject({ allowed: true, degraded: true });
      const mixed = await consumeAll([lost[0], { limiter: strict, key: ELSEWHERE[0] }]);
      expect(mixed).toMatchObject({ allowed: false, reason: 'store-error', degraded: true });
      expect(await strict.peek(ELSEWHERE[0])).toMatchObject({ remaining: 5, degraded: false });
    } finally {
      shared.primaries[0].thaw();
    }
  });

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
    const { limiter } = await open(cluster);
    const api = limiter([algorithms(PLENTY).slidingWindow, algorithms(PLENTY).slidingWindowLog]);
    const load = startLoad(api, KEYS);
    await sleep(50);
    for (const tag of HASH_TAGS.slice(0, 3))
      await moveSlot(await slotOf(cluster, tag), ...cluster.primaries.slice(0, 2));
    const calls = await load.stop();

    expect(degraded(calls.filter(({ key }) => KEYS.indexOf(key) >= 3))).toBe(0);
    for (const key of KEYS) {
      expect(PLENTY - (await remainingInRedis(api, key))).toBe(calls.filter((call) => call.key === key).length);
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

test.each(['kill', 'freeze'])(
  'a replica takes over after a %s of its primary, and usage survives',
  async (fault) => {
    const cluster = await own(startCluster({ replicated: true, args: QUICK_FAILOVER }));
    const [[primary], [replica]] = [cluster.primaries, cluster.replicas];
    const opened = await Promise.all(BOTH_FAMILIES.map((name) => ready(clients[name].cluster(cluster))));
    await expectAllToRideOut(
      opened.map((client) => subject(client)),
      {
        ...failoverTo(replica, primary),
        key: KEYS[0],
        begin: primary[fault],
        end: () => eventually(async () => (await infoField(replica, 'role')) === 'master'),
      },
    );
  },
  60_000,
);

const slotOf = (cluster, tag) => cluster.nodes[0].call('CLUSTER', 'KEYSLOT', tag);

const serving = (node) =>
  eventually(async () => String(await node.call('CLUSTER', 'INFO')).includes('cluster_state:ok'));
