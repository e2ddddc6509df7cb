import type { Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** A limit a minute for each kind of endpoint, under an hourly one for all but the health check. */
export function endpointWindows(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'endpoint-windows',
    store,
    rules: [
      { name: 'general', paths: ['/api/*'], except: ['/api/health'], limit: '1000/1h' },
      { name: 'health', paths: ['/api/health'], limit: '300/1m' },
      { name: 'crud', paths: ['/api/items', '/api/items/:id'], limit: '60/1m' },
      { name: 'expensive', paths: ['/api/search', '/api/reports/*'], limit: '10/1m' },
      { name: 'import', paths: ['/api/import'], methods: ['POST'], limit: '3/1m' },
    ],
  });
}
