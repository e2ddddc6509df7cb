import type { Request, Response } from 'express';

/** Lists the routes, each with a line to try. */
export function tour(req: Request, res: Response): void {
  const origin = `http://${req.socket.localAddress}:${req.socket.localPort}`;
  const post = (path: string, body: object): string => `--json '${JSON.stringify(body)}' ${origin}${path}`;
  const email = 'demo@example.com';
  res.type('text').send(`# Headgate's example API. Repeat a line until it answers 429.

# 100 per 15 minutes, by address
curl -i ${origin}/api/users

# Token buckets by plan: no user, demo-free, demo-pro or demo-enterprise
curl -i -u demo-free: ${origin}/api/feed

# Hourly plans by API key: demo-free, demo-starter, demo-pro or demo-enterprise
curl -i -H 'X-API-Key: demo-free' ${origin}/api/forecast

# Endpoint limits under a general one
curl -i ${origin}/api/search
curl -i -X POST ${origin}/api/upload

# A counter for each route and method
curl -i -X DELETE ${origin}/api/notes/1

# 3 an hour, by address and by e-mail; 503 while the store is down
curl -i ${post('/api/password-reset', { email })}

# Three failures bring a CAPTCHA and five a lockout, which support can lift
curl -i ${post('/api/login', { email, password: 'wrong' })}
curl -i -u demo-support: ${post('/support/unlock', { email, address: '127.0.0.1' })}
curl -i ${post('/api/login', { email, password: 'demo-password', captcha: 'demo-captcha' })}

# Prometheus metrics
curl -i ${origin}/metrics
`);
}
