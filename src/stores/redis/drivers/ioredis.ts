import type { ClientEvents, Driver, Slot } from './driver.js';

/** The parts of an ioredis or iovalkey client that the store uses. */
export interface IoRedis extends ClientEvents {
  readonly status: string;
  readonly isCluster?: boolean;
  readonly options: { readonly host?: string; readonly port?: number; readonly retryStrategy?: unknown };
  connect(): Promise<unknown>;
  disconnect(reconnect?: boolean): void;
  eval(script: string, keyCount: number, keys: string[], args: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, keys: string[], args: string[]): Promise<unknown>;
}

interface IoRedisCluster extends IoRedis {
  /** For each slot, the `host:port` of its primary and then of its replicas. */
  readonly slots: readonly (readonly string[] | undefined)[];
  nodes(): IoRedis[];
  refreshSlotsCache(): void;
}

/** The driver for ioredis and iovalkey: single, Sentinel or Cluster. */
export function ioRedisDriver(client: IoRedis): Driver {
  return {
    isCluster: false,
    keepsOrder: true,
    events: client,
    state: () => (client.status === 'ready' ? 'ready' : client.status === 'end' ? 'closed' : 'connecting'),
    eval: (script, keys, args) => client.eval(script, keys.length, keys, args),
    evalSha: (sha, keys, args) => client.evalsha(sha, keys.length, keys, args),
    start(): void {
      // A failure also comes as an 'error' event.
      if (client.status === 'wait') client.connect().catch(() => {});
    },
    reconnect(): void {
      // In 'connect', the socket is open and the handshake has no answer. Without a strategy, it would stay closed.
      const hasSocket = client.status === 'ready' || client.status === 'connect';
      if (hasSocket && typeof client.options.retryStrategy === 'function') client.disconnect(true);
    },
    ...(client.isCluster === true && clusterParts(client as IoRedisCluster)),
  };
}

function clusterParts(cluster: IoRedisCluster): Partial<Driver> {
  const nodeOf = (slot: Slot): string | undefined => cluster.slots[slot ?? 0]?.[0];
  return {
    isCluster: true,
    nodeOf,
    findNodes: () => cluster.refreshSlotsCache(),
    reconnect(slot): void {
      // The Cluster client opens a new connection for the next command.
      const node = cluster.nodes().find(({ options }) => `${options.host}:${options.port}` === nodeOf(slot));
      node?.disconnect();
    },
  };
}
