import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { createLimiter } from '../limiter/limiter.js';
import type { Limit } from '../limits/limit.js';
import { redisStore } from '../stores/redis/index.js';
import { redisClient } from './redis.js';

/** What one test of a Redis showed. */
export interface Finding {
  topic: 'connection' | 'version' | 'scripts' | 'latency' | 'eviction';
  verdict: 'ok' | 'warning' | 'failed';
  detail: string;
}

/** The fields of `INFO`. */
type Info = Partial<Record<string, string>>;

const PATIENCE_MS = 3000;
const TIMED_CHECKS = 21;
const SLOW_MS = 5;

/** Tries the Redis at `url` as a store for `limits`. It removes the few keys that it writes. */
export async function probeRedis(url: string, limits: readonly Limit[]): Promise<Finding[]> {
  const client = await redisClient(url, {
    lazyConnect: true,
    retryStrategy: null,
    connectTimeout: PATIENCE_MS,
    commandTimeout: PATIENCE_MS,
    disconnectTimeout: 0,
  });
  try {
    const fault = await connect(client);
    if (fault !== undefined) {
      return [{ topic: 'connection', verdict: 'failed', detail: `${fault}. Check the URL, and that Redis is up.` }];
    }
    const info = await client.info().then(parseInfo, (): Info => ({}));
    return [versionOf(info), ...(await tryChecks(client, limits)), evictionOf(info)];
  } finally {
    client.disconnect();
  }
}

/** Gives the first fault, if any. The rejection itself says only that the connection closed. */
async function connect(client: Redis): Promise<string | undefined> {
  let fault: string | undefined;
  const note = (error: NodeJS.ErrnoException): void => {
    fault ??= (error.message || String(error.code)).replace(/\.$/, '');
  };
  await client.on('error', note).connect().catch(note);
  return fault;
}

function parseInfo(text: string): Info {
  return Object.fromEntries(text.split('\r\n').map((line) => line.split(':', 2)));
}

const NO_INFO = 'Unknown, since this user may not run INFO.';

function versionOf({ redis_version: version, valkey_version: valkey }: Info): Finding {
  if (version === undefined) return { topic: 'version', verdict: 'warning', detail: NO_INFO };
  const name = valkey === undefined ? `Redis ${version}` : `Valkey ${valkey}`;
  return version.localeCompare('6.2', 'en', { numeric: true }) >= 0
    ? { topic: 'version', verdict: 'ok', detail: name }
    : { topic: 'version', verdict: 'failed', detail: `${name} is too old. Use 6.2 or later.` };
}

function evictionOf({ maxmemory, maxmemory_policy: policy }: Info): Finding {
  if (policy === undefined) return { topic: 'eviction', verdict: 'warning', detail: NO_INFO };
  if (policy === 'noeviction') return { topic: 'eviction', verdict: 'ok', detail: policy };
  if (maxmemory === '0') return { topic: 'eviction', verdict: 'ok', detail: `${policy}, but maxmemory is not set` };
  const detail = `${policy} drops counters when memory is full, which resets their limits. Set maxmemory-policy to noeviction.`;
  return { topic: 'eviction', verdict: 'warning', detail };
}

/** Makes real decisions, which prove the scripts, the user's permissions and that the server takes writes. */
async function tryChecks(client: Redis, limits: readonly Limit[]): Promise<Finding[]> {
  const store = redisStore({ client, timeout: `${PATIENCE_MS}ms`, logger: { warn(): void {} } });
  const limiter = createLimiter({ name: 'headgate-check', store, limit: '1000/1m', onStoreError: 'deny' });
  const key = randomUUID();
  const timesMs: number[] = [];
  let fault: Error | undefined;
  store.on('error', ({ error }) => (fault ??= error));
  try {
    while (timesMs.length < TIMED_CHECKS && fault === undefined) {
      const startedAt = performance.now();
      await limiter.consume(key);
      timesMs.push(performance.now() - startedAt);
    }
    await limiter.reset(key);
    for (const limit of new Map(limits.map((each) => [each.algorithm, each])).values()) {
      await limiter.consume(key, { limit });
      await limiter.reset(key, { limit });
    }
  } catch (error) {
    fault ??= error as Error;
  }
  if (fault !== undefined) return [{ topic: 'scripts', verdict: 'failed', detail: fault.message }];
  return [{ topic: 'scripts', verdict: 'ok', detail: 'they run, and may write' }, latencyOf(timesMs)];
}

function latencyOf(timesMs: number[]): Finding {
  const medianMs = timesMs.sort((one, other) => one - other)[timesMs.length >> 1];
  const measured = `${medianMs.toFixed(2)} ms a check, the median of ${timesMs.length}`;
  return medianMs <= SLOW_MS
    ? { topic: 'latency', verdict: 'ok', detail: measured }
    : {
        topic: 'latency',
        verdict: 'warning',
        detail: `${measured}. Every request waits that long: move Redis nearer.`,
      };
}
