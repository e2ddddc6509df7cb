import type { Context, Env, MiddlewareHandler, Next } from 'hono';
import { matchedRoutes } from 'hono/route';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { type Controls, withControls } from '../http/controls.js';
import { createEngine } from '../http/engine.js';
import { noAddress } from '../http/identity/proxy.js';
import type { Reader } from '../http/reader.js';
import type { HttpDecision, RateLimitOptions } from '../http/types.js';
import { statusFor, withHeaders } from './shared/web.js';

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
interface Platform {
  readonly server?: Platform;
  readonly incoming?: { readonly socket?: { readonly remoteAddress?: string } };
  readonly requestIP?: (request: Request) => { address: string } | null;
  readonly remoteAddr?: { readonly hostname?: string };
}

function platformOf(c: Context): Platform | undefined {
  const platform: Platform | undefined = c.env?.server ?? c.env;
  return platform?.incoming || platform?.requestIP || platform?.remoteAddr ? platform : undefined;
}

function peerOf(c: Context): string | undefined {
  const platform = platformOf(c);
  return (
    platform?.incoming?.socket?.remoteAddress ??
    platform?.requestIP?.(c.req.raw)?.address ??
    platform?.remoteAddr?.hostname
  );
}

const honoReader: Reader<Context> = {
  method: (c) => c.req.method.toUpperCase(),
  target: (c) => c.req.url,
  header: (c, name) => c.req.header(name),
  peer: peerOf,
  routedPath: (c) => c.req.path,
  address(c): string | undefined {
    const peer = peerOf(c);
    if (peer === undefined && platformOf(c) === undefined) throw noAddress();
    return peer;
  },
  route(c): string | undefined {
    const routes = matchedRoutes(c);
    // Middleware is listed among the routes, for every method and mostly with a wildcard.
    const route = routes.find(({ method, path }) => method !== 'ALL' && !path.includes('*')) ?? routes.at(-1);
    return route?.method === 'ALL' && route.path.includes('*') ? undefined : route?.path;
  },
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
  async function headgate(c: Context, next: Next): Promise<Response | undefined> {
    const checked = engine.check(c, c.get('rateLimit'));
    const check = checked instanceof Promise ? await checked : checked;
    if (check === undefined) return void (await next());
    c.set('rateLimit', check.binding);
    if (!check.allowed) {
      const { status, headers, body } = await check.refusal();
      return withHeaders(check, c.body(body, status as ContentfulStatusCode, { ...headers }));
    }

    let threw = true;
    try {
      await next();
      threw = false;
      // Written afterwards, since a handler's own Response drops those set before.
      const response = c.finalized ? withHeaders(check, c.res) : undefined;
      if (response !== undefined && response !== c.res) c.res = response;
      return undefined;
    } finally {
      // Awaited, since an edge runtime may stop the moment it has the response.
      if (check.awaitsResponse) await check.finish(statusFor(c.req.raw, threw ? 500 : c.res.status), c.res);
    }
  }
  return withControls(headgate as MiddlewareHandler<E>, engine);
}
