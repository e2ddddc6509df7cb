import { invalid } from '../../common/errors.js';
import { nodeTimers } from '../node-timers.js';
import type { StoreLogger } from '../remote/health.js';
import { type SharedStoreOptions, toRemoteSettings } from '../remote/options.js';
import { RemoteStore } from '../remote/store.js';
import type { Store } from '../store.js';
import { RedisBackend } from './backend.js';
import { connectionTo, type RedisClient } from './connection.js';

export type { RedisClient, StoreLogger };

/** Options of {@link redisStore}. */
export interface RedisStoreOptions extends SharedStoreOptions {
  /** Your ioredis, iovalkey or node-redis client: single, Sentinel or Cluster. Its default options are fine. */
  client: RedisClient;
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
  const settings = toRemoteSettings('redisStore', options, ['client', 'prefix'], nodeTimers);
  const { client, prefix = 'headgate:' } = options;
  if (typeof prefix !== 'string' || /[{}]/.test(prefix)) {
    throw invalid(
      'INVALID_OPTION',
      'prefix',
      prefix,
      'Pass a string without braces, which Redis Cluster reads as a hash tag.',
    );
  }
  return new RemoteStore(new RedisBackend(connectionTo(client), prefix), settings);
}
