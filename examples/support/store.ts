import { memoryStore, type Store } from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import pg from 'pg';

/** A store, what to call it, and how to close its client. */
export interface OpenStore {
  store: Store;
  label: string;
  disconnect(): void;
}

/**
 * Counts in Redis if REDIS_URL is set, else in Postgres if DATABASE_URL is, else in memory.
 * Nothing waits for the connection: until the server answers, the store counts in this process.
 */
export function openStore({ REDIS_URL, DATABASE_URL }: NodeJS.ProcessEnv): OpenStore {
  if (REDIS_URL) {
    const client = new Redis(REDIS_URL);
    return { store: redisStore({ client }), label: 'Redis', disconnect: () => client.disconnect() };
  }
  if (DATABASE_URL) {
    const client = new pg.Pool({ connectionString: DATABASE_URL, connectionTimeoutMillis: 5000 });
    return { store: postgresStore({ client }), label: 'Postgres', disconnect: () => void client.end() };
  }
  return { store: memoryStore(), label: 'memory', disconnect: () => {} };
}
