import { type Store, tokenBucket } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** Tighter buckets for the costly endpoints, under one for the whole API. */
export function endpointBuckets(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'endpoint-buckets',
    store,
    rules: [
      { name: 'general', paths: ['/api/*'], limit: tokenBucket({ capacity: 100, refill: '10/s' }) },
      { name: 'login', paths: ['/api/login'], limit: tokenBucket({ capacity: 5, refill: '0.1/s' }) },
      { name: 'search', paths: ['/api/search'], limit: tokenBucket({ capacity: 30, refill: '5/s' }) },
      { name: 'upload', paths: ['/api/upload'], limit: tokenBucket({ capacity: 10, refill: '1/s' }) },
    ],
  });
}
