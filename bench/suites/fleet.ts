import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { startProxy } from '../../test/support/proxy.js';
import { startRedis } from '../../test/support/redis.js';
import type { Order } from '../fleet-process.js';
import { type Case, percentile, type Row } from '../harness.js';

const PROCESSES = 8;
const CALLS_A_SECOND = 250;
const WARM_UP_MS = 2000;
const RUN_MS = 3000;

const MEASURES = { p50: ['wait at p50', 'ms'], p99: ['wait at p99', 'ms'], cpu: ["Redis's CPU for a decision", 'µs'] };
type Figures = Record<keyof typeof MEASURES, number>;

const answerOf = async (child: ChildProcess): Promise<number[]> => (await once(child, 'message'))[0];

async function cpuSeconds(redis: Redis): Promise<number> {
  const times = (await redis.info('cpu')).matchAll(/used_cpu_(?:sys|user):([\d.]+)/g);
  return [...times].reduce((sum, [, seconds]) => sum + Number(seconds), 0);
}

async function run(): Promise<Row[]> {
  const server = await startRedis();
  const proxy = await startProxy(server.port);
  proxy.delayReplies(1);
  const redis = new Redis(server.url);
  const start = (seed: number): ChildProcess =>
    fork(new URL('../fleet-process.ts', import.meta.url), [String(proxy.port), String(7919 * (seed + 1))]);
  const fleet = Array.from({ length: PROCESSES }, (_, index) => start(index));
  await Promise.all(fleet.map(answerOf));

  async function measure(contender: Order['contender'], keys: number): Promise<Figures> {
    const order = async (forMs: number): Promise<number[]> => {
      for (const child of fleet) child.send({ contender, keys, callsASecond: CALLS_A_SECOND, forMs } satisfies Order);
      return (await Promise.all(fleet.map(answerOf))).flat();
    };
    await order(WARM_UP_MS);
    const before = await cpuSeconds(redis);
    const waits = await order(RUN_MS);
    const cpu = (((await cpuSeconds(redis)) - before) * 1e6) / waits.length;
    return { p50: percentile(waits, 0.5), p99: percentile(waits, 0.99), cpu };
  }

  const rows: Row[] = [];
  for (const [traffic, keys] of [['10,000 keys', 10_000] as const, ['one key', 1] as const]) {
    const theirs = await measure('peer', keys);
    for (const contender of ['exact', 'leased'] as const) {
      const ours = await measure(contender, keys);
      for (const figure of ['p50', 'p99', 'cpu'] as const) {
        const [what, unit] = MEASURES[figure];
        const peer = { name: 'rate-limit-redis on node-redis', value: theirs[figure] };
        rows.push({ work: `${contender}, ${traffic}: ${what}`, unit, ours: ours[figure], peer });
      }
    }
  }
  for (const child of fleet) child.kill();
  redis.disconnect();
  await proxy.stop();
  await server.stop();
  return rows;
}

export default [{ name: 'many small processes', run }] satisfies Case[];
