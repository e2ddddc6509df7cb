import type { Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

const PER_MINUTE: Record<string, number> = { GET: 120, HEAD: 120, POST: 30, PUT: 30, PATCH: 30, DELETE: 10 };

/** A counter for each caller, route and method, sized by the method. */
export function byMethod(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'by-method',
    store,
    identify: (req) => req.user && { id: req.user.id },
    per: ['method', 'route'],
    limit: (_req, { method }) => `${PER_MINUTE[method] ?? 60}/1m`,
  });
}
