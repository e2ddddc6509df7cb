import { setImmediate } from 'node:timers/promises';
import type { ClientEvents, ClientState, Driver, Slot } from './driver.js';

/** The parts of a node-redis client, pool, Sentinel client or Cluster client that the store uses. */
export interface NodeRedis extends ClientEvents {
  readonly isOpen: boolean;
  /** A pool has none, nor has version 5's Cluster client. */
  readonly isReady?: boolean;
  readonly isPubSubActive?: boolean;
  /** Only a pool has it. */
  readonly totalClients?: number;
  /** Only a Cluster client has it. It is empty until the client has found its nodes. */
  readonly masters?: readonly ClusterNode[];
  /** Only a Sentinel client has it. */
  readonly getSentinelNode?: unknown;
  connect(): Promise<unknown>;
  destroy(): unknown;
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

interface ClusterNode {
  readonly address: string;
  readonly client?: NodeRedis;
}

// node-redis has no public way to do what the two members with an underscore do. Without them, those steps are left out.
interface NodeRedisCluster extends NodeRedis {
  readonly slots: readonly ({ readonly master: ClusterNode } | undefined)[];
  readonly _slots?: { rediscover?(startWith: NodeRedis): Promise<unknown> };
}

interface NodeRedisSentinel extends NodeRedis {
  _execute?(isReadOnly: boolean, use: (primary: NodeRedis) => Promise<void>): Promise<unknown>;
}

/** The driver for node-redis: single, pool, Sentinel or Cluster. */
export function nodeRedisDriver(client: NodeRedis): Driver {
  return {
    isCluster: false,
    keepsOrder: client.totalClients === undefined,
    events: client,
    state: () => stateOf(client),
    eval: (script, keys, args) => client.eval(script, { keys, arguments: args }),
    evalSha: (sha, keys, args) => client.evalSha(sha, { keys, arguments: args }),
    reconnect: () => reopen(client),
    ...(client.masters !== undefined && clusterParts(client as NodeRedisCluster)),
    ...(client.getSentinelNode !== undefined && sentinelParts(client)),
  };
}

function stateOf(client: NodeRedis): ClientState {
  if (!client.isOpen) return 'closed';
  return (client.isReady ?? client.masters?.length !== 0) ? 'ready' : 'connecting';
}

function clusterParts(cluster: NodeRedisCluster): Partial<Driver> {
  const primaryOf = (slot: Slot): ClusterNode | undefined => cluster.slots[slot ?? 0]?.master;
  return {
    isCluster: true,
    nodeOf: (slot) => primaryOf(slot)?.address,
    findNodes(slot): unknown {
      // Another node is asked, because the client would wait for the silent one for ever.
      const other = cluster.masters?.find((node) => node !== primaryOf(slot) && node.client?.isReady)?.client;
      return other && cluster._slots?.rediscover?.(other);
    },
    reconnect: (slot) => reopen(primaryOf(slot)?.client),
  };
}

function sentinelParts(sentinel: NodeRedisSentinel): Partial<Driver> {
  return { reconnect: () => sentinel._execute?.(false, async (primary) => void reopen(primary).catch(() => {})) };
}

/** For each client that has been reopened, whether its new socket is open and still waits for the handshake. */
const inHandshake = new WeakMap<NodeRedis, boolean>();

/** Closes a client's socket and opens another. A client that is between two attempts is left to its own schedule. */
async function reopen(client: NodeRedis | undefined): Promise<void> {
  // Closing would end the application's subscriptions.
  if (client === undefined || !client.isOpen || client.isPubSubActive) return;
  const isReady = stateOf(client) === 'ready';
  if (!isReady && !inHandshake.get(client)) return;
  if (!inHandshake.has(client)) {
    for (const event of ['connect', 'ready', 'error'])
      client.on(event, () => inHandshake.set(client, event === 'connect'));
  }
  inHandshake.set(client, false);
  client.destroy();
  // The attempt that was under way must see the client closed, or it would go on beside the new one.
  if (!isReady) await setImmediate();
  await client.connect();
}
