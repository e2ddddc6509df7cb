import { describe, expect, test } from 'vitest';
import { createLimiter } from '../../src/index.js';
import { DAILY } from './algorithms.js';
import { admitted, DAY, SHARED_KINDS, useStores } from './stores.js';

const { open, scene } = useStores();

describe.each(SHARED_KINDS)('%s', (kind) => {
  test.each(Object.entries(DAILY))('%s: two processes with leases admit exactly the limit', async (_, daily) => {
    const { time, store, prefix, limiterOf } = scene(kind);
    const stores = [store, open(kind, () => time.now, prefix)];
    const limiters = stores.map((each) => createLimiter({ name: 'api', store: each, limit: daily(1000), lease: true }));
    expect(await Promise.all(limiters.map((limiter) => admitted(limiter, 200)))).toEqual([200, 200]);
    expect((await limiterOf(daily(1000)).peek('k')).remaining).toBeLessThan(600);
    await Promise.all(stores.map((each) => each.close()));
    expect((await limiterOf(daily(1000)).peek('k')).remaining).toBe(600);
    expect(await admitted(limiters[0], 650)).toBe(600);
  });

  test.each(['slidingWindow', 'slidingWindowLog'])(
    "%s: leased units count for a window from the lease's end",
    async (name) => {
      const { time, store, limiterOf } = scene(kind);
      const limit = DAILY[name](10_000);
      const limiter = createLimiter({ name: 'api', store, limit, lease: true });
      await admitted(limiter, 10);
      time.now += 900;
      await admitted(limiter, 10);
      await store.close();
      time.now += DAY - 1;
      expect((await limiterOf(limit).peek('k')).remaining).toBeLessThanOrEqual(9990);
      time.now += 101;
      expect((await limiterOf(limit).peek('k')).remaining).toBe(10_000);
    },
  );
});
