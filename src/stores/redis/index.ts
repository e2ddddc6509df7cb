import { type Clock, toClock } from '../../common/clock.js';
import { type Duration, parseDuration } from '../../common/duration.js';
import { invalid } from '../../common/errors.js';
import { checkFunction, checkOptions, wholeNumber } from '../../common/options.js';
import type { Store } from '../store.js';
import { connectionTo, type RedisClient } from './connection.js';
import type { StoreLogger } from './health.js';
import { RedisStore } from './store.js';

export type { RedisClient, StoreLogger };

/** Options of {@link redisStore}. */
export interface RedisStoreOptions {
  /** Your ioredis, iovalkey or node-redis client: single, Sentinel or Cluster. Its default options are fine. */
  client: RedisClient;
  /** Starts every key. `'headgate:'` by default. */
  prefix?: string;
  /** How long Redis may stay silent before `onStoreError` decides. `'250ms'` by default. */
  timeout?: Duration;
  /** How many processes share the limits. While Redis is down, each applies that fraction of them. 1 by default. */
  processes?: number;
  /** Gets one line when Redis goes down, and one when it is back. `console` by default. */
  logger?: StoreLogger;
  /** The time in epoch milliseconds, for tests. By default Redis's own, on which all processes agree. */
  clock?: Clock;
}

/**
 * Keeps counts in Redis 6.2 or later, or Valkey, so that all processes share each limit.
 * Calls made in one turn of the event loop travel together, and none waits on a Redis that is down.
 *
 * @example
 * const store = redisStore({ client: new Redis(process.env.REDIS_URL) });
 */
export function redisStore(options: RedisStoreOptions): Store {
  checkOptions('redisStore', options, ['client', 'prefix', 'timeout', 'processes', 'logger', 'clock']);
  const { client, prefix = 'headgate:', timeout = '250ms', processes = 1, logger = console, clock } = options;
  if (typeof prefix !== 'string' || /[{}]/.test(prefix)) {
    throw invalid(
      'INVALID_OPTION',
      'prefix',
      prefix,
      'Pass a string without braces, which Redis Cluster reads as a hash tag.',
    );
  }
  checkFunction('logger.warn', logger?.warn);
  const settings = {
    prefix,
    timeoutMs: parseDuration('timeout', timeout),
    processes: wholeNumber('INVALID_OPTION', 'processes', processes, 1, 1e6),
    logger,
    clock: clock === undefined ? undefined : toClock(clock),
  };
  return new RedisStore(connectionTo(client), settings);
}
