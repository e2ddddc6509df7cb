import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import { eventually } from '../../support/process.js';
import { admitted, degraded, together } from '../subject.js';

export const TIMEOUT_MS = 250;
/** Room for a busy machine, yet short of the second that a first connection may take. */
export const MARGIN_MS = 500;
export const RECOVERY_MS = 2000;
export const PLENTY = 1_000_000;

/** How long `action` takes. */
export async function timed(action) {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

/** What a promise gives without a turn of the event loop, and so with no timer and no I/O; else undefined. */
export function atOnce(promise) {
  // Ticks queued from a microtask run once no microtask is left, before the loop moves on.
  return Promise.race([promise, Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)))]);
}

export const stall = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** Calls on each key every 5 ms without waiting for answers, as requests would. `stop` gives every call made. */
export function startLoad(limiter, keys) {
  const calls = [];
  const timer = setInterval(() => {
    for (const key of keys) {
      const madeAt = performance.now();
      calls.push(limiter.consume(key).then((decision) => ({ ...decision, key, waitMs: performance.now() - madeAt })));
    }
  }, 5);
  onTestFinished(() => clearInterval(timer));
  return {
    stop() {
      clearInterval(timer);
      return Promise.all(calls);
    },
  };
}

export const longestWaitMs = (calls) => calls.reduce((most, { waitMs }) => Math.max(most, waitMs), 0);

/** Holds that Redis is found again in time, once the client has it. */
export async function expectRecovery(store) {
  expect(await timed(() => eventually(() => store.status().up))).toBeLessThan(RECOVERY_MS);
}

/**
 * Puts a store under load through one outage, and holds it to all that is promised of every outage.
 * `end` resolves when the client is connected to a working Redis again. `key` must be one that the fault affects.
 */
export async function expectToRideOut({ store, limiter, log, events }, { begin, end, cause = /./, key = 'ann' }) {
  const busy = limiter(`${PLENTY}/1h`, { name: 'busy' });
  const small = limiter('20/1h');
  expect(await busy.peek(key)).toMatchObject({ degraded: false });
  const load = startLoad(busy, [key]);
  await sleep(50);

  await begin();
  await eventually(() => !store.status().up);
  expect(await atOnce(busy.peek(key))).toMatchObject({ allowed: true, degraded: true });
  const meanwhile = await together(50, () => small.consume(key));
  expect([admitted(meanwhile), degraded(meanwhile)]).toEqual([20, 50]);
  // Long enough for probes, which must not take the fault for over.
  await sleep(600);

  await end();
  await expectRecovery(store);
  const calls = await load.stop();
  expect(longestWaitMs(calls)).toBeLessThan(TIMEOUT_MS + MARGIN_MS);
  expect(await small.consume(key)).toMatchObject({ remaining: 19, degraded: false });

  // The load makes a batch of each call, and at most three batches are in flight when a fault begins.
  const charged = PLENTY - (await busy.peek(key)).remaining;
  expect(degraded(calls)).toBeGreaterThan(20);
  expect(charged).toBeLessThanOrEqual(calls.length - degraded(calls) + 2 * 3);

  expect(events).toEqual(['down', 'up']);
  expect(log).toEqual([expect.stringMatching(cause), expect.stringContaining('Redis is back')]);
}
