import type { Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** A general limit that lets everything through while the store is down. */
export function failOpen(store: Store): RateLimitMiddleware {
  return rateLimit({ name: 'api', store, limit: '100/1m', onStoreError: 'allow' });
}
