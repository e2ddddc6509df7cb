import express, { type Express } from 'express';
import type { Store } from 'headgate';
import { rateLimit } from 'headgate/express';
import { requireUser, signIn } from '../support/demo-accounts.js';
import { complete, estimateTokens } from './completions.js';
import { planMeter } from './meter.js';
import { backwards, type Model } from './model.js';
import { showUsage } from './usage.js';

/** An API that sells a model's tokens. */
export function createApp(store: Store, model: Model = backwards): Express {
  const strangers = rateLimit({ name: 'strangers', store, limit: '20/1m', skip: (req) => req.user });
  const meter = planMeter(store, estimateTokens);
  const app = express();

  app.use(signIn, strangers, requireUser);
  app.post('/v1/completions', express.json(), meter, complete(model));
  app.get('/usage', showUsage(meter));
  return app;
}
