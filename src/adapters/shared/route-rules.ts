import type { MiddlewareOptions, RateLimitOptions, RuleList, RuleOptions } from '../../http/types.js';

// For Fastify and Nest, where a route can have rules of its own.

/** Options where routes can bring their own rules, so that there need be none for all routes. */
export type RoutedOptions<Req, Res> =
  RateLimitOptions<Req, Res> | (MiddlewareOptions<Req> & Omit<RuleList<Req, Res>, 'rules'>);

/** A route's own rules. */
export type RouteRules<Req, Res> = RuleOptions<Req, Res> | readonly RuleOptions<Req, Res>[];

/** The options for an engine, without any option of the adapter's `own`. */
export function toEngineOptions<Req, Res>(options: RoutedOptions<Req, Res>, own?: string): RateLimitOptions<Req, Res> {
  // The engine reports these, and copying would hide them.
  if (typeof options !== 'object' || options === null || options instanceof Promise) return options as never;
  const rest = Object.fromEntries(Object.entries(options).filter(([option]) => option !== own));
  return ('limit' in rest ? rest : { rules: [], ...rest }) as RateLimitOptions<Req, Res>;
}
