// One process of the soak. It reports every second, until a message tells it to write what it owes and exit.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, type Decision, type Limiter, slidingWindowLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { seeded } from '../bench/traffic.js';
import { eventually } from '../test/support/process.js';
import { openClient } from './clients.js';
import { ledgerLimiters } from './ledger.js';
import { LIMIT, type Orders, type Report, WINDOW_MS } from './report.js';

const TICK_MS = 5;
const SHARED_KEYS = 4;
const PRESSES_A_TICK = 5;
/** The ledger moves on to new keys this often, so that none of them reaches its limit. */
const NEW_KEYS_EVERY_MS = 5000;
/** The longest time between a charge and its refund or settlement. */
const LONGEST_WORK_MS = 400;
/** Nearly as many refused clients as a store remembers, so that memory starts at its ceiling. */
const WARM_UP_KEYS = 39_000;

const { family, topology, port, seed, fullLoad }: Orders = JSON.parse(process.argv[2]);
const { client, close } = await openClient(family, topology, port);
const store = redisStore({ client, logger: { warn(): void {} } });
const accounted = ledgerLimiters(store);
const pressed = [
  createLimiter({ name: 'window', store, limit: `${LIMIT}/${WINDOW_MS}ms` }),
  createLimiter({ name: 'log', store, limit: slidingWindowLog({ limit: LIMIT, window: `${WINDOW_MS}ms` }) }),
];
const strangers = createLimiter({ name: 'strangers', store, limit: '1/2s' });
const random = seeded(seed);
const below = (count: number): number => Math.floor(random() * count);

let serial = 0;
let seen = nothingSeen();

function nothingSeen(): Omit<Report, 'usedBytes'> {
  return { calls: 0, degraded: 0, longestWaitMs: 0, admissions: [], entries: [] };
}

async function consume(limiter: Limiter, key: string, cost: number): Promise<Decision> {
  const sentAt = Date.now();
  const decision = await limiter.consume(key, { cost });
  seen.calls++;
  seen.degraded += Number(decision.degraded);
  seen.longestWaitMs = Math.max(seen.longestWaitMs, Date.now() - sentAt);
  return decision;
}

/** Makes a charge, and later keeps it, refunds it, or settles it at another cost. */
async function spend(): Promise<void> {
  const limiter = accounted[below(accounted.length)];
  const key = `${Math.floor(Date.now() / NEW_KEYS_EVERY_MS)}-${below(SHARED_KEYS)}`;
  const [cost, finalCost, action, workMs] = [1 + below(5), below(9), below(3), below(LONGEST_WORK_MS)];
  const decision = await consume(limiter, key, cost);
  await sleep(workMs);
  if (action === 1) await limiter.refund(decision);
  if (action === 2) await limiter.settle(decision, finalCost);
  seen.entries.push([limiter.name, key, decision.allowed ? [cost, 0, finalCost][action] : 0]);
}

function meetStranger(): Promise<unknown> {
  return strangers.consume(`${process.pid}:${serial++}`);
}

/** Calls on a key that all processes keep at its limit. */
async function press(): Promise<void> {
  const limiter = pressed[serial % pressed.length];
  const key = String(below(SHARED_KEYS));
  const sentAt = Date.now();
  const [{ allowed, degraded }] = await Promise.all([consume(limiter, key, 1), meetStranger()]);
  if (allowed && !degraded) seen.admissions.push({ key: `${limiter.name} ${key}`, sentAt, answeredAt: Date.now() });
}

function report(): Promise<unknown> {
  if (fullLoad) globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  const message: Report = { ...seen, usedBytes: heapUsed + arrayBuffers };
  seen = nothingSeen();
  return new Promise((resolve) => process.send?.(message, resolve));
}

process.on('disconnect', () => process.exit());
while (fullLoad && serial < WARM_UP_KEYS) await Promise.all(Array.from({ length: 500 }, meetStranger));

const unfinished = new Set<Promise<void>>();
const reporting = setInterval(report, 1000);
const loading = setInterval(() => {
  for (const work of [spend(), spend(), ...Array.from({ length: fullLoad ? PRESSES_A_TICK : 0 }, press)]) {
    unfinished.add(work);
    void work.then(() => unfinished.delete(work));
  }
}, TICK_MS);
void report();

await once(process, 'message');
clearInterval(loading);
clearInterval(reporting);
await Promise.all(unfinished);
// On a busy machine the store can fail again while it is written, and then `close` would give up.
await eventually(() => store.status().up && store.close().then(() => store.status().up));
await report();
await close();
process.exit();
