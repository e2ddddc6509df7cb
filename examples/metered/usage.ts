import type { RequestHandler } from 'express';
import type { LimitStatus } from 'headgate';
import type { RateLimitMiddleware } from 'headgate/express';
import { type Usage, usagePage } from './usage-page.js';

/** Shows how the caller's plan stands, as JSON or as a page. Looking costs nothing. */
export function showUsage(meter: RateLimitMiddleware): RequestHandler {
  return async (request, res) => {
    const rules = ['requests', 'tokens', 'streams'];
    const decisions = await Promise.all(rules.map((rule) => meter.peek(rule, { request })));
    res.set('Cache-Control', 'no-store');
    // While the store is down, the figures leave out what other processes have counted.
    if (decisions.some(({ degraded }) => degraded)) return res.status(503).json({ error: 'Usage is unavailable.' });

    const usage = decisions.flatMap(({ limits }) => limits).map(toUsage);
    return res.format({ json: () => res.json({ usage }), html: () => res.send(usagePage(usage)) });
  };
}

function toUsage({ name, used, limit, soft, resetAfterMs }: LimitStatus): Usage {
  const overage = soft ? Math.max(0, used - limit) : 0;
  return { name, used, limit, overage, clears_in_seconds: Math.ceil(resetAfterMs / 1000) };
}
