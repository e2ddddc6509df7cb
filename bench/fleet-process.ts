// One lightly loaded process of the `fleet` suite. For each order, it makes calls at random times and reports their waits.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { ensure } from './harness.js';
import { connectAll, peersOn } from './redis-peers.js';
import { keyOf, ROOMY, seeded } from './traffic.js';

/** What a process is asked to do. */
export interface Order {
  contender: 'exact' | 'leased' | 'peer';
  keys: number;
  callsASecond: number;
  forMs: number;
}

const [port, seed] = process.argv.slice(2).map(Number);
const random = seeded(seed);
const setup = (await connectAll(port))[2];
const [peer] = await peersOn([setup], ROOMY);
const store = redisStore({ client: setup.client, timeout: '10s' });
store.on('error', () => ensure(false, 'Redis to decide every call'));
const exact = createLimiter({ name: 'exact', store, limit: `${ROOMY}/1m` });
const leased = createLimiter({ name: 'leased', store, limit: `${ROOMY}/1m`, lease: true });
const CALLS = {
  exact: (key: string) => exact.consume(key),
  leased: (key: string) => leased.consume(key),
  peer: peer.hit,
};

process.on('message', async ({ contender, keys, callsASecond, forMs }: Order) => {
  const waits: Promise<number>[] = [];
  const start = performance.now();
  for (let due = 0; due < forMs; due += (1000 / callsASecond) * Math.log(1 / random())) {
    const earlyMs = start + due - performance.now();
    if (earlyMs > 0) await sleep(earlyMs);
    const calledAt = performance.now();
    waits.push(CALLS[contender](keyOf(Math.floor(random() * keys))).then(() => performance.now() - calledAt));
  }
  process.send?.(await Promise.all(waits));
});
process.send?.([]);
