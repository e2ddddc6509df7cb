import { invalid } from '../../common/errors.js';
import type { Obstacle } from '../remote/backend.js';

/** All that the store needs of a Redis client. */
export interface Connection {
  /** Whether the keys of one command must share a hash slot. */
  readonly sharded: boolean;
  /** Why a command cannot be sent now, or undefined if it can. Nothing is sent otherwise: it would be charged late. */
  obstacle(): Obstacle | undefined;
  eval(script: string, keys: string[], args: string[]): Promise<unknown>;
  evalSha(sha: string, keys: string[], args: string[]): Promise<unknown>;
  /** Has a Cluster client look up who serves each slot. While a node is silent but connected, it never would. */
  reroute?(): void;
}

interface Emitting {
  on(event: 'error' | 'ready', listener: (error: Error) => void): unknown;
}

interface IoRedis extends Emitting {
  readonly status: string;
  readonly isCluster?: boolean;
  connect(): Promise<unknown>;
  /** Only on Cluster. */
  refreshSlotsCache?(): void;
  eval(script: string, keyCount: number, keys: string[], args: string[]): Promise<unknown>;
  evalsha(sha: string, keyCount: number, keys: string[], args: string[]): Promise<unknown>;
}

interface NodeRedis extends Emitting {
  readonly isOpen: boolean;
  /** A pool has none, nor has version 5's Cluster. */
  readonly isReady?: boolean;
  /** Only on Cluster, and empty until it has found its nodes. */
  readonly masters?: readonly unknown[];
  eval(script: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
  evalSha(sha: string, options: { keys: string[]; arguments: string[] }): Promise<unknown>;
}

/** A client of ioredis, iovalkey or node-redis: single, Sentinel or Cluster. Loose, so that every version of them fits. */
export type RedisClient =
  { readonly status: string; evalsha: unknown } | { readonly isOpen: boolean; evalSha: unknown };

type State = 'ready' | 'connecting' | 'closed';

// Stores that share a client share its connection, and so one 'error' listener.
const connections = new WeakMap<object, Connection>();

/** The connection over a user's client. */
export function connectionTo(client: RedisClient): Connection {
  const connection = connections.get(client) ?? adapt(client);
  connections.set(client, connection);
  return connection;
}

function adapt(client: unknown): Connection {
  const probe = client as Partial<IoRedis & NodeRedis> | undefined;
  if (typeof probe?.status === 'string' && typeof probe.evalsha === 'function') return overIoRedis(client as IoRedis);
  if (typeof probe?.evalSha === 'function') return overNodeRedis(client as NodeRedis);
  throw invalid('INVALID_OPTION', 'client', client, 'Pass a client made by ioredis, iovalkey or node-redis.');
}

function overIoRedis(client: IoRedis): Connection {
  return {
    sharded: client.isCluster === true,
    obstacle: watch(
      client,
      () => {
        // With `lazyConnect`, the first command is what connects. A failure also comes as an 'error' event.
        if (client.status === 'wait') client.connect().catch(() => {});
        return client.status === 'ready' ? 'ready' : client.status === 'end' ? 'closed' : 'connecting';
      },
      client.status === 'ready',
    ),
    eval: (script, keys, args) => client.eval(script, keys.length, keys, args),
    evalSha: (sha, keys, args) => client.evalsha(sha, keys.length, keys, args),
    reroute: () => client.refreshSlotsCache?.(),
  };
}

function overNodeRedis(client: NodeRedis): Connection {
  const state = (): State => {
    if (!client.isOpen) return 'closed';
    return (client.isReady ?? client.masters?.length !== 0) ? 'ready' : 'connecting';
  };
  return {
    sharded: client.masters !== undefined,
    obstacle: watch(client, state, state() === 'ready'),
    eval: (script, keys, args) => client.eval(script, { keys, arguments: args }),
    evalSha: (sha, keys, args) => client.evalSha(sha, { keys, arguments: args }),
  };
}

/** Makes `obstacle`. Its listener also keeps a lost connection from ending the process, as an unheard 'error' would. */
function watch(client: Emitting, state: () => State, wasReady: boolean): Connection['obstacle'] {
  let lastError = '';
  client.on('error', (error) => {
    lastError = `: ${error.message || (error as NodeJS.ErrnoException).code}`;
  });
  client.on('ready', () => {
    wasReady = true;
    lastError = '';
  });
  return () => {
    const now = state();
    if (now === 'ready') return undefined;
    if (now === 'closed') return { reason: 'the client is closed, or connect() was never called', starting: false };
    return { reason: `the client is not connected${lastError}`, starting: !wasReady };
  };
}
