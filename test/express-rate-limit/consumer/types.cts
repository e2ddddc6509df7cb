// Compiled, never run: each way that a CommonJS program names the drop-in and its types.
import express from 'express';
import { rateLimit as original } from 'express-rate-limit';
import byDefault, {
  ipKeyGenerator,
  MemoryStore,
  type Options,
  type RateLimitRequestHandler,
  RedisStore,
  rateLimit,
  type Store,
} from 'headgate/express-rate-limit';
import { Redis } from 'ioredis';

import required = require('headgate/express-rate-limit');

const client = new Redis();
const redis: RedisStore = new RedisStore({ sendCommand: (command, ...args) => client.call(command, ...args) });
const stores: Store[] = [new MemoryStore(), redis];
const options: Partial<Options> = { limit: 5, store: stores[0], keyGenerator: (req) => ipKeyGenerator(req.ip ?? '') };
const limiters: RateLimitRequestHandler[] = [rateLimit(options), byDefault(options), required(options)];
express().use(limiters, original({ store: redis }), original({ store: new MemoryStore() }));

// @ts-expect-error: the options are typed.
required({ windowMs: true });
