import { type Store, tokenBucket } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** A burst and a steady rate for each plan. Mount it after your authentication. */
export function bucketPlans(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'bucket-plans',
    store,
    identify: (req) => req.user && { id: req.user.id, tier: req.user.plan },
    limit: tokenBucket({ capacity: 20, refill: '2/s' }), // anonymous, by address
    tiers: {
      free: tokenBucket({ capacity: 100, refill: '10/s' }),
      pro: tokenBucket({ capacity: 1000, refill: '50/s' }),
      enterprise: tokenBucket({ capacity: 10_000, refill: '100/s' }),
    },
  });
}
