import type { ServerResponse } from 'node:http';
import type { Context, Env, MiddlewareHandler, Next } from 'hono';
import type { RouterRoute } from 'hono/types';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { type Controls, withControls } from '../http/controls.js';
import { createEngine } from '../http/engine.js';
import type { NoPeerCause, Reader } from '../http/reader.js';
import type { HttpDecision, RateLimitOptions } from '../http/types.js';
import { type Connected, whyNoPeer } from './shared/connection.js';
import { limitRequest, type WebPlatform } from './shared/web.js';

export * from '../http/public.js';

declare module 'hono' {
  interface ContextVariableMap {
    /** Headgate's decision, if a rule applied. */
    rateLimit: HttpDecision | undefined;
  }
}

/** Hono middleware, with `peek`, `reset`, `block` and `on`. */
export type RateLimitMiddleware<E extends Env = Env> = MiddlewareHandler<E> & Controls<Context<E>>;

/** Where Node, Bun and Deno keep the connection, in `c.env` or `c.env.server`. */
interface Bindings {
  readonly server?: Bindings;
  readonly incoming?: Connected;
  readonly outgoing?: ServerResponse;
  readonly requestIP?: (request: Request) => { address: string } | null;
  readonly remoteAddr?: { readonly hostname?: string; readonly transport?: string };
}

function bindingsOf(c: Context): Bindings | undefined {
  const bindings: Bindings | undefined = c.env?.server ?? c.env;
  return bindings?.incoming || bindings?.requestIP || bindings?.remoteAddr ? bindings : undefined;
}

function peerOf(c: Context): string | undefined {
  const bindings = bindingsOf(c);
  return (
    bindings?.incoming?.socket?.remoteAddress ??
    bindings?.requestIP?.(c.req.raw)?.address ??
    bindings?.remoteAddr?.hostname
  );
}

function whyNoHonoPeer(c: Context): NoPeerCause | undefined {
  const bindings = bindingsOf(c);
  if (bindings === undefined) return 'unsupported';
  if (bindings.incoming) return whyNoPeer(bindings.incoming);
  if (bindings.remoteAddr?.transport === 'unix') return 'local';
  return c.req.raw.signal.aborted ? 'closed' : undefined;
}

// Hono 4 lists the matched routes on the request. Hono 5 does so only through 'hono/route', which cannot be imported
// at the top of this file, because it does not exist before 4.8.
let routeHelper: { matchedRoutes(c: Context): RouterRoute[] } | undefined;

function matchedRoutes(c: Context): RouterRoute[] {
  return (c.req as { matchedRoutes?: RouterRoute[] }).matchedRoutes ?? routeHelper?.matchedRoutes(c) ?? [];
}

const honoReader: Reader<Context> = {
  method: (c) => c.req.method.toUpperCase(),
  target: (c) => c.req.url,
  header: (c, name) => c.req.header(name),
  peer: peerOf,
  hasHungUp: (c) => c.req.raw.signal.aborted,
  routedPath: (c) => c.req.path,
  whyNoPeer: whyNoHonoPeer,
  mount: (c) => matchedRoutes(c)[c.req.routeIndex]?.path.match(/^([^*?{]*)\/\*$/)?.[1],
  route(c): string | undefined {
    const routes = matchedRoutes(c);
    // Middleware is listed among the routes, for every method and mostly with a wildcard.
    const route = routes.find(({ method, path }) => method !== 'ALL' && !path.includes('*')) ?? routes.at(-1);
    return route?.method === 'ALL' && route.path.includes('*') ? undefined : route?.path;
  },
};

/** The header by which a handler on Node says that it writes to `c.env.outgoing` itself. */
const ALREADY_SENT = 'x-hono-already-sent';

/** Such a handler returns a 200 that is never sent. Judged by that, every failed login would be refunded. */
function sentInstead(c: Context, response: Response): Promise<Response> | undefined {
  const outgoing = bindingsOf(c)?.outgoing;
  if (outgoing === undefined || !(outgoing.headersSent || response.headers.has(ALREADY_SENT))) return undefined;
  return new Promise((resolve) => {
    // A Response cannot have a status outside this range.
    const done = (): void => resolve(new Response(null, { status: Math.min(Math.max(outgoing.statusCode, 200), 599) }));
    if (outgoing.writableEnded || c.req.raw.signal.aborted) done();
    else outgoing.once('close', done);
  });
}

const honoPlatform: WebPlatform<Context> = {
  raw: (c) => c.req.raw,
  expose: (c, decision) => c.set('rateLimit', decision),
  refuse: (c, { status, headers, body }) => c.body(body, status as ContentfulStatusCode, { ...headers }),
  sentInstead,
};

/**
 * Makes middleware for Hono. The decision is `c.get('rateLimit')`. Wrong options throw here, as a `HeadgateError`.
 * Outside Node, Bun and Deno, pass `address` or `trustProxy`.
 *
 * @example
 * app.use('/api/*', rateLimit({ limit: '100/15m' }));
 */
export function rateLimit<E extends Env = Env>(
  options: RateLimitOptions<Context<E>, Response>,
): RateLimitMiddleware<E> {
  const engine = createEngine<Context<E>, Response>(options, honoReader);
  async function headgate(c: Context, next: Next): Promise<void> {
    if (!('matchedRoutes' in c.req)) routeHelper ??= await import('hono/route').catch(() => undefined);
    const response = await limitRequest(engine, honoPlatform, c, async () => {
      await next();
      return c.finalized ? c.res : undefined;
    });
    if (response === undefined || (c.finalized && response === c.res)) return;
    // A copy already has the handler's headers. Hono would copy it again to merge them, and lose its length.
    if (c.finalized) c.res = undefined;
    c.res = response;
  }
  return withControls(headgate as MiddlewareHandler<E>, engine);
}
