import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import type { RedisTarget } from './redis-url.js';

/** A client of ioredis, for any topology. */
export type IoRedisClient = Redis | Cluster;

type ClientOptions = Omit<RedisOptions, 'replyMapping'>;

/** How long Redis or a Sentinel may stay silent, where the command itself waits for it. */
export const CONNECT_TIMEOUT_MS = 3000;

/** For a client that connects when it is told to, and gives up at the first failure. */
export const CONNECT_ONCE: ClientOptions = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  connectTimeout: CONNECT_TIMEOUT_MS,
  commandTimeout: CONNECT_TIMEOUT_MS,
  disconnectTimeout: 0,
};

/** A client for `target`. It connects by itself and keeps trying, unless `options` say otherwise. */
export async function redisClient(target: RedisTarget, options: ClientOptions = {}): Promise<IoRedisClient> {
  const isCluster = target.topology === 'cluster' || (target.topology === 'single' && (await isClusterNode(target)));
  const client = isCluster ? clusterClient(target, options) : serverClient(target, options);
  // Whoever uses the client reports its faults. With no listener, ioredis would also log each attempt to connect.
  return client.on('error', () => {});
}

/**
 * Whether the server is one of several shards. Hosted Clusters give out a plain URL, but a plain client could reach
 * only the keys of that one shard. A server that does not answer is taken to be a single one.
 */
async function isClusterNode(target: RedisTarget): Promise<boolean> {
  const client = serverClient(target, CONNECT_ONCE).on('error', () => {});
  try {
    await client.connect();
    return Number(/^cluster_size:(\d+)/m.exec(await client.cluster('INFO'))?.[1]) > 1;
  } catch {
    return false;
  } finally {
    client.disconnect();
  }
}

/** A client for one server: the URL's own, or the primary that the Sentinels name. */
export function serverClient(target: RedisTarget, options: ClientOptions): Redis {
  const { topology, hosts, primaryName, database: db } = target;
  const common = { ...connectionOptions(target), db, ...options };
  if (topology !== 'sentinel') return new Redis({ ...common, ...hosts[0] });
  return new Redis({
    ...common,
    name: primaryName,
    sentinels: hosts,
    // Without these two, a primary or a Sentinel that hangs would be waited for without end.
    failoverDetector: true,
    sentinelCommandTimeout: CONNECT_TIMEOUT_MS,
    enableTLSForSentinelMode: target.tls,
    sentinelTLS: target.tls ? {} : undefined,
  });
}

function clusterClient(target: RedisTarget, { lazyConnect, retryStrategy, ...options }: ClientOptions): Cluster {
  return new Cluster(target.hosts, {
    redisOptions: { ...connectionOptions(target), ...options },
    lazyConnect,
    ...(retryStrategy === null && { clusterRetryStrategy: null }),
    slotsRefreshTimeout: CONNECT_TIMEOUT_MS,
    // By default ioredis replaces a host's name with its address, which a TLS certificate would not match.
    dnsLookup: (hostname, done) => done(null, hostname),
  });
}

function connectionOptions({
  topology,
  hosts: [{ host }],
  tls,
  username,
  password,
  query,
}: RedisTarget): ClientOptions {
  // Hosted servers may need the name (SNI) to route a connection. Several hosts are each checked by their own name.
  const tlsOptions: ConnectionOptions = topology === 'single' && isIP(host) === 0 ? { servername: host } : {};
  return { ...query, ...((username || password) && { username, password }), ...(tls && { tls: tlsOptions }) };
}
