import { randomInt } from 'node:crypto';
import { accepts, eventually } from './process.js';
import { infoField, type RedisServer, startRedis } from './redis.js';

const SLOTS = 16_384;
const BUS_PORT_OFFSET = 10_000;

export type RedisCluster = Awaited<ReturnType<typeof startCluster>>;

/** A free port whose bus port is free too. Both lie below the range that the system hands out. */
async function freeNodePort() {
  for (;;) {
    const port = randomInt(12_000, 22_000);
    if (!(await accepts(port)) && !(await accepts(port + BUS_PORT_OFFSET))) return port;
  }
}

/** Starts a Redis Cluster whose primaries share the slots evenly. With `replicated`, each has a replica. */
export async function startCluster({
  primaries: count = 3,
  replicated = false,
  args = [] as (string | number)[],
} = {}) {
  const options = ['--cluster-enabled', 'yes', '--repl-diskless-sync-delay', 0, ...args];
  const nodes: RedisServer[] = [];
  while (nodes.length < count * (replicated ? 2 : 1)) {
    nodes.push(await startRedis({ port: await freeNodePort(), args: options }));
  }
  const [primaries, replicas] = [nodes.slice(0, count), nodes.slice(count)];

  const slots = Array.from({ length: SLOTS }, (_, slot) => slot);
  for (const [index, node] of primaries.entries()) {
    await node.call('CLUSTER', 'ADDSLOTS', ...slots.filter((slot) => Math.floor((slot * count) / SLOTS) === index));
    await node.call('CLUSTER', 'SET-CONFIG-EPOCH', index + 1);
  }
  for (const [index, node] of nodes.entries()) {
    for (const other of nodes.slice(0, index)) await node.call('CLUSTER', 'MEET', '127.0.0.1', other.port);
  }
  await everyNodeSays(nodes, 'INFO', (info) => info.includes('cluster_state:ok'));
  for (const [index, node] of replicas.entries()) await node.call('CLUSTER', 'REPLICATE', await idOf(primaries[index]));
  for (const node of replicas) await eventually(async () => (await infoField(node, 'master_link_status')) === 'up');
  await everyNodeSays(nodes, 'NODES', (list) => list.split('slave').length - 1 === replicas.length);

  return {
    nodes,
    primaries,
    /** In the order of their primaries. */
    replicas,
    ports: primaries.map(({ port }) => port),
    async stop() {
      await Promise.all(nodes.map((node) => node.stop()));
    },
  };
}

/** Moves a slot and its keys as `redis-cli --cluster reshard` does. `midway` runs while the slot is in both places. */
export async function moveSlot(slot: number, from: RedisServer, to: RedisServer, midway = async () => {}) {
  const [fromId, toId] = await Promise.all([idOf(from), idOf(to)]);
  await to.call('CLUSTER', 'SETSLOT', slot, 'IMPORTING', fromId);
  await from.call('CLUSTER', 'SETSLOT', slot, 'MIGRATING', toId);
  await midway();
  for (;;) {
    const keys = (await from.call('CLUSTER', 'GETKEYSINSLOT', slot, 100)) as string[];
    if (keys.length === 0) break;
    await from.call('MIGRATE', '127.0.0.1', to.port, '', 0, 5000, 'KEYS', ...keys);
  }
  for (const node of [to, from]) await node.call('CLUSTER', 'SETSLOT', slot, 'NODE', toId);
}

async function idOf(node: RedisServer) {
  return String(await node.call('CLUSTER', 'MYID'));
}

async function everyNodeSays(nodes: RedisServer[], question: string, check: (answer: string) => boolean) {
  for (const node of nodes) await eventually(async () => check(String(await node.call('CLUSTER', question))));
}
