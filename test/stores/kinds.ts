// Every kind of store that the conformance suite runs on. To add one, give it an entry here.
import { memoryStore } from '../../src/index.js';
import { durableObjectStore } from '../../src/stores/cloudflare/index.js';
import { postgresStore } from '../../src/stores/postgres/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { remoteStore } from '../../src/stores/remote/index.js';
import { sqliteStore } from '../../src/stores/sqlite/index.js';
import { startRedis } from '../support/redis.js';
import { mapBackend } from './map-backend.js';

async function startRedisKinds() {
  const [{ Redis }, { createClient }] = await Promise.all([import('ioredis'), import('redis')]);
  const server = await startRedis();
  const clients = { ioredis: new Redis(server.url), 'node-redis': await createClient({ url: server.url }).connect() };
  await clients.ioredis.ping();
  return {
    open: (kind, options, prefix) => redisStore({ client: clients[kind], prefix, ...options }),
    redis: clients.ioredis,
    url: server.url,
    async stop() {
      clients.ioredis.disconnect();
      clients['node-redis'].destroy();
      await server.stop();
    },
  };
}

/** A prefix as the name of a table. */
const tableOf = (prefix) => prefix.replace(':', '');

async function startSqliteKinds() {
  const { default: Database } = await import('better-sqlite3');
  const database = new Database(':memory:');
  return {
    open: (_, options, prefix) => sqliteStore({ database, table: tableOf(prefix), ...options }),
    stop: () => database.close(),
  };
}

async function startPostgresKinds() {
  const [{ startPostgres }, { connect }] = await Promise.all([
    import('../support/postgres.js'),
    import('../sql/clients.js'),
  ]);
  const server = await startPostgres();
  const pools = { pg: connect('pg', server.url), 'postgres.js': connect('postgres.js', server.url) };
  return {
    open: (kind, options, prefix) => postgresStore({ client: pools[kind].client, table: tableOf(prefix), ...options }),
    async stop() {
      for (const pool of Object.values(pools)) await pool.end();
      await server.stop();
    },
  };
}

async function startCloudflareKinds() {
  const { startObjects } = await import('../cloudflare/workerd.js');
  const { namespace, stop } = await startObjects();
  return {
    // The suite expects a decision over several keys to be one atomic step, which it is only within an object.
    open: (_, options, prefix) => durableObjectStore({ namespace, prefix, objects: 1, ...options }),
    stop,
  };
}

function startLocalKinds() {
  const databases = new Map();
  return {
    open(kind, options, prefix) {
      if (kind === 'memory') return memoryStore({ clock: options.clock });
      if (!databases.has(prefix)) databases.set(prefix, new Map());
      return remoteStore({ backend: mapBackend(databases.get(prefix)), ...options });
    },
    stop() {},
  };
}

/**
 * Kinds that share a server. `start` gives `stop`, and `open(kind, options, prefix)`: stores with one prefix are views of
 * the same counts, as two processes have.
 */
export const FAMILIES = {
  memory: { kinds: ['memory', 'map'], start: startLocalKinds },
  redis: { kinds: ['ioredis', 'node-redis'], start: startRedisKinds },
  postgres: { kinds: ['pg', 'postgres.js'], start: startPostgresKinds },
  cloudflare: { kinds: ['durable-object'], start: startCloudflareKinds },
  sqlite: { kinds: ['better-sqlite3'], start: startSqliteKinds },
};
