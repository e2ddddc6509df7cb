import type { Store } from 'headgate';
import { apiKeys, type RateLimitMiddleware, rateLimit } from 'headgate/express';

type FindAccount = (apiKey: string) => Promise<{ id: string; plan: string } | undefined>;

/** An hourly allowance for each plan, found from the `X-API-Key` header. */
export function hourlyPlans(store: Store, findAccount: FindAccount): RateLimitMiddleware {
  return rateLimit({
    name: 'hourly-plans',
    store,
    identify: apiKeys({
      async lookup(key) {
        const account = await findAccount(key);
        return account && { id: account.id, tier: account.plan };
      },
    }),
    limit: '20/1h', // no key, or a made-up one: by address
    tiers: { free: '100/1h', starter: '1000/1h', pro: '10000/1h', enterprise: '100000/1h' },
    respond: (_req, { error, message, retryAfterSeconds, tier }) => ({
      error,
      message,
      retry_after: retryAfterSeconds,
      upgrade_url: tier === 'enterprise' ? undefined : 'https://example.com/pricing',
    }),
  });
}
