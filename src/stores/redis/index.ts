import { invalid } from '../../common/errors.js';
import { checkFunction } from '../../common/options.js';
import { nodeTimers } from '../node-timers.js';
import type { StoreLogger } from '../remote/health.js';
import { type SharedStoreOptions, toRemoteSettings } from '../remote/options.js';
import { RemoteStore } from '../remote/store.js';
import type { Store } from '../store.js';
import { RedisBackend } from './backend.js';
import { Connection, connectionTo, type RedisClient } from './connection.js';
import { type SendCommand, sendCommandDriver } from './drivers/send-command.js';

export type { RedisClient, SendCommand, StoreLogger };

/** Options of {@link redisStore}. It takes one of `client` and `sendCommand`. */
export interface RedisStoreOptions extends SharedStoreOptions {
  /** Your ioredis, iovalkey or node-redis client: single, Sentinel or Cluster. Its default options are fine. */
  client?: RedisClient;
  /** For any other client: sends one raw command, and gives the reply or rejects with Redis's error. */
  sendCommand?: SendCommand;
  /** Starts every key. `'headgate:'` by default. */
  prefix?: string;
}

/**
 * Keeps counts in Redis 6.2 or later, or Valkey, so that all processes share each limit.
 * Calls made in one turn of the event loop travel together, and none waits on a Redis that is down.
 *
 * @example
 * const store = redisStore({ client: new Redis(process.env.REDIS_URL) });
 */
export function redisStore(options: RedisStoreOptions): Store {
  const settings = toRemoteSettings('redisStore', options, ['client', 'sendCommand', 'prefix'], nodeTimers);
  const { prefix = 'headgate:' } = options;
  if (typeof prefix !== 'string' || /[{}]/.test(prefix)) {
    const remedy = 'Pass a string without braces, which Redis Cluster reads as a hash tag.';
    throw invalid('INVALID_OPTION', 'prefix', prefix, remedy);
  }
  return new RemoteStore(new RedisBackend(connectionFor(options), prefix), settings);
}

function connectionFor({ client, sendCommand }: RedisStoreOptions): Connection {
  if (sendCommand === undefined) return connectionTo(client as RedisClient);
  checkFunction('sendCommand', sendCommand);
  if (client !== undefined) {
    throw invalid('INVALID_OPTION', 'sendCommand', sendCommand, 'Leave it out when passing client.');
  }
  return new Connection(sendCommandDriver((command) => sendCommand(...command), false));
}
