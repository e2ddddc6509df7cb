import { isIP } from 'node:net';
import express, { type Express, type RequestHandler } from 'express';
import { concurrency, type Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';
import { collectMetrics } from 'headgate/prometheus';
import { Registry } from 'prom-client';
import { bucketPlans } from '../recipes/bucket-plans.js';
import { byMethod } from '../recipes/by-method.js';
import { captchaCheck } from '../recipes/captcha.js';
import { endpointBuckets } from '../recipes/endpoint-buckets.js';
import { hourlyPlans } from '../recipes/hourly-plans.js';
import { emailOf, loginGuard } from '../recipes/login.js';
import { passwordReset } from '../recipes/password-reset.js';
import { unlock } from '../recipes/unlock.js';
import { checkPassword, findByKey, requireUser, signIn, solvedCaptcha } from '../support/demo-accounts.js';
import { tour } from './tour.js';

/** An API with a different recipe on each route, so that each can be tried by itself. */
export function createApp(store: Store): Express {
  const limits = {
    users: rateLimit({ name: 'users', store, limit: '100/15m', shed: true }),
    feed: bucketPlans(store),
    forecast: hourlyPlans(store, findByKey),
    endpoints: endpointBuckets(store),
    uploads: rateLimit({ name: 'uploads', store, limit: concurrency({ limit: 20 }), headers: false }),
    notes: byMethod(store),
    reset: passwordReset(store),
    login: loginGuard(store),
  };
  const registry = new Registry();
  collectMetrics(Object.values(limits), { registry });

  const app = express();
  const json = express.json();
  app.get('/', tour);
  app.get('/metrics', async (_req, res) => res.type(registry.contentType).send(await registry.metrics()));
  app.get('/api/users', limits.users, send({ users: [{ id: 1, email: 'demo@example.com' }] }));
  app.get('/api/feed', signIn, limits.feed, send({ posts: [] }));
  app.get('/api/forecast', limits.forecast, send({ tomorrow: 'rain' }));
  app.get('/api/search', limits.endpoints, send({ results: [] }));
  app.post('/api/upload', limits.endpoints, limits.uploads, send({ uploaded: true }));
  app.all('/api/notes', signIn, limits.notes, send({ notes: [] }));
  app.all('/api/notes/:id', signIn, limits.notes, send({ text: 'A note.' }));
  app.post('/api/password-reset', json, limits.reset, send({ message: 'If that account exists, it has mail.' }));
  app.post('/api/login', json, limits.login, captchaCheck(limits.login, solvedCaptcha), logIn);
  app.post('/support/unlock', signIn, requireUser, json, unlockUser(limits.login));
  return app;
}

function send(body: object): RequestHandler {
  return (_req, res) => res.json(body);
}

const logIn: RequestHandler = (req, res) => {
  if (checkPassword(emailOf(req), req.body?.password)) res.json({ message: 'Welcome.' });
  else res.status(401).json({ error: 'Wrong e-mail or password.' });
};

function unlockUser(guard: RateLimitMiddleware): RequestHandler {
  return async (req, res) => {
    if (req.user?.plan !== 'support') return res.status(403).json({ error: 'Only support can unlock a user.' });
    const [email, address] = [emailOf(req), String(req.body?.address)];
    if (!email || !isIP(address)) return res.status(400).json({ error: 'Send an email and an IP address.' });
    await unlock(guard, email, address);
    return res.json({ unlocked: email });
  };
}
