// One process of the soak: it presses on a few shared keys, makes up new ones, and reports every second.
import { createLimiter, slidingWindowLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { LIMIT, type Report, WINDOW_MS } from './report.js';

const [url, family] = process.argv.slice(2);
const SHARED_KEYS = 4;
const CALLS_A_TICK = 5;
/** Nearly as many refused clients as a store remembers, so that memory starts at its ceiling. */
const WARM_UP_KEYS = 39_000;

const client = family === 'ioredis' ? new Redis(url) : await createClient({ url }).connect();
const store = redisStore({ client, logger: { warn(): void {} } });
const shared = [
  createLimiter({ name: 'window', store, limit: `${LIMIT}/${WINDOW_MS}ms` }),
  createLimiter({ name: 'log', store, limit: slidingWindowLog({ limit: LIMIT, window: `${WINDOW_MS}ms` }) }),
];
const strangers = createLimiter({ name: 'strangers', store, limit: '1/2s' });

let serial = 0;
let seen = nothingSeen();

function nothingSeen(): Omit<Report, 'usedBytes' | 'up'> {
  return { calls: 0, degraded: 0, longestWaitMs: 0, admissions: [] };
}

function meetStranger(): Promise<unknown> {
  return strangers.consume(`${process.pid}:${serial++}`);
}

async function press(): Promise<void> {
  const limiter = shared[serial % shared.length];
  const key = Math.floor(Math.random() * SHARED_KEYS);
  const sentAt = Date.now();
  const [{ allowed, degraded }] = await Promise.all([limiter.consume(key), meetStranger()]);
  const answeredAt = Date.now();
  seen.calls++;
  seen.longestWaitMs = Math.max(seen.longestWaitMs, answeredAt - sentAt);
  if (degraded) seen.degraded++;
  else if (allowed) seen.admissions.push({ key: `${limiter.name} ${key}`, sentAt, answeredAt });
}

function report(): void {
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  process.send?.({ ...seen, usedBytes: heapUsed + arrayBuffers, up: store.status().up } satisfies Report);
  seen = nothingSeen();
}

while (serial < WARM_UP_KEYS) await Promise.all(Array.from({ length: 500 }, meetStranger));
report();
setInterval(report, 1000);
setInterval(() => {
  for (let count = 0; count < CALLS_A_TICK; count++) void press();
}, 5);
process.on('disconnect', () => process.exit());
