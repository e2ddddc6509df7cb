import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import {
  calendarQuota,
  createLimiter,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { HASH_TAGS, shardOf } from '../../src/stores/redis/keys.js';
import { startRedis } from '../support/redis.js';

/** For tests that are not about time: a busy machine must not look like an outage to them. */
export const PATIENT = { timeout: '20s' };

/** A limit of `limit` under each algorithm, too slow to give anything back during a test. */
export const algorithms = (limit) => ({
  slidingWindow: slidingWindow({ limit, window: '1h' }),
  slidingWindowLog: slidingWindowLog({ limit, window: '1h' }),
  slidingWindowCounter: slidingWindowCounter({ limit, window: '366d' }),
  fixedWindow: fixedWindow({ limit, window: '1h', start: 'first-hit' }),
  tokenBucket: tokenBucket({ capacity: limit, refill: '1/1h' }),
  calendarQuota: calendarQuota({ limit, per: 'month' }),
});

/** A store under a prefix of its own, with what it has logged and emitted. */
export function subject(client, options = {}) {
  const log = [];
  const events = [];
  const { prefix = `${randomUUID()}:` } = options;
  const store = redisStore({ client, prefix, logger: { warn: (line) => log.push(line) }, ...options });
  for (const name of ['down', 'up']) store.on(name, () => events.push(name));
  const limiter = (limit, more = {}) => createLimiter({ name: 'api', store, limit, ...more });
  return { store, prefix, log, events, limiter };
}

/** A server that the tests of a file share. */
export function sharedServer(start = startRedis) {
  const server = {};
  beforeAll(async () => void Object.assign(server, await start()));
  afterAll(() => server.stop());
  return server;
}

/** A server, a cluster or a proxy that is stopped with the test. */
export async function own(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

/** Makes `count` calls at once. */
export const together = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

export const admitted = (decisions) => decisions.filter(({ allowed }) => allowed).length;
export const degraded = (decisions) => decisions.filter((decision) => decision.degraded).length;

/** A key under each of Cluster's hash tags, in their order. */
export function keyPerShard(stem = 'key') {
  return HASH_TAGS.map((_, shard) => {
    for (let n = 0; ; n++) if (shardOf(`${stem}-${n}`) === shard) return `${stem}-${n}`;
  });
}
