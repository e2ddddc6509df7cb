import type { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';
import { startProxy } from '../../test/support/proxy.js';
import { type RedisServer, scriptCalls, startRedis } from '../../test/support/redis.js';
import { type Case, concurrently, ensure, type Row } from '../harness.js';
import { connectAll, type Peer, peersOn, type Setup } from '../redis-peers.js';
import { ALGORITHMS, keyOf, ROOMY, WINDOW_MS } from '../traffic.js';

/** Some peers would wait for a minute, or for ever. */
const PATIENCE_MS = 3000;
const OUTAGE_CALLS = 100;
const FLOOD_CALLS = 2000;
const LEDGER_CALLS = 1000;
const LEDGER_FAULTS = 6;
/** Each of the ledger's faults lasts this long, and so does the calm before it. */
const FAULT_MS = 400;

interface Contender extends Pick<Peer, 'name' | 'hit' | 'peek'> {
  ours?: boolean;
  /** Writes what is still owed to Redis. */
  close?(): Promise<void>;
}

/** ioredis and node-redis, with their default options. */
async function clientsOf({ port }: { port: number }): Promise<Setup[]> {
  const setups = await connectAll(port);
  // Without a listener, node-redis would end the process before the peers were measured.
  for (const { client } of setups) (client as unknown as EventEmitter).on('error', () => {});
  return setups.filter(({ name, family }) => name === family);
}

/** Headgate and the peers, on each client. */
async function contendersOn(setups: readonly Setup[], points: number): Promise<Contender[]> {
  const ours = setups.map(({ name, client }): Contender => {
    const store = redisStore({ client, prefix: `${name}:`, logger: { warn(): void {} } });
    const limiter = createLimiter({ name: 'api', store, limit: `${points}/1m` });
    return {
      name: `Headgate on ${name}`,
      ours: true,
      hit: (key) => limiter.consume(key),
      peek: (key) => limiter.peek(key),
      close: () => store.close(),
    };
  });
  return [...ours, ...(await peersOn(setups, points))];
}

/** rate-limiter-flexible with both of its options for outages, which are off by default. */
function insured({ name, family, client }: Setup): Contender {
  const limit = { points: ROOMY, duration: WINDOW_MS / 1000 };
  const limiter = new RateLimiterRedis({
    ...limit,
    keyPrefix: `insured-${name}`,
    storeClient: client,
    useRedisPackage: family === 'node-redis',
    rejectIfRedisNotReady: true,
    insuranceLimiter: new RateLimiterMemory(limit),
  });
  return {
    name: `rate-limiter-flexible, insured, on ${name}`,
    hit: (key) => limiter.consume(key),
    peek: (key) => limiter.get(key),
  };
}

/** The longest wait for a decision, of calls made over a second. An error is no decision. */
async function longestWaitMs({ hit }: Contender): Promise<number> {
  const waits = Array.from({ length: OUTAGE_CALLS }, async (_, serial) => {
    await sleep((serial * 1000) / OUTAGE_CALLS);
    const startedAt = performance.now();
    const waiting = hit(keyOf(serial)).then(
      () => performance.now() - startedAt,
      () => PATIENCE_MS,
    );
    return Promise.race([waiting, sleep(PATIENCE_MS, PATIENCE_MS)]);
  });
  return Math.max(...(await Promise.all(waits)));
}

function outage(fault: string, cause: (server: RedisServer) => unknown): Case {
  const name = `Redis ${fault}, longest wait up to ${PATIENCE_MS}`;
  const run = async (): Promise<Row[]> => {
    const server = await startRedis();
    const setups = await clientsOf(server);
    const contenders = [...(await contendersOn(setups, ROOMY)), ...setups.map(insured)];
    for (const { hit } of contenders) await hit('warm');
    await cause(server);
    const waits = await Promise.all(contenders.map(longestWaitMs));
    await server.stop();
    return contenders.map((each, index) => rowOf(each, name, 'ms', waits[index], 350));
  };
  return { name, run };
}

function flood(inFlight: number): Case {
  const name = `flood of ${FLOOD_CALLS}, ${inFlight} in flight`;
  const run = async (): Promise<Row[]> => {
    const server = await startRedis();
    const rows: Row[] = [];
    for (const contender of await contendersOn(await clientsOf(server), 5)) {
      const hit = (): Promise<unknown> => contender.hit('client');
      await concurrently(1, hit)(5);
      const before = await scriptCalls(server);
      await concurrently(inFlight, hit)(FLOOD_CALLS);
      rows.push(rowOf(contender, name, 'scripts', (await scriptCalls(server)) - before, 3));
    }
    await server.stop();
    return rows;
  };
  return { name, run };
}

/** The hits in a contender's answer to `peek`. */
function hitsIn(answer: unknown): number {
  const { totalHits, consumedPoints, remaining = ROOMY } = (answer ?? {}) as Record<string, number | undefined>;
  return Number(totalHits ?? consumedPoints ?? ROOMY - remaining) || 0;
}

/** Makes calls at an even pace through all the faults, each on its own key. Gives whether each was admitted. */
function admissions({ hit }: Contender): Promise<boolean[]> {
  const calls = Array.from({ length: LEDGER_CALLS }, async (_, serial) => {
    await sleep((serial * 2 * FAULT_MS * LEDGER_FAULTS) / LEDGER_CALLS);
    return hit(keyOf(serial)).then(
      () => true,
      () => false,
    );
  });
  return Promise.all(calls);
}

/** Under stalls and lost replies, by how many hits Redis's counts differ from what was admitted. An error admits nothing. */
function ledger(): Case {
  const name = `miscounted of ${LEDGER_CALLS}`;
  const run = async (): Promise<Row[]> => {
    const server = await startRedis();
    const proxy = await startProxy(server.port);
    const setups = await clientsOf(proxy);
    const contenders = [...(await contendersOn(setups, ROOMY)), ...setups.map(insured)];
    for (const { hit } of contenders) await hit('warm');
    const admitting = Promise.all(contenders.map(admissions));
    for (let fault = 0; fault < LEDGER_FAULTS; fault++) {
      const [begin, end] = fault % 2 === 0 ? [server.freeze, server.thaw] : [proxy.loseReplies, proxy.cut];
      await sleep(FAULT_MS);
      begin();
      await sleep(FAULT_MS);
      end();
    }
    const admitted = await admitting;
    await sleep(PATIENCE_MS);
    const rows: Row[] = [];
    for (const [index, contender] of contenders.entries()) {
      await contender.close?.();
      const errors = admitted[index].map(async (wasAdmitted, serial) =>
        Math.abs(hitsIn(await contender.peek(keyOf(serial))) - Number(wasAdmitted)),
      );
      const total = (await Promise.all(errors)).reduce((sum, error) => sum + error, 0);
      rows.push(rowOf(contender, name, 'hits', total, 0));
    }
    await Promise.all([proxy.stop(), server.stop()]);
    return rows;
  };
  return { name, run };
}

function rowOf({ name, ours }: Contender, work: string, unit: string, value: number, atMost: number): Row {
  return { work: `${work}: ${name}`, unit, ours: value, atMost: ours ? atMost : undefined };
}

/** The sizes in docs/redis.md. */
async function bytesAKey(): Promise<Row[]> {
  const server = await startRedis();
  const [{ client }] = await clientsOf(server);
  let now = Date.UTC(2027, 0, 15);
  const store = redisStore({ client, clock: () => now, timeout: '10s' });
  const rows: Row[] = [];
  const measure = async (work: string): Promise<void> => {
    const keys = (await server.call('KEYS', 'headgate:v1:api:*')) as string[];
    ensure(keys.length === 1, 'one key');
    rows.push({ work, unit: 'bytes', ours: Number(await server.call('MEMORY', 'USAGE', keys[0], 'SAMPLES', 0)) });
    await server.call('FLUSHALL');
  };
  for (const [name, limitOf] of Object.entries(ALGORITHMS)) {
    const limiter = createLimiter({ name: 'api', store, limit: limitOf(1000) });
    for (const hits of name === 'sliding window' || name === 'exact log' ? [1, 10, 100, 1000] : [100]) {
      for (let hit = 0; hit < hits; hit++, now += WINDOW_MS / hits) await limiter.consume('203.0.113.7');
      await measure(`a key in Redis: ${name}, ${hits} ${hits === 1 ? 'hit' : 'hits'}`);
    }
  }
  await createLimiter({ name: 'api', store, limit: '1/1m' }).block('203.0.113.7', '1m');
  await measure('a key in Redis: a block');
  await server.stop();
  return rows;
}

export default [
  outage('killed', (server) => server.kill()),
  outage('frozen', (server) => server.freeze()),
  ledger(),
  flood(1),
  flood(256),
  { name: 'bytes a key', wide: true, run: bytesAKey },
] satisfies Case[];
