import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Engine } from '../../http/engine.js';
import { nearestEntry } from '../../http/identity/proxy.js';
import type { PlainRequest } from '../../http/plain-request.js';
import type { Refusal } from '../../http/response/refusal.js';
import type { MiddlewareOptions } from '../../http/types.js';
import { HttpError } from '../../server/exchange.js';

/** Puts a refusal in the form that a gateway can pass on. */
type Dialect = (refusal: Refusal) => Refusal;

/** Caddy and Traefik relay a refusal as it is. */
export const relayed: Dialect = (refusal) => refusal;

/** nginx reads an answer's headers into one page of memory. */
const MAX_BODY_HEADER = 2000;

/** nginx turns any refusal but 401 and 403 into a 500, and drops the body. Its configuration puts these back. */
export const forNginx: Dialect = ({ status, headers, body }) => {
  const json = headers['Content-Type'].includes('json') ? body : JSON.stringify({ message: body });
  const ascii = json.replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const carried = {
    'Headgate-Status': String(status),
    'Headgate-Body': ascii.length > MAX_BODY_HEADER ? '{}' : ascii,
  };
  return { status: 403, headers: { ...headers, ...carried }, body: '' };
};

/** Forward-auth: decides the request that a gateway is holding. */
export async function answerGateway(
  engine: Engine<PlainRequest>,
  request: IncomingMessage,
  response: ServerResponse,
  dialect: Dialect,
): Promise<void> {
  const check = await engine.check(toRequest(request));
  if (check === undefined || check.allowed) {
    response.writeHead(204, check?.headers()).end();
    return;
  }
  const { status, headers, body } = dialect(await check.refusal());
  response.writeHead(status, { ...check.headers(), ...headers, 'Content-Length': Buffer.byteLength(body) }).end(body);
}

/**
 * Reads only the headers that all three gateways overwrite. The query, X-Original-URI and X-Real-IP can be
 * the client's own.
 */
function toRequest({ headers }: IncomingMessage): PlainRequest {
  const forwarded = (name: string): string => {
    const value = headers[name];
    if (typeof value === 'string' && value !== '') return value;
    throw new HttpError(400, `The gateway must set ${name}. The package's deploy folder has configurations that do.`);
  };
  const chain = forwarded('x-forwarded-for');
  const peer = nearestEntry(chain);
  // The request as the gateway got it, without what the gateway added.
  const received = {
    ...headers,
    host: headers['x-forwarded-host'],
    'x-forwarded-for': chain.slice(0, Math.max(0, chain.lastIndexOf(','))) || undefined,
    'x-real-ip': headers['x-real-ip'] === peer ? undefined : headers['x-real-ip'],
  };
  return { method: forwarded('x-forwarded-method'), path: forwarded('x-forwarded-uri'), peer, headers: received };
}

/** A policy counts its proxies from the application, the gateway among them, but requests are seen from the gateway. */
export function beyondGateway({ trustProxy, proxyHeader }: MiddlewareOptions): MiddlewareOptions {
  // The gateway adds to no other header.
  const counted = (proxyHeader ?? 'x-forwarded-for').toLowerCase() === 'x-forwarded-for';
  return counted && typeof trustProxy === 'number' && trustProxy > 0
    ? { trustProxy: trustProxy - 1, proxyHeader: undefined }
    : {};
}
