import type { Context, Middleware, Next } from 'koa';
import { type Controls, withControls } from '../http/controls.js';
import { createEngine } from '../http/engine.js';
import { nearestEntry } from '../http/identity/proxy.js';
import { type Reader, readHeader } from '../http/reader.js';
import { HEADER_NAMES } from '../http/response/headers.js';
import type { HttpDecision, RateLimitOptions } from '../http/types.js';
import { hasHungUp, whyNoPeer } from './shared/connection.js';
import { earlierDecision } from './shared/earlier-decision.js';
import { decide, type Responder, toError } from './shared/node.js';

export * from '../http/public.js';

/** What the middleware adds to `ctx.state`. */
export interface RateLimitState {
  /** Headgate's decision, if a rule applied. */
  rateLimit?: HttpDecision;
}

/** Koa middleware, with `peek`, `reset`, `block` and `on`. */
export type RateLimitMiddleware = Middleware<RateLimitState> & Controls<Context>;

/** A layer of @koa/router, which lists those that match in `ctx.matched`. */
interface RouterLayer {
  readonly path: string | RegExp;
  readonly methods: readonly string[];
}

const koaReader: Reader<Context> = {
  method: (ctx) => ctx.method,
  target: (ctx) => ctx.originalUrl,
  header: (ctx, name) => readHeader(ctx.req.headers, name),
  peer: (ctx) => ctx.req.socket?.remoteAddress,
  whyNoPeer: (ctx) => whyNoPeer(ctx.req),
  hasHungUp: (ctx) => hasHungUp(ctx.req),
  mount: (ctx) => ctx.mountPath,
  parsedBody: (ctx) => (ctx.request as { body?: unknown }).body,
  // koa-mount strips its prefix from the path, which is then no whole path.
  routedPath: (ctx) => (ctx.mountPath === undefined ? ctx.path : ctx.mountPath.replace(/\/$/, '') + ctx.path),
  route(ctx, method): string | undefined {
    const layers: readonly RouterLayer[] | undefined = ctx.matched;
    return layers?.find(({ methods }) => methods.includes(method))?.path.toString();
  },
  address(ctx): string {
    // Koa has these two settings since 2.11.
    const { proxy, maxIpsCount = 0, proxyIpHeader = 'X-Forwarded-For' } = ctx.app;
    // With `proxy` alone Koa takes the leftmost entry, which the client chose.
    const forwarded = proxy && !maxIpsCount ? ctx.get(proxyIpHeader) : '';
    return forwarded.includes(',') ? nearestEntry(forwarded) : ctx.ip;
  },
};

const koaResponder: Responder<Context> = {
  names: HEADER_NAMES,
  raw: (ctx) => ctx.res,
  set(ctx, name, value): void {
    ctx.res.setHeader(name, value);
  },
  send(ctx, { status, body }): void {
    ctx.status = status;
    ctx.body = body;
  },
};

/**
 * Makes middleware for Koa. The decision is on `ctx.state.rateLimit`. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * app.use(rateLimit({ limit: '100/15m' }));
 */
export function rateLimit(options: RateLimitOptions<Context, Context>): RateLimitMiddleware {
  const engine = createEngine(options, koaReader);
  async function headgate(ctx: Context, next: Next): Promise<void> {
    try {
      const admitted = decide(engine, koaResponder, ctx, ctx, ctx.state);
      if (admitted === true || (await admitted)) await next();
    } catch (thrown) {
      throw withHeaders(toError(thrown), ctx);
    } finally {
      // Koa writes nothing to a client that has hung up, so the response would never show that the handler has answered.
      if (ctx.respond !== false) for (const { lifecycle } of earlierDecision(ctx)?.stack ?? []) lifecycle?.answered();
      // Shedding also watches requests that have no decision. Ending the response tells it the same.
      if (options.shed && ctx.respond !== false && ctx.req.socket?.destroyed) ctx.res.end();
    }
  }
  return withControls(headgate as Middleware<RateLimitState>, engine);
}

/** When Koa answers an error, it drops every header except those in the error's `headers`. */
function withHeaders(error: Error & { headers?: object }, ctx: Context): Error {
  const decision = earlierDecision(ctx);
  if (decision !== undefined) Reflect.set(error, 'headers', { ...error.headers, ...decision.headers() });
  return error;
}
