import type { Options } from 'express-rate-limit';
import type { RedisClient } from 'headgate/redis';
import { Cluster, Redis } from 'ioredis';
import { type RedisReply, RedisStore } from 'rate-limit-redis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { createClient, createCluster } from 'redis';
import { WINDOW_MS } from './traffic.js';

/** A client in one of the set-ups that are compared. */
export interface Setup {
  name: string;
  family: 'ioredis' | 'node-redis';
  client: RedisClient;
  /** Sends a raw command to the node that holds `key`. */
  send(key: string | undefined, command: string[]): Promise<unknown>;
}

/** ioredis without and with auto-pipelining, and node-redis, which pipelines by itself: to one server, or to a cluster. */
export async function connectAll(port: number, cluster = false): Promise<Setup[]> {
  const host = '127.0.0.1';
  const overIoRedis = async (name: string, enableAutoPipelining: boolean): Promise<Setup> => {
    const options = { enableAutoPipelining, lazyConnect: true };
    const client = cluster ? new Cluster([{ host, port }], options) : new Redis(port, host, options);
    await client.connect();
    // `call` is left out of auto-pipelining, so the hot command goes by its own method.
    const send: Setup['send'] = (_, [command, ...args]) =>
      command === 'EVALSHA' ? client.evalsha(args[0], args[1], ...args.slice(2)) : client.call(command, ...args);
    return { name, family: 'ioredis', client, send };
  };
  const overNodeRedis = async (): Promise<Setup> => {
    const [name, url] = ['node-redis' as const, `redis://${host}:${port}`];
    if (cluster) {
      const client = await createCluster({ rootNodes: [{ url }] }).connect();
      return { name, family: name, client, send: (key, command) => client.sendCommand(key, false, command) };
    }
    const client = await createClient({ url }).connect();
    return { name, family: name, client, send: (_, command) => client.sendCommand(command) };
  };
  return Promise.all([overIoRedis('ioredis', false), overIoRedis('ioredis, auto-pipelining', true), overNodeRedis()]);
}

/** A peer's counter on one set-up. */
export interface Peer {
  name: string;
  family: Setup['family'];
  hit(key: string): Promise<unknown>;
  peek(key: string): Promise<unknown>;
  giveBack(key: string): Promise<unknown>;
}

let counters = 0;

/** rate-limit-redis and rate-limiter-flexible on each set-up, each with keys of its own. */
export async function peersOn(setups: readonly Setup[], points: number): Promise<Peer[]> {
  const peers: Peer[] = [];
  for (const { name, family, client, send } of setups) {
    const store = new RedisStore({
      prefix: `rl${counters++}:`,
      sendCommandCluster: ({ key, command }) => send(key, command) as Promise<RedisReply>,
    });
    await store.init({ windowMs: WINDOW_MS } as Options);
    peers.push({
      name: `rate-limit-redis on ${name}`,
      family,
      hit: (key) => store.increment(key),
      peek: (key) => store.get(key),
      giveBack: (key) => store.decrement(key),
    });
    const flexible = new RateLimiterRedis({
      storeClient: client,
      useRedisPackage: family === 'node-redis',
      keyPrefix: `rl${counters++}`,
      points,
      duration: WINDOW_MS / 1000,
      // Its own way of sparing Redis a limited client's calls.
      inMemoryBlockOnConsumed: points < 1e6 ? points + 1 : 0,
    });
    peers.push({
      name: `rate-limiter-flexible on ${name}`,
      family,
      hit: points < 1e6 ? (key) => flexible.consume(key).catch(() => {}) : (key) => flexible.consume(key),
      peek: (key) => flexible.get(key),
      giveBack: (key) => flexible.reward(key),
    });
  }
  return peers;
}

const SORTED_SET_SCRIPT = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[1])
local used = redis.call('ZCARD', KEYS[1])
if used >= tonumber(ARGV[2]) then return {0, used} end
redis.call('ZADD', KEYS[1], now, ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return {1, used + 1}`;

/** The usual exact log, a sorted set and a script called once a request, on each set-up. */
export async function sortedSetsOn(
  setups: readonly Setup[],
  points: number,
): Promise<Pick<Peer, 'name' | 'family' | 'hit'>[]> {
  const sha = String(await setups[0].send(undefined, ['SCRIPT', 'LOAD', SORTED_SET_SCRIPT]));
  const args = [String(WINDOW_MS), String(points)];
  let serial = 0;
  return setups.map(({ name, family, send }, index) => ({
    name: `sorted-set script on ${name}`,
    family,
    hit: (key) => send(key, ['EVALSHA', sha, '1', `log${index}:${key}`, ...args, String(serial++)]),
  }));
}
