import { subscribe } from 'node:diagnostics_channel';
import type { FastifyInstance, RouteOptions } from 'fastify';

// Routes with the same method and URL can differ by their constraints, such as a host or a version. The first of them
// keeps the plain name, and the others get their constraints added to it. Only an `onRoute` hook sees constraints.

const SUFFIXES = Symbol.for('headgate.routeSuffixes');

/** What is added to a route's pattern, and to the name of its own rules. Empty unless an earlier route has the same. */
interface Suffixes {
  readonly pattern: string;
  readonly rules: string;
}

/** A route's `config`, to which Fastify adds its method and URL. */
export interface RouteConfig {
  readonly method?: string | readonly string[];
  readonly url?: string;
  readonly rateLimit?: unknown;
  readonly [SUFFIXES]?: Suffixes;
}

/** The default name of a route's own rules, such as `GET /search`. */
export function routeRulesName(config: RouteConfig): string {
  return plainName(config) + (config[SUFFIXES]?.rules ?? '');
}

/** The pattern of a route, for `per: 'route'` and events. */
export function routePattern(config: RouteConfig): string | undefined {
  const suffix = config[SUFFIXES]?.pattern;
  return suffix ? config.url + suffix : config.url;
}

function plainName({ method, url }: RouteConfig): string {
  // Fastify adds a HEAD route for each GET route, with the same handler, so the two share a name and its counters.
  const methods = [method].flat().map((each) => (each === 'HEAD' ? 'GET' : each));
  return `${[...new Set(methods)]} ${url?.replace(/(.)\/$/, '$1')}`;
}

/** Gives suffixes to the routes that are added to `app` from now on. */
export function tellRoutesApart(app: FastifyInstance): void {
  /** For each plain name, the constraints of the first route that had it. */
  const first = { pattern: new Map<string, string>(), rules: new Map<string, string>() };
  function suffixOf({ method, url, constraints = {} }: RouteOptions, owners: Map<string, string>): string {
    const name = plainName({ method, url });
    const pairs = Object.entries(constraints).map(([constraint, value]) => `${constraint}=${value}`);
    const text = pairs.sort().join(' ') || 'unconstrained';
    if (!owners.has(name)) owners.set(name, text);
    return owners.get(name) === text ? '' : ` (${text})`;
  }
  app.addHook('onRoute', (route) => {
    const config = route.config as RouteConfig | undefined;
    if (config?.[SUFFIXES] !== undefined) return;
    const pattern = suffixOf(route, first.pattern);
    const rules = config?.rateLimit ? suffixOf(route, first.rules) : '';
    if (pattern || rules) route.config = { ...config, [SUFFIXES]: { pattern, rules } } as RouteOptions['config'];
  });
}

/**
 * Does the same for every application that is made from now on. A plugin whose `register` is not awaited loads after
 * the routes that follow it, which is too late to see them.
 */
export function tellRoutesApartInNewApps(): void {
  subscribe('fastify.initialization', (message) => tellRoutesApart((message as { fastify: FastifyInstance }).fastify));
}
