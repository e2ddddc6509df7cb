import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { HeadgateError } from '../../common/errors.js';
import { pathOf } from '../../common/url.js';
import { HttpError, sendError } from '../../server/exchange.js';

/** Answers a request, or throws an error for `sendError` to answer with. */
export type RouteHandler = (request: IncomingMessage, response: ServerResponse) => unknown;

/** A port that is being served. */
export interface RunningServer {
  readonly url: string;
  /** Takes no more connections, and resolves when the requests under way have been answered. */
  drain(): Promise<void>;
}

const SERVER_OPTIONS = {
  // Gateways close an idle connection sooner than this, so none sends a request on one that we are closing.
  keepAliveTimeout: 130_000,
  requestTimeout: 30_000,
  // A gateway passes on all of a client's headers, and the URI besides.
  maxHeaderSize: 64 * 1024,
};
const DRAIN_MS = 8000;
const SWEEP_EVERY_MS = 50;

/** Serves `routes`, by path. A route whose path ends in `/*` serves everything below it. */
export async function listen(
  host: string,
  port: number,
  routes: ReadonlyMap<string, RouteHandler>,
): Promise<RunningServer> {
  const server = createServer(SERVER_OPTIONS, async (request, response) => {
    try {
      if (!server.listening) response.setHeader('Connection', 'close');
      const route = findRoute(routes, pathOf(request.url ?? ''));
      if (route === undefined) throw new HttpError(404, `This port serves ${[...routes.keys()].join(', ')}.`);
      await route(request, response);
    } catch (error) {
      sendError(response, error);
    }
  });
  // By default Node drops headers after the 2,000th. A client could send so many that the gateway's own are dropped.
  server.maxHeadersCount = 0;
  await once(server.listen(port, host), 'listening').catch((cause: Error) => {
    throw new HeadgateError('INVALID_OPTION', `Cannot listen on port ${port} of ${host}: ${cause.message}.`, { cause });
  });

  async function drain(): Promise<void> {
    // `close` ends only the connections that are idle at that moment.
    const sweep = setInterval(() => server.closeIdleConnections(), SWEEP_EVERY_MS);
    const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
    await once(server.close(), 'close');
    clearInterval(sweep);
    clearTimeout(deadline);
  }
  return { url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`, drain };
}

function findRoute(routes: ReadonlyMap<string, RouteHandler>, path: string): RouteHandler | undefined {
  const exact = routes.get(path);
  if (exact !== undefined) return exact;
  for (const [pattern, route] of routes) {
    if (pattern.endsWith('/*') && path.startsWith(pattern.slice(0, -1))) return route;
  }
  return undefined;
}
