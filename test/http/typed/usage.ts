// Only type-checked, by ../types.test.ts. Each expected error shows that a callback's request is not `any`.
import express, { type Request } from 'express';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import * as forExpress from '../../../src/adapters/express/index.js';
import * as forFastify from '../../../src/adapters/fastify/index.js';
import * as forFetch from '../../../src/adapters/fetch.js';
import * as forHono from '../../../src/adapters/hono.js';
import * as forKoa from '../../../src/adapters/koa.js';
import * as forNest from '../../../src/adapters/nest/index.js';
import * as forNode from '../../../src/adapters/node.js';

const limit = '1/1m';

declare const neutral: forExpress.RateLimitOptions;
export const everywhere: forExpress.Controls[] = [
  forExpress.rateLimit(neutral),
  forFastify.rateLimit(neutral),
  forFetch.rateLimit(neutral),
  forHono.rateLimit(neutral),
  forKoa.rateLimit(neutral),
  forNest.rateLimit(neutral),
  forNode.rateLimit(neutral),
];
forNest.RateLimitModule.forRoot(neutral);

const byHost = forExpress.rateLimit({
  rules: [{ limit, key: (req) => req.hostname, count: (res) => res.locals.failed }],
});
express()
  .use(byHost)
  .get('/:id', byHost, async (req) => [req.params.id.length, await byHost.peek('default', { request: req })]);
// @ts-expect-error
forExpress.rateLimit({ limit, key: (req) => req.missing });
// @ts-expect-error
forExpress.rateLimit({ limit, windowMs: 1000 });

const fastify = Fastify();
fastify.register(forFastify.rateLimit, { limit, key: (request) => request.id });
fastify.register(forFastify.rateLimit({ limit, count: (reply) => reply.elapsedTime > 1 }));
fastify.get(
  '/',
  { config: { rateLimit: { limit, key: (request) => request.id } } },
  (request) => request.rateLimit?.tier,
);
fastify.get('/hook', { preHandler: [forFastify.rateLimit({ limit }).hook] }, () => 'ok');
// @ts-expect-error
fastify.get('/', { config: { rateLimit: { limit, key: (request) => request.missing } } }, () => 'ok');

type Env = { Variables: { user: string } };
new Hono<Env>().use(forHono.rateLimit<Env>({ limit, key: (c) => c.get('user') }));
// @ts-expect-error
forHono.rateLimit({ limit, key: (c) => c.missing });

new Koa<{ user: string }>().use(forKoa.rateLimit({ limit, key: (ctx) => ctx.host }));
// @ts-expect-error
forKoa.rateLimit({ limit, key: (ctx) => ctx.host.missing });

forNest.RateLimitModule.forRootAsync<Request>({ useFactory: () => ({ limit, key: (req) => req.hostname }) });
// @ts-expect-error
forNest.RateLimit({ limit, key: (request) => request.missing });

// @ts-expect-error
forNode.rateLimit({ limit, key: (request) => request.missing });

const limited = forFetch.rateLimit({ limit, address: (_request, info: { host: string }) => info.host });
export const handler: (request: globalThis.Request, info: { host: string }) => Promise<Response> = limited(
  () => new Response(),
);
// @ts-expect-error
forFetch.rateLimit({ limit, key: (request) => request.missing });
