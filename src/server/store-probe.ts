import { createLimiter } from '../limiter/limiter.js';
import type { Store, StoreStatus } from '../stores/store.js';

const PROBE_EVERY_MS = 1000;
/** Several keys, so that a store with several servers is very likely asked on each. */
const KEYS = Array.from({ length: 16 }, (_, index) => `probe-${index}`);

/** Gives a store's status as it is now. */
export type StoreProbe = () => Promise<StoreStatus>;

/**
 * A store learns that it is down only when a call fails, so without traffic its status can be old. The probe first
 * makes calls that charge nothing, at most once a second however often it is used.
 */
export function storeProbe(store: Store): StoreProbe {
  const limiter = createLimiter({ name: 'headgate-probe', store, limit: '1/1s' });
  let probedAt = -Infinity;
  let probing: Promise<unknown> | undefined;
  return async () => {
    if (performance.now() - probedAt >= PROBE_EVERY_MS) {
      probedAt = performance.now();
      probing = Promise.all(KEYS.map((key) => limiter.peek(key)));
    }
    await probing;
    return store.status();
  };
}
