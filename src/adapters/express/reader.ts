import type { Request } from 'express';
import { pathOf } from '../../common/url.js';
import { nearestEntry } from '../../http/identity/proxy.js';
import { type Reader, readHeader } from '../../http/reader.js';
import { addressBehindLocalProxy } from '../shared/connection.js';
import { nodeReader } from '../shared/node.js';
import { STRANGER, TOO_MANY_HOPS, trustsAll } from '../shared/trust.js';
import { expressRoute } from './route.js';

/** False for Node's own request, which Connect and a server's `upgrade` event give. It has no `ip`, `path` or `app`. */
function isFromExpress(request: Request): boolean {
  return request.app !== undefined;
}

function target(request: Request): string {
  return request.originalUrl ?? request.url ?? '';
}

function routedPath(request: Request): string {
  const { baseUrl = '', path } = request;
  if (path === undefined) return pathOf(target(request));
  return path === '/' && baseUrl ? baseUrl : baseUrl + path;
}

function address(request: Request): string | undefined {
  if (!isFromExpress(request)) return request.ip ?? nodeReader.peer(request);
  const forwarded = readHeader(request.headers, 'x-forwarded-for');
  if (forwarded?.includes(',')) {
    const trusts: (address: string, hop: number) => boolean = request.app.get('trust proxy fn');
    if (trustsAll(trusts, () => trusts(STRANGER, TOO_MANY_HOPS))) return nearestEntry(forwarded);
  }
  return request.ip ?? addressBehindLocalProxy(request, (value) => Object.create(request, { socket: { value } }).ip);
}

/** Reads Express's request. */
export const expressReader: Reader<Request> = {
  ...nodeReader,
  target,
  routedPath,
  address,
  route: (request, method) => (isFromExpress(request) ? expressRoute(request, method, routedPath(request)) : undefined),
  mount: (request) => request.baseUrl,
  parsedBody: (request) => request.body,
};
