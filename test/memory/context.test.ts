import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { expect, test } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.js';
import { nodeTimers } from '../../src/stores/node-timers.js';

const requests = new AsyncLocalStorage();

/** For each timer that `action` starts during a request, the request that the timer keeps. */
async function keptByTimersOf(action) {
  const kept = [];
  const hook = createHook({ init: (_id, type) => type === 'Timeout' && kept.push(requests.getStore()) }).enable();
  await requests.run('request', action);
  hook.disable();
  return kept;
}

test('an ordinary timer keeps the request that started it', async () => {
  expect(await keptByTimersOf(() => clearTimeout(setTimeout(() => {}, 1)))).toEqual(['request']);
});

test('the sweep timer keeps no request', async () => {
  const limiter = createLimiter({ limit: '1/1m' });
  const fill = () => Array.from({ length: 2000 }, (_, key) => limiter.consumeSync(key));
  expect(await keptByTimersOf(fill)).toEqual([undefined]);
});

test('the timers of a shared store keep no request', async () => {
  expect(await keptByTimersOf(() => nodeTimers.after(1000, () => {}, false)())).toEqual([undefined]);
});

test('the timer of a wait queue keeps no request, and the waiter goes on in its own', async () => {
  let now = 0;
  const limiter = createLimiter({ name: 'api', store: memoryStore({ clock: () => now++ }), limit: '1/4ms' });
  const kept = await keptByTimersOf(async () => {
    await limiter.wait('k');
    await limiter.wait('k');
    expect(requests.getStore()).toBe('request');
  });
  expect(new Set(kept)).toEqual(new Set([undefined]));
});
