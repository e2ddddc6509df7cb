import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { startRedis } from '../support/redis.js';

export const REDIS_KINDS = ['ioredis', 'node-redis'];
export const KINDS = ['memory', ...REDIS_KINDS];

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A Monday, and the first of a month, at midnight UTC: every clock-aligned window in these tests starts here. */
export const START = Date.UTC(2029, 0, 1);

/** Starts a Redis for the file, and gives ways to make stores. A store that failed a call fails the test. */
export function useStores() {
  const troubles = [];
  const clients = {};
  let server;
  let prefixes = 0;

  beforeAll(async () => {
    server = await startRedis();
    clients.ioredis = new Redis(server.url);
    clients['node-redis'] = await createClient({ url: server.url }).connect();
    await clients.ioredis.ping();
  });
  // The fallback gives the right answer to most of these tests, so it must never have been asked.
  afterEach(() => expect(troubles.splice(0)).toEqual([]));
  afterAll(async () => {
    clients.ioredis?.disconnect();
    clients['node-redis']?.destroy();
    await server?.stop();
  });

  const newPrefix = () => `test${++prefixes}:`;

  /** A store with nothing in it, or on Redis a second view of `prefix`, as another process has. */
  function open(kind, clock, prefix = newPrefix()) {
    if (kind === 'memory') return memoryStore({ clock });
    const store = redisStore({ client: clients[kind], prefix, clock, timeout: '30s' });
    for (const event of ['error', 'down']) store.on(event, ({ error }) => troubles.push(error));
    return store;
  }

  /** A store whose time is `time.now`, and a way to make limiters on it. */
  function scene(kind, now = START) {
    const time = { now };
    const prefix = newPrefix();
    const store = open(kind, () => time.now, prefix);
    return { time, store, prefix, limiterOf: (limit, name = 'api') => createLimiter({ name, store, limit }) };
  }

  return { open, scene, newPrefix, redis: () => clients.ioredis, url: () => server.url };
}

/** How many of `calls` calls, made one after another, are admitted. */
export async function admitted(limiter, calls, key = 'k', options = undefined) {
  let count = 0;
  for (let call = 0; call < calls; call++) if ((await limiter.consume(key, options)).allowed) count++;
  return count;
}
