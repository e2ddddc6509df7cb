// An Express server for the end-to-end suite: `<limiter> <Redis port>`. It tells its parent its port, and on
// request how long its checks took.
import type { AddressInfo } from 'node:net';
import express, { type RequestHandler } from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { rateLimit } from 'headgate/express';
import { redisStore } from 'headgate/redis';
import { type RedisReply, RedisStore } from 'rate-limit-redis';
import { createClient } from 'redis';
import { percentile } from './harness.js';
import { ROOMY, WINDOW_MS } from './traffic.js';

const [which, redisPort] = process.argv.slice(2);
// node-redis pipelines by itself, which makes it the peer's best client.
const client = await createClient({ url: `redis://127.0.0.1:${redisPort}` }).connect();

const LIMITERS: Record<string, () => RequestHandler> = {
  'no limiter': () => (_request, _response, next) => next(),
  Headgate: () =>
    rateLimit({
      name: 'api',
      store: redisStore({ client, timeout: '10s' }),
      onStoreError: 'deny',
      limit: `${ROOMY}/1m`,
    }),
  'express-rate-limit': () =>
    expressRateLimit({
      windowMs: WINDOW_MS,
      limit: ROOMY,
      standardHeaders: 'draft-8',
      validate: false,
      store: new RedisStore({ sendCommand: (...command) => client.sendCommand<RedisReply>(command) }),
    }),
};

const limiter = LIMITERS[which]();
let checksMs: number[] = [];
const app = express().set('trust proxy', 1);
app.use((request, response, next) => {
  const startedAt = performance.now();
  limiter(request, response, (error) => {
    checksMs.push(performance.now() - startedAt);
    next(error);
  });
});
app.get('/', (_request, response) => void response.json({ ok: true }));

const server = app.listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));
process.on('message', () => {
  process.send?.(percentile(checksMs, 0.99));
  checksMs = [];
});
process.on('disconnect', () => process.exit());
