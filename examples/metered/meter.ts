import type { Request } from 'express';
import { type Store, slidingWindow } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';
import { monthlyTokens, openStreams } from './plans.js';

const TOKENS_A_MINUTE = slidingWindow({ name: 'tokens-a-minute', limit: 10_000, window: '1m' });

/** Holds each customer to their plan. A request is charged to all of the rules, or to none. */
export function planMeter(store: Store, estimate: (req: Request) => number): RateLimitMiddleware {
  return rateLimit({
    name: 'plan',
    store,
    identify: (req) => ({ id: req.customer.id }),
    rules: [
      { name: 'requests', limit: slidingWindow({ name: 'requests-a-minute', limit: 60, window: '1m' }) },
      {
        name: 'tokens',
        limit: (req) => [TOKENS_A_MINUTE, monthlyTokens(req.customer)],
        cost: estimate,
        // A 4xx, as from validation, comes before the handler can settle. It has used no tokens.
        count: (_res, { status }) => status < 400 || status >= 500,
      },
      { name: 'streams', limit: (req) => openStreams(req.customer), skip: (req) => !req.body?.stream },
    ],
  });
}
