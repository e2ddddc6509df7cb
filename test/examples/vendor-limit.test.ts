import { createLimiter, memoryStore, slidingWindowLog } from 'headgate';
import { expect, onTestFinished, test, vi } from 'vitest';
import { vendorFetch } from '../../examples/recipes/vendor-limit.js';
import { finished, reply, times, URL_A, useFakeTime } from '../client/support.js';

useFakeTime();

/** Stands in for a vendor that allows 10 calls in any second. A call takes up to `jitterMs` to reach it. */
function strictVendor(jitterMs, alreadyUsed = 0) {
  const limiter = createLimiter({ limit: slidingWindowLog({ limit: 10, window: '1s' }) });
  for (let call = 0; call < alreadyUsed; call++) limiter.consumeSync('account');
  const seen = { calls: 0, refusals: 0 };
  vi.stubGlobal('fetch', async () => {
    await new Promise((resolve) => setTimeout(resolve, (seen.calls++ * 7919) % jitterMs));
    if (limiter.consumeSync('account').allowed) return reply(200);
    seen.refusals++;
    return reply(429, { 'Retry-After': '1' });
  });
  onTestFinished(() => vi.unstubAllGlobals());
  return seen;
}

async function successesOfTwoWorkers() {
  const store = memoryStore();
  const workers = [vendorFetch(store), vendorFetch(store)];
  const responses = await finished(times(50, (index) => workers[index % 2](URL_A)));
  return responses.filter(({ ok }) => ok).length;
}

test("waiting at exactly the vendor's limit draws refusals", async () => {
  const seen = strictVendor(190);
  const limiter = createLimiter({ limit: '10/1s' });
  await finished(times(50, () => limiter.wait('account').then(() => fetch(URL_A))));
  expect(seen.refusals).toBeGreaterThan(0);
});

test('the recipe draws none', async () => {
  const seen = strictVendor(190);
  expect([await successesOfTwoWorkers(), seen.refusals]).toEqual([50, 0]);
});

test('where another program has used some of the quota, the refused calls are retried', async () => {
  const seen = strictVendor(190, 5);
  expect(await successesOfTwoWorkers()).toBe(50);
  expect(seen.refusals).toBeGreaterThan(0);
});
