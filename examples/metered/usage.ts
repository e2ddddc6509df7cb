import type { RequestHandler } from 'express';
import type { RateLimitMiddleware } from 'headgate/express';

interface Usage {
  name: string;
  used: number;
  limit: number;
  clears_in_seconds: number;
}

/** Shows how the caller's plan stands, as JSON or as a page. Looking costs nothing. */
export function showUsage(meter: RateLimitMiddleware): RequestHandler {
  return async (req, res) => {
    const id = req.user?.id;
    const decisions = await Promise.all(['requests', 'tokens'].map((rule) => meter.peek(rule, { id })));
    res.set('Cache-Control', 'no-store');
    // One process's own count would pass for the month's.
    if (decisions.some(({ degraded }) => degraded)) return res.status(503).json({ error: 'Usage is unavailable.' });

    const usage = decisions
      .flatMap(({ limits }) => limits)
      .map(({ name, limit, remaining, resetAfterMs }) => ({
        name,
        used: limit - remaining,
        limit,
        clears_in_seconds: Math.ceil(resetAfterMs / 1000),
      }));
    return res.format({ json: () => res.json({ usage }), html: () => res.send(page(usage)) });
  };
}

// Nothing on the page comes from the client, so nothing needs escaping.
function page(usage: Usage[]): string {
  return `<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<title>Usage</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui }
  body { max-width: 30rem; margin: 3rem auto; padding: 0 1rem }
  label { display: block; margin-block: 1.5rem }
  meter { width: 100% }
</style>
<h1>Usage</h1>
${usage.map(gauge).join('\n')}`;
}

function gauge({ name, used, limit }: Usage): string {
  const text = `${used.toLocaleString('en')} of ${limit.toLocaleString('en')} ${name.replaceAll('-', ' ')}`;
  return `<label>${text} <meter value="${used}" max="${limit}"></meter></label>`;
}
