import { checkFunction } from '../common/options.js';
import { type Controls, withControls } from '../http/controls.js';
import { createEngine } from '../http/engine.js';
import type { Reader } from '../http/reader.js';
import type { HttpDecision, Nothing, RateLimitOptions } from '../http/types.js';
import { type HandlerResult, limitRequest, type WebPlatform } from './shared/web.js';

export * from '../http/public.js';

/** A request, with its decision as `rateLimit` if a rule applied. */
export type LimitedRequest<Req extends Request = Request> = Req & { rateLimit?: HttpDecision };

type Without<Options, Name extends string> = Options extends unknown ? Omit<Options, Name> : never;

/** Options of `rateLimit`. `Platform` is a handler's second argument, such as Bun's server or Deno's info. */
export type FetchOptions<Req extends Request = Request, Platform = unknown> = Without<
  RateLimitOptions<Req, Response>,
  'address'
> & {
  /** Gives the address of the connection. This or `trustProxy` is required, since a `Request` has none. */
  address?: (request: Req, platform: Platform) => string | Nothing | PromiseLike<string | Nothing>;
};

/** Wraps Fetch handlers, which share its counters. */
export type RateLimitWrapper<Req extends Request = Request, Platform = unknown> = Controls<Req> &
  (<Rest extends [platform?: Platform, ...unknown[]] = [Platform?], Result extends Response | undefined = Response>(
    handler: (request: LimitedRequest<Req>, ...rest: Rest) => Result | PromiseLike<Result>,
  ) => (request: Req, ...rest: Rest) => Promise<Result | Response>);

const fetchReader: Reader<Request> = {
  method: (request) => request.method.toUpperCase(),
  target: (request) => request.url,
  header: (request, name) => request.headers.get(name) ?? undefined,
  hasHungUp: (request) => request.signal.aborted,
  whyNoPeer: (request) => (request.signal.aborted ? 'closed' : undefined),
};

const fetchPlatform: WebPlatform<LimitedRequest> = {
  raw: (request) => request,
  expose(request, decision): void {
    request.rateLimit = decision;
  },
  refuse: (_request, { status, headers, body }) => new Response(body, { status, headers }),
};

/**
 * Makes a wrapper for handlers from `Request` to `Response`: Next.js, Bun, Deno, edge runtimes.
 * Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * const limited = rateLimit({ limit: '100/15m', trustProxy: 1 });
 * export const GET = limited(() => Response.json({ ok: true }));
 */
export function rateLimit<Req extends Request = Request, Platform = unknown>(
  options: FetchOptions<Req, Platform>,
): RateLimitWrapper<Req, Platform> {
  const platforms = new WeakMap<Req, unknown>();
  const address = options?.address;
  const hasSource = typeof address === 'function';
  const own = hasSource
    ? { ...options, address: (request: Req) => address(request, platforms.get(request) as Platform) }
    : options;
  const engine = createEngine<Req, Response>(own as RateLimitOptions<Req, Response>, fetchReader);

  function limited(handler: (request: Req, ...rest: unknown[]) => HandlerResult): typeof handler {
    checkFunction('handler', handler);
    return (request, ...rest) => {
      if (hasSource) platforms.set(request, rest[0]);
      return limitRequest(engine, fetchPlatform, request, () => handler(request, ...rest));
    };
  }
  return withControls(limited, engine) as RateLimitWrapper<Req, Platform>;
}
