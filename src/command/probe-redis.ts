import { randomUUID } from 'node:crypto';
import { Cluster, type Redis } from 'ioredis';
import { createLimiter } from '../limiter/limiter.js';
import type { Limit } from '../limits/limit.js';
import { redisStore } from '../stores/redis/index.js';
import { CONNECT_ONCE, CONNECT_TIMEOUT_MS, type IoRedisClient, redisClient, serverClient } from './redis.js';
import { REDIS_URL_FORMS, type RedisTarget } from './redis-url.js';

/** What one test of a Redis showed. */
export interface Finding {
  topic: 'connection' | 'version' | 'scripts' | 'latency' | 'eviction';
  verdict: 'ok' | 'warning' | 'failed';
  detail: string;
}

/** The fields of `INFO`. */
type ServerInfo = Partial<Record<string, string>>;

/** Enough random keys to reach every shard of a Cluster. */
const SPREAD_KEYS = 200;
const TIMED_CHECKS = 21;
const SLOW_MS = 5;

/** Tries `target` as a store for `limits`. It removes the keys that it writes. */
export async function probeRedis(target: RedisTarget, limits: readonly Limit[]): Promise<Finding[]> {
  const client = await redisClient(target, CONNECT_ONCE);
  try {
    const fault = await connect(client);
    if (fault !== undefined) {
      const cause = client instanceof Cluster ? await clusterFault(target) : fault;
      return cannotConnect(`${cause}. Check the URL, and that Redis is up.`);
    }
    const primaries = client instanceof Cluster ? client.nodes('master') : [client];
    const infos = await Promise.all(primaries.map((primary) => primary.info().then(parseInfo, (): ServerInfo => ({}))));
    if ((infos[0].redis_mode ?? infos[0].server_mode) === 'sentinel') {
      return cannotConnect(`This is a Sentinel. Pass ${REDIS_URL_FORMS.sentinel}.`);
    }
    return [
      ...acrossPrimaries(primaries, infos.map(versionOf)),
      ...(await tryChecks(client, limits)),
      ...acrossPrimaries(primaries, infos.map(evictionOf)),
    ];
  } finally {
    client.disconnect();
  }
}

function cannotConnect(detail: string): Finding[] {
  return [{ topic: 'connection', verdict: 'failed', detail }];
}

/** One finding if all primaries agree. Otherwise each primary's, with its address. */
function acrossPrimaries(primaries: readonly Redis[], findings: Finding[]): Finding[] {
  if (findings.every(({ detail }) => detail === findings[0].detail)) return [findings[0]];
  return primaries.map(({ options: { host, port } }, at) => ({
    ...findings[at],
    detail: `${host}:${port}: ${findings[at].detail}`,
  }));
}

/** Connects, and returns the first error's message if there was one. A rejection alone does not give the cause. */
async function connect(client: IoRedisClient): Promise<string | undefined> {
  let fault: string | undefined;
  const note = ({ message, code }: NodeJS.ErrnoException): void => {
    fault ??= (message || String(code)).replace(/\.$/, '');
  };
  client.on('error', note);
  // For a Cluster that reports itself down, the client ends, but `connect` never settles.
  const ended = new Promise<void>((resolve) => client.once('end', resolve));
  await Promise.race([client.connect().catch(note), ended]);
  return client.status === 'ready' ? fault : (fault ?? 'The connection was closed');
}

/** A Cluster client does not say why it could not connect, so this tries the first host with a plain client. */
async function clusterFault(target: RedisTarget): Promise<string> {
  const client = serverClient(target, CONNECT_ONCE);
  const fault = await connect(client);
  client.disconnect();
  return fault ?? 'The server answers, but it is not part of a working Cluster, or this user may not run CLUSTER SLOTS';
}

function parseInfo(text: string): ServerInfo {
  return Object.fromEntries(text.split('\r\n').map((line) => line.split(':', 2)));
}

const NO_INFO = 'Unknown, since this user may not run INFO.';

function versionOf({ redis_version: version, valkey_version: valkey }: ServerInfo): Finding {
  if (version === undefined) return { topic: 'version', verdict: 'warning', detail: NO_INFO };
  const name = valkey === undefined ? `Redis ${version}` : `Valkey ${valkey}`;
  return version.localeCompare('6.2', 'en', { numeric: true }) >= 0
    ? { topic: 'version', verdict: 'ok', detail: name }
    : { topic: 'version', verdict: 'failed', detail: `${name} is too old. Use 6.2 or later.` };
}

function evictionOf({ maxmemory, maxmemory_policy: policy }: ServerInfo): Finding {
  if (policy === undefined) return { topic: 'eviction', verdict: 'warning', detail: NO_INFO };
  if (policy === 'noeviction') return { topic: 'eviction', verdict: 'ok', detail: policy };
  if (maxmemory === '0') return { topic: 'eviction', verdict: 'ok', detail: `${policy}, but maxmemory is not set` };
  const detail = `${policy} drops counters when memory is full, which resets their limits. Set maxmemory-policy to noeviction.`;
  return { topic: 'eviction', verdict: 'warning', detail };
}

/** Makes real decisions. They show that the scripts run, that the user has the permissions, and that writes work. */
async function tryChecks(client: IoRedisClient, limits: readonly Limit[]): Promise<Finding[]> {
  const store = redisStore({ client, timeout: `${CONNECT_TIMEOUT_MS}ms`, logger: { warn(): void {} } });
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
    const keys = Array.from({ length: SPREAD_KEYS }, () => randomUUID());
    await Promise.all(keys.map((each) => limiter.consume(each).then(() => limiter.reset(each))));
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
