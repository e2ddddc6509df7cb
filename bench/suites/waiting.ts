// How closely a long line keeps to its limit on real timers, and what it costs Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, type LimitSpec, memoryStore, tokenBucket } from 'headgate';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { scriptCalls, startRedis } from '../../test/support/redis.js';
import type { Case, Row } from '../harness.js';

const WAITERS = 10_000;
const RUN_MS = 3200;

/** `burst` is how many calls the limit admits at once, and `perSecond` how many after that. */
function pace(name: string, limit: LimitSpec, burst: number, perSecond: number): Case {
  const run = async (): Promise<Row[]> => {
    const server = await startRedis();
    const client = new Redis(server.url);
    await client.ping();
    const rows: Row[] = [];
    for (const store of [memoryStore(), redisStore({ client })]) {
      const limiter = createLimiter({ name: 'line', store, limit });
      const leave = new AbortController();
      const times: number[] = [];
      const waiting = Array.from({ length: WAITERS }, async () => {
        await limiter.wait('key', { signal: leave.signal });
        times.push(performance.now());
      });
      const ended = Promise.allSettled(waiting);
      await sleep(RUN_MS);
      leave.abort();
      await ended;

      // From the first call that had to wait, over a whole number of bursts.
      const calls = Math.floor((times.length - 1 - burst) / burst) * burst;
      const ours = (calls / (times[burst + calls] - times[burst])) * 1000;
      const { kind } = store.status();
      const work = `${WAITERS.toLocaleString('en')} waiters, ${name}, ${kind}`;
      rows.push({ work, unit: 'calls/s', ours, peer: { name: 'the limit', value: perSecond }, atLeast: 0.98 });
      if (kind === 'redis') {
        rows.push({ work, unit: 'scripts an admission', ours: (await scriptCalls(server)) / times.length, atMost: 3 });
      }
    }
    await server.stop();
    return rows;
  };
  return { name, wide: true, run };
}

export default [
  pace('500 a second', '500/1s', 500, 500),
  pace('bucket of 20 at 1,000 a second', tokenBucket({ capacity: 20, refill: '1000/s' }), 20, 1000),
  pace('bucket of 1 at 50 a second', tokenBucket({ capacity: 1, refill: '50/s' }), 1, 50),
] satisfies Case[];
