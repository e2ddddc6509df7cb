import type { FastifyInstance, FastifyPluginCallback, FastifyReply, FastifyRequest } from 'fastify';
import fastifyPlugin from 'fastify-plugin';
import { oneOf } from '../../common/options.js';
import { type Controls, withControls } from '../../http/controls.js';
import { createEngine, type Engine } from '../../http/engine.js';
import type { HttpDecision } from '../../http/types.js';
import { admit } from '../shared/node.js';
import { type RoutedOptions, type RouteRules, toEngineOptions } from '../shared/route-rules.js';
import { decideIfAnsweredEarly } from './early-answer.js';
import { fastifyReader, fastifyResponder } from './reader.js';
import { type RouteConfig, routeRulesName, tellRoutesApart, tellRoutesApartInNewApps } from './route-names.js';

export * from '../../http/public.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Headgate's decision, if a rule applied. */
    rateLimit?: HttpDecision;
  }
  interface FastifyContextConfig {
    /** Rules for this route, in one decision with the plugin's; or `false` for none at all. */
    rateLimit?: RouteRules<FastifyRequest, FastifyReply> | false;
  }
}

const PHASES = ['onRequest', 'preHandler'] as const;
type Phase = (typeof PHASES)[number];

/** Options of `rateLimit`. With neither `limit` nor `rules`, only routes with `config.rateLimit` are limited. */
export type FastifyOptions = RoutedOptions<FastifyRequest, FastifyReply> & {
  /** When to decide. By default `'onRequest'`; or `'preHandler'` if a callback may need the body or the user. */
  hook?: Phase;
};

/** A hook for `onRequest` or `preHandler`. */
export type RateLimitHook = (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void) => void;

/** A Fastify plugin, with `peek`, `reset`, `block` and `on`. */
export type RateLimitPlugin = FastifyPluginCallback &
  Controls<FastifyRequest> & {
    /** The same limiter as a hook, for chosen routes: `{ preHandler: [authenticate, limiter.hook] }`. */
    readonly hook: RateLimitHook;
  };

type FastifyEngine = Engine<FastifyRequest, FastifyReply>;

interface Route {
  readonly engine: FastifyEngine;
  readonly phase: Phase;
}

/** A request, with what is kept on it from `onRequest` until it is decided in `preHandler`. */
type Marked = FastifyRequest & Record<symbol, { readonly engine: FastifyEngine; arrive(): void } | null>;

/**
 * Makes a plugin for Fastify 4.23 or later, which limits every route in the scope it is registered in.
 * Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * await app.register(rateLimit({ limit: '100/15m' }));
 * app.post('/login', { config: { rateLimit: { limit: '5/15m' } } }, login);
 */
export function rateLimit(options: FastifyOptions): RateLimitPlugin;
/** The same as a plugin itself, where its controls are not needed: `app.register(rateLimit, options)`. */
export function rateLimit(app: FastifyInstance, options: FastifyOptions): Promise<void>;
export function rateLimit(
  first: FastifyOptions | FastifyInstance,
  options?: FastifyOptions,
): RateLimitPlugin | Promise<void> {
  if (options === undefined) return createPlugin(first as FastifyOptions);
  return new Promise((resolve) => createPlugin(options)(first as FastifyInstance, {}, () => resolve()));
}

const PLUGIN = { name: 'headgate', fastify: '>=4.23' };
fastifyPlugin(rateLimit as never, PLUGIN);
tellRoutesApartInNewApps();

function createPlugin(options: FastifyOptions): RateLimitPlugin {
  const engine = createEngine(toEngineOptions(options, 'hook'), fastifyReader);
  const chosen = options.hook === undefined ? undefined : oneOf('hook', options.hook, PHASES);
  const plugin: FastifyPluginCallback = (app, _options, done) => {
    install(app, engine.mountedAt(app.prefix), chosen);
    done();
  };
  const hook: RateLimitHook = (request, reply, done) => admit(engine, fastifyResponder, request, reply, done);
  return Object.assign(withControls(fastifyPlugin(plugin, PLUGIN), engine), { hook });
}

/** Marks a scope whose routes' own rules some plugin already decides, so that a second does not charge them again. */
const OWNED = Symbol.for('headgate.routes');

function install(app: FastifyInstance, engine: FastifyEngine, chosen: Phase | undefined): void {
  const ownsRoutes = !app.hasDecorator(OWNED);
  if (ownsRoutes) tellRoutesApart(app.decorate(OWNED, true));
  if (!app.hasRequestDecorator('rateLimit')) app.decorateRequest('rateLimit', undefined);

  // Each plugin has its own, since a request may wait for several.
  const WAITING = Symbol('headgate.waiting');
  app.decorateRequest(WAITING, null);

  const routes = new WeakMap<RouteConfig, Route>();
  function prepare(config: RouteConfig): Route {
    const own = engineFor(engine, config, ownsRoutes);
    const route = { engine: own, phase: chosen ?? (own.hasCallbacks ? 'preHandler' : 'onRequest') };
    routes.set(config, route);
    return route;
  }
  // This reports a route's mistakes at start-up. It misses routes added before the plugin loads; the hooks do not.
  app.addHook('onRoute', ({ method, url, config }) => void prepare({ ...config, method, url }));
  app.addHook('onRequest', (request, reply, done) => {
    const { config } = request.routeOptions;
    const { engine: own, phase } = routes.get(config) ?? prepare(config);
    if (phase === 'onRequest') return admit(own, fastifyResponder, request, reply, done);
    // Node keeps an address once it has been read, so a hang-up before `preHandler` does not lose it.
    fastifyReader.peer(request);
    (request as Marked)[WAITING] = { engine: own, arrive: decideIfAnsweredEarly(own, request, reply) };
    done();
  });
  app.addHook('preHandler', (request, reply, done) => {
    const waiting = (request as Marked)[WAITING];
    if (!waiting) return done();
    waiting.arrive();
    admit(waiting.engine, fastifyResponder, request, reply, done);
  });
}

function engineFor(engine: FastifyEngine, config: RouteConfig, owns: boolean): FastifyEngine {
  if (config.rateLimit === false) return engine.withoutRules();
  return config.rateLimit === undefined || !owns ? engine : engine.with(config.rateLimit, routeRulesName(config));
}
