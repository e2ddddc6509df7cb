// One of the processes in ./load.test.ts. For each algorithm that it is sent, it makes 50 calls at once.
import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { createLimiter } from '../../src/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { DAILY } from './algorithms.js';

const [url, kind, now] = process.argv.slice(2);
const client = kind === 'ioredis' ? new Redis(url) : await createClient({ url }).connect();
await client.ping();
// A standing clock keeps midnight out of the race.
const store = redisStore({ client, timeout: '30s', clock: () => Number(now) });

process.on('message', async ({ algorithm, limit }) => {
  const limiter = createLimiter({ name: `race to ${limit}`, store, limit: DAILY[algorithm](limit) });
  const decisions = [];
  for (let call = 0; call < 50; call++) {
    decisions.push(limiter.consume('k'));
    // Small batches, so that the processes' calls interleave.
    if (call % 3 === 0) await new Promise(setImmediate);
  }
  process.send(
    (await Promise.all(decisions)).map(({ allowed, remaining, degraded }) => ({ allowed, remaining, degraded })),
  );
});
process.on('disconnect', () => process.exit());
process.send('ready');
