import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { createLimiter } from '../../src/index.js';
import { FAMILIES } from './kinds.js';

/** STORES names the families to test, such as `memory,redis`. Each tier of the tests sets it. */
const IN_USE = (process.env.STORES ?? 'memory').split(',');

export const REDIS_KINDS = FAMILIES.redis.kinds;
export const KINDS = IN_USE.flatMap((family) => FAMILIES[family].kinds);
export const SHARED_KINDS = KINDS.filter((kind) => kind !== 'memory');

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** A Monday, and the first of a month, at midnight UTC: every clock-aligned window in these tests starts here. */
export const START = Date.UTC(2029, 0, 1);

/** Starts the servers for the file, and gives ways to make stores. A store that failed a call fails the test. */
export function useStores() {
  const troubles = [];
  const started = {};
  let prefixes = 0;

  beforeAll(async () => {
    for (const family of new Set(['memory', ...IN_USE])) started[family] = await FAMILIES[family].start();
  });
  // The fallback gives the right answer to most of these tests, so it must never have been asked.
  afterEach(() => expect(troubles.splice(0)).toEqual([]));
  afterAll(() => Promise.all(Object.values(started).map((family) => family.stop())));

  const newPrefix = () => `test${++prefixes}:`;

  /** A store with nothing in it, or on a shared store a second view of `prefix`, as another process has. */
  function open(kind, clock, prefix = newPrefix()) {
    const family = Object.keys(FAMILIES).find((name) => FAMILIES[name].kinds.includes(kind));
    const store = started[family].open(kind, { clock, timeout: '30s' }, prefix);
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

  const redis = () => started.redis.redis;

  /** The keys in Redis that hold counts. The senders' receipts are beside them, and have a life of their own. */
  async function countKeys(prefix) {
    return (await redis().keys(`${prefix}*`)).filter((key) => !key.startsWith(`${prefix}v1:receipt:`));
  }

  return { open, scene, newPrefix, redis, countKeys, url: () => started.redis.url };
}

/** How many of `calls` calls, made one after another, are admitted. */
export async function admitted(limiter, calls, key = 'k', options = undefined) {
  let count = 0;
  for (let call = 0; call < calls; call++) if ((await limiter.consume(key, options)).allowed) count++;
  return count;
}
