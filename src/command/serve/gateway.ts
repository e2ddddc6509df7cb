import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Engine } from '../../http/engine.js';
import { nearestEntry } from '../../http/identity/proxy.js';
import type { PlainRequest } from '../../http/plain-request.js';
import type { Refusal } from '../../http/response/refusal.js';
import type { MiddlewareOptions } from '../../http/types.js';
import { HttpError } from '../../server/exchange.js';

/** The method and the URI of the request that a gateway asks about. */
type RequestLine = Pick<PlainRequest, 'method' | 'path'>;

/** How one kind of gateway asks, and what answers it understands. */
export interface Gateway {
  requestLine(request: IncomingMessage): RequestLine;
  /** The status that tells the gateway to let the request through. */
  allowStatus: number;
  /** Puts a refusal in a form that the gateway passes on to the client. */
  encodeRefusal(refusal: Refusal): Refusal;
}

/** Caddy and Traefik, which pass a refusal on as it is. */
export const FORWARD_AUTH: Gateway = {
  // These gateways overwrite the two headers. The query and X-Original-URI could be the client's own.
  requestLine: (request) => ({
    method: requiredHeader(request, 'x-forwarded-method'),
    path: requiredHeader(request, 'x-forwarded-uri'),
  }),
  allowStatus: 204,
  encodeRefusal: (refusal) => refusal,
};

/** nginx's `auth_request`. */
export const NGINX: Gateway = { ...FORWARD_AUTH, encodeRefusal: encodeForNginx };

/** The `path_prefix` that Envoy puts before the client's own path. */
export const ENVOY_PREFIX = '/v1/envoy';

/** Envoy's `ext_authz` over HTTP, which asks with the client's own method and path. */
export const ENVOY: Gateway = {
  requestLine: ({ method, url = '' }) => ({ method, path: url.slice(ENVOY_PREFIX.length) }),
  allowStatus: 200,
  // Envoy takes a 5xx for a failure of the service, and under `failure_mode_allow` would let the request through.
  encodeRefusal: (refusal) => (refusal.status >= 500 ? { ...refusal, status: 429 } : refusal),
};

/** nginx reads an answer's headers into one page of memory. */
const MAX_BODY_HEADER = 2000;

/** nginx turns any refusal but 401 and 403 into a 500, and drops the body. So both travel in headers. */
function encodeForNginx({ status, headers, body }: Refusal): Refusal {
  const json = headers['Content-Type'].includes('json') ? body : JSON.stringify({ message: body });
  const ascii = json.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const carried = {
    'Headgate-Status': String(status),
    'Headgate-Body': ascii.length > MAX_BODY_HEADER ? '{}' : ascii,
  };
  return { status: 403, headers: { ...headers, ...carried }, body: '' };
}

/** Decides the request that a gateway is holding. */
export async function answerGateway(
  engine: Engine<PlainRequest>,
  request: IncomingMessage,
  response: ServerResponse,
  gateway: Gateway,
): Promise<void> {
  const check = await engine.check(toRequest(request, gateway));
  if (check === undefined || check.allowed) {
    response.writeHead(gateway.allowStatus, check?.headers()).end();
    return;
  }
  const { status, headers, body } = gateway.encodeRefusal(await check.refusal());
  response.writeHead(status, { ...check.headers(), ...headers, 'Content-Length': Buffer.byteLength(body) }).end(body);
}

function requiredHeader({ headers }: IncomingMessage, name: string): string {
  const value = headers[name];
  if (typeof value === 'string' && value !== '') return value;
  throw new HttpError(400, `The gateway must set ${name}. The package's deploy folder has configurations that do.`);
}

/** The request as the gateway received it, without what the gateway added. */
function toRequest(request: IncomingMessage, gateway: Gateway): PlainRequest {
  const { headers } = request;
  const chain = requiredHeader(request, 'x-forwarded-for');
  const peer = nearestEntry(chain);
  const received = {
    ...headers,
    host: headers['x-forwarded-host'],
    'x-forwarded-for': chain.slice(0, Math.max(0, chain.lastIndexOf(','))) || undefined,
    'x-real-ip': headers['x-real-ip'] === peer ? undefined : headers['x-real-ip'],
  };
  const { method, path } = gateway.requestLine(request);
  return { method, path: path && withEscapedBytes(path), peer, headers: received };
}

/** A client may send `/café` as plain UTF-8, which applications accept. Node reads each such byte as a character. */
function withEscapedBytes(path: string): string {
  return path.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
}

/**
 * The policy's proxy options, as seen from the gateway. A number in `trustProxy` includes the gateway, but the service
 * decides the request as the gateway received it, so there is one proxy fewer.
 */
export function proxiesBeforeGateway({ trustProxy, proxyHeader }: MiddlewareOptions): MiddlewareOptions {
  // The gateway appends only to X-Forwarded-For, so the count for any other header stays the same.
  const counted = (proxyHeader ?? 'x-forwarded-for').toLowerCase() === 'x-forwarded-for';
  return counted && typeof trustProxy === 'number' && trustProxy > 0
    ? { trustProxy: trustProxy - 1, proxyHeader: undefined }
    : {};
}
