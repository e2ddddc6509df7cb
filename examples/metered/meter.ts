import type { Request } from 'express';
import { calendarQuota, type Store, slidingWindow } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** One plan: requests a minute, tokens a minute and tokens a month. A request is charged to all or to none. */
export function planMeter(store: Store, estimate: (req: Request) => number): RateLimitMiddleware {
  return rateLimit({
    name: 'plan',
    store,
    identify: (req) => req.user && { id: req.user.id },
    rules: [
      { name: 'requests', limit: slidingWindow({ name: 'requests-a-minute', limit: 60, window: '1m' }) },
      {
        name: 'tokens',
        cost: estimate,
        // A 4xx, as from validation, comes before the handler can settle. It has used no tokens.
        count: (_res, { status }) => status < 400 || status >= 500,
        limit: [
          slidingWindow({ name: 'tokens-a-minute', limit: 10_000, window: '1m' }),
          calendarQuota({ name: 'tokens-a-month', limit: 1_000_000, per: 'month' }),
        ],
      },
    ],
  });
}
