// A feature that a limiter does not use should cost it nothing, even while other limiters on its store use it.
import { createRequire } from 'node:module';
import type * as Headgate from 'headgate';
import { type Case, race, type Subject } from '../harness.js';
import { keyOf, ROOMY, SEQUENCE_MASK, sequence } from '../traffic.js';

const require = createRequire(import.meta.url);

/** A copy of the library with code of its own, so that what one copy runs does not shape how the other is compiled. */
function freshCopy(): typeof Headgate {
  for (const file of Object.keys(require.cache)) if (file.includes('dist')) delete require.cache[file];
  return require('headgate');
}

async function useFeatures({ calendarQuota, createLimiter }: typeof Headgate, store: Headgate.Store): Promise<void> {
  const quota = createLimiter({ name: 'quota', store, limit: calendarQuota({ limit: ROOMY, per: 'month' }) });
  for (let serial = 0; serial < 50_000; serial++) await quota.settle(await quota.wait(keyOf(serial % 100)), 3);
}

export default [
  {
    name: 'beside quotas, settle and wait',
    wide: true,
    async run() {
      const keys = sequence({ keys: 10_000 });
      const [busy, alone] = [freshCopy(), freshCopy()];
      const [busyStore, aloneStore] = [busy.memoryStore(), alone.memoryStore()];
      await useFeatures(busy, busyStore);
      const beside = busy.createLimiter({ name: 'api', store: busyStore, limit: `${ROOMY}/1m` });
      const apart = alone.createLimiter({ name: 'api', store: aloneStore, limit: `${ROOMY}/1m` });
      const runBeside: Subject['run'] = (calls) => {
        for (let i = 0; i < calls; i++) beside.consumeSync(keys[i & SEQUENCE_MASK]);
      };
      const runApart: Subject['run'] = (calls) => {
        for (let i = 0; i < calls; i++) apart.consumeSync(keys[i & SEQUENCE_MASK]);
      };
      const work = `consumeSync ${this.name}`;
      return [
        await race(work, { name: work, run: runBeside }, [{ name: 'the same limiter alone', run: runApart }], 0.9),
      ];
    },
  },
] satisfies Case[];
