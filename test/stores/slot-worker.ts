// One of the processes in ./slot-processes.redis.test.ts.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { concurrency, createLimiter } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';

const client = new Redis(process.argv[2]);
await client.ping();
const store = redisStore({ client, timeout: '30s' });
const kept = [];

const jobs = {
  /** Gives the most calls that it saw running at once, counted by Redis apart from the limiter. */
  async race({ limit, calls }) {
    const limiter = createLimiter({ name: 'race', store, limit: concurrency({ limit }) });
    async function work() {
      const decision = await limiter.wait('k');
      const running = await client.incr('running');
      await sleep(15);
      await client.decr('running');
      await limiter.release(decision);
      return running;
    }
    return Math.max(...(await Promise.all(Array.from({ length: calls }, work))));
  },
  async hold({ limit, ttl }) {
    kept.push(await createLimiter({ name: 'hold', store, limit: concurrency({ limit, ttl }) }).consume('k'));
    return kept.at(-1).allowed;
  },
};

process.on('message', async ({ job, ...options }) => process.send(await jobs[job](options)));
// The process must then end by itself, though it may hold a slot.
process.on('disconnect', () => client.disconnect());
process.send('ready');
