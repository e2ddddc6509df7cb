import express, { type Express } from 'express';
import type { Store } from 'headgate';
import { rateLimit } from 'headgate/express';
import { requireUser, signIn } from '../support/demo-accounts.js';
import { complete, estimateTokens } from './completions.js';
import { type FindCustomer, findDemoCustomer, loadCustomer } from './customers.js';
import { planMeter } from './meter.js';
import { backwards, type Model } from './model.js';
import { showUsage } from './usage.js';
import { type SendWarning, warnAt80Percent } from './warning.js';

/** What a real application would bring. Each has a stand-in by default. */
export interface Services {
  model?: Model;
  findCustomer?: FindCustomer;
  sendWarning?: SendWarning;
}

const printWarning: SendWarning = async ({ id }, { used, limit }) => {
  console.log(`To ${id}: you have used ${used} of your ${limit} tokens for this month.`);
};

/** An API that sells a model's tokens. */
export function createApp(store: Store, services: Services = {}): Express {
  const { model = backwards, findCustomer = findDemoCustomer, sendWarning = printWarning } = services;
  const strangers = rateLimit({ name: 'strangers', store, limit: '20/1m', skip: (req) => req.user });
  const meter = planMeter(store, estimateTokens);
  warnAt80Percent(meter, findCustomer, sendWarning);
  const app = express();

  app.use(signIn, strangers, requireUser, loadCustomer(findCustomer));
  app.post('/v1/completions', express.json(), meter, complete(model));
  app.get('/usage', showUsage(meter));
  return app;
}
