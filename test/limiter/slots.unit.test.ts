import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { apiKeys, rateLimit } from '../../src/adapters/fetch.js';
import { concurrency, createLimiter, memoryStore } from '../../src/index.js';
import { remoteStore } from '../../src/stores/remote/index.js';
import { mapBackend } from '../stores/map-backend.js';

afterEach(() => vi.useRealTimers());

const ONE = concurrency({ limit: 1, ttl: '1s' });

test.each([
  [() => concurrency({ limit: -1 }), /limit/],
  [() => concurrency({ limit: 5, ttl: '999ms' }), /ttl.*1000 ms/s],
  [() => concurrency({ limit: 5, window: '1m' }), /window/],
  [() => createLimiter({ limit: [ONE, concurrency({ limit: 9 })] }), /own name/],
  [() => createLimiter({ limit: ['9/1m', ONE], lease: true }), /concurrency limit.*lease/s],
  [() => createLimiter({ limit: '9/1m', lease: true }).consumeSync('k', { limit: ONE }), /concurrency limit.*lease/s],
  [() => apiKeys({ lookup() {}, misses: ONE }), /misses/],
])('a wrong option is named: %s', (make, message) => {
  expect(make).toThrow(message);
});

test('a full memory store never evicts a held slot, however old, and drops released ones', () => {
  let now = 0;
  const store = memoryStore({ maxKeys: 100, clock: () => now });
  const [slots, rates] = [ONE, '1/1d'].map((limit, index) => createLimiter({ name: `${index}`, store, limit }));
  const held = Array.from({ length: 300 }, (_, key) => slots.consumeSync(key));
  now += 3_600_000;
  for (let key = 0; key < 2000; key++) rates.consumeSync(key);
  expect(held.filter((_, key) => slots.consumeSync(key).allowed)).toEqual([]);
  for (const decision of held) void slots.release(decision);
  for (let key = 2000; key < 4000; key++) rates.consumeSync(key);
  expect(store.status().keys).toBeLessThanOrEqual(100);
});

describe('wait', () => {
  async function taken(limit = ONE) {
    vi.useFakeTimers();
    const limiter = createLimiter({ limit });
    const answers = [];
    const wait = (options) => void limiter.wait('k', options).then((decision) => answers.push(decision));
    return { limiter, answers, wait, held: await limiter.consume('k') };
  }

  test('is admitted as soon as a slot is released, also with a maxWait below the hint', async () => {
    const { limiter, answers, wait, held } = await taken();
    wait({ maxWait: '300ms' });
    await vi.advanceTimersByTimeAsync(250);
    expect(answers).toEqual([]);
    await limiter.release(held);
    await vi.advanceTimersByTimeAsync(0);
    expect(answers).toMatchObject([{ allowed: true }]);
  });

  test('is refused when its own maxWait is over, wherever it is in the line', async () => {
    const { answers, wait } = await taken();
    wait({ maxWait: '250ms' });
    await vi.advanceTimersByTimeAsync(10);
    wait({ maxWait: '20ms' });
    wait({ maxWait: '0s' });
    const refusal = { allowed: false, reason: 'limit', retryAfterMs: 1000 };
    for (const [ms, count] of [
      [19, 1],
      [1, 2],
      [219, 2],
      [1, 3],
    ]) {
      await vi.advanceTimersByTimeAsync(ms);
      expect(answers).toMatchObject(Array(count).fill(refusal));
    }
    await vi.advanceTimersByTimeAsync(200);
    expect(vi.getTimerCount()).toBe(0);
  });

  test('is refused at once if a rate is sure to take too long', async () => {
    const { answers, wait } = await taken(['1/1m', ONE]);
    wait({ maxWait: '5s' });
    await vi.advanceTimersByTimeAsync(0);
    expect(answers).toMatchObject([{ allowed: false, retryAfterMs: 60_000 }]);
  });
});

describe.each([
  ['the memory store', () => memoryStore()],
  ['a shared store', () => remoteStore({ backend: mapBackend(new Map()), timeout: '30s' })],
])('on %s, garbage collection', (_kind, open) => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const afterCollecting = (read) => expect.poll(() => collect() ?? read(), { timeout: 20_000, interval: 100 });

  test('frees the slot of a decision that was dropped, and not of one that is kept', async () => {
    const limiter = createLimiter({ name: 'api', store: open(), limit: ONE });
    const kept = await limiter.consume('kept');
    await limiter.consume('dropped').then(() => {});
    await afterCollecting(async () => (await limiter.peek('dropped')).used).toBe(0);
    expect(await limiter.release(kept)).toBe(true);
  });

  test('frees the slot of a response whose body nobody reads', async () => {
    const limited = rateLimit({ name: 'api', store: open(), limit: ONE, address: () => '203.0.113.7' });
    const handler = limited(() => new Response(new ReadableStream()));
    const status = () => handler(new Request('http://localhost/')).then((response) => response.status);
    expect(await status()).toBe(200);
    await afterCollecting(status).toBe(200);
  });
});
