import { collectDefaultMetrics, Registry } from 'prom-client';
import { pageHandler } from '../../dashboard/handler.js';
import { LivePage } from '../../dashboard/live-page.js';
import type { Engine } from '../../http/engine.js';
import type { PlainRequest } from '../../http/plain-request.js';
import { collectMetrics } from '../../metrics/prometheus/index.js';
import { type AccessCheck, requireHost, requireToken } from '../../server/access.js';
import { sendJson } from '../../server/exchange.js';
import { storeProbe } from '../../server/store-probe.js';
import type { Store } from '../../stores/store.js';
import { answerCheck } from './check.js';
import { loadEngine } from './engine.js';
import { answerGateway, ENVOY, ENVOY_PREFIX, FORWARD_AUTH, type Gateway, NGINX } from './gateway.js';
import { listen, type RouteHandler, type RunningServer } from './server.js';

/** Where a port listens, and its token. Without a token it answers only requests addressed to loopback. */
export interface Port {
  host: string;
  port: number;
  token?: string;
}

/** What {@link startService} needs, already checked. */
export interface ServiceOptions {
  policyFile: string;
  store: Store;
  decisions: Port;
  /** The port for the live page and the metrics. Without it, nothing is measured. */
  admin?: Port;
  /** Called with each engine, at the start and on each reload, before it decides a request. */
  onEngine?: (engine: Engine<PlainRequest>) => void;
}

/** A running decision service. */
export interface Service {
  readonly url: string;
  readonly adminUrl: string | undefined;
  /** Reads the policy again. Rejects, with the old one still in force, if the new one cannot be used. */
  reload(): Promise<void>;
  /** Stops listening, and resolves when the requests under way have been answered. */
  drain(): Promise<void>;
}

/** Loads the policy and opens the ports. If it rejects, it leaves none open. */
export async function startService({
  policyFile,
  store,
  decisions,
  admin,
  onEngine,
}: ServiceOptions): Promise<Service> {
  const monitor = admin && createMonitor(store, admin);
  let engine: Engine<PlainRequest>;
  async function reload(): Promise<void> {
    const next = await loadEngine(policyFile, store);
    monitor?.watch(next);
    onEngine?.(next);
    engine = next;
  }
  await reload();

  const servers: RunningServer[] = [];
  async function drain(): Promise<void> {
    // One port after the other, so that the admin port can be watched while decisions drain.
    for (const server of servers) await server.drain();
  }
  try {
    const routes = decisionRoutes(() => engine, store, decisions);
    servers.push(await listen(decisions.host, decisions.port, routes));
    if (admin && monitor) servers.push(await listen(admin.host, admin.port, monitor.routes));
  } catch (error) {
    await drain();
    throw error;
  }
  return { url: servers[0].url, adminUrl: servers.at(1)?.url, reload, drain };
}

function decisionRoutes(engine: () => Engine<PlainRequest>, store: Store, port: Port): Map<string, RouteHandler> {
  const { page, data } = accessChecksOf(port);
  const forGateway = (gateway: Gateway): RouteHandler =>
    restricted(data, (request, response) => answerGateway(engine(), request, response, gateway));
  return new Map([
    ['/v1/check', restricted(data, (request, response) => answerCheck(engine(), request, response))],
    ['/v1/forward-auth', forGateway(FORWARD_AUTH)],
    ['/v1/nginx', forGateway(NGINX)],
    [`${ENVOY_PREFIX}/*`, forGateway(ENVOY)],
    ['/healthz', restricted(page, health(store))],
  ]);
}

/** The admin port's routes, and the function that points them at an engine. */
function createMonitor(
  store: Store,
  port: Port,
): { routes: Map<string, RouteHandler>; watch(engine: Engine<PlainRequest>): void } {
  const access = accessChecksOf(port);
  const page = new LivePage();
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const metrics: RouteHandler = async (_request, response) => {
    const text = await registry.metrics();
    response.writeHead(200, { 'Content-Type': registry.contentType }).end(text);
  };
  return {
    routes: new Map([
      ['/', pageHandler(page, access)],
      ['/metrics', restricted(access.data, metrics)],
      ['/healthz', restricted(access.page, health(store))],
    ]),
    // An old engine stays watched, so that its last requests are counted. Its listeners are collected along with it.
    watch(engine): void {
      page.show([engine]);
      collectMetrics(engine, { registry });
    },
  };
}

/** 200 even while Redis is down: the service still decides, and a restart would lose its fallback's counts. */
function health(store: Store): RouteHandler {
  const probe = storeProbe(store);
  return async (_request, response) => {
    const { kind, up } = await probe();
    sendJson(response, 200, { status: up ? 'ok' : 'degraded', store: kind });
  };
}

/** `data` is for routes that reveal clients or change counts. `page` is for the others. */
function accessChecksOf({ token }: Port): { page: AccessCheck; data: AccessCheck } {
  if (token !== undefined) return { page: () => {}, data: requireToken(token) };
  const local = requireHost([], 'Send "Host: localhost", or give the service a token, as Envoy always needs.');
  return { page: local, data: local };
}

function restricted(checkAccess: AccessCheck, route: RouteHandler): RouteHandler {
  return (request, response) => {
    checkAccess(request);
    return route(request, response);
  };
}
