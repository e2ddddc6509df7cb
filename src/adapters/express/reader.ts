import type { Request } from 'express';
import { nearestEntry } from '../../http/identity/proxy.js';
import { type Reader, readHeader } from '../../http/reader.js';
import { nodeReader } from '../shared/node.js';
import { STRANGER, TOO_MANY_HOPS, trustsAll } from '../shared/trust.js';
import { expressRoute } from './route.js';

function routedPath({ baseUrl, path }: Request): string {
  return path === '/' && baseUrl ? baseUrl : baseUrl + path;
}

/** Reads Express's request. */
export const expressReader: Reader<Request> = {
  ...nodeReader,
  target: (request) => request.originalUrl,
  routedPath,
  route: (request) => expressRoute(request, routedPath(request)),
  address(request): string | undefined {
    const forwarded = readHeader(request.headers, 'x-forwarded-for');
    if (!forwarded?.includes(',')) return request.ip;
    const trusts: (address: string, hop: number) => boolean = request.app.get('trust proxy fn');
    return trustsAll(trusts, () => trusts(STRANGER, TOO_MANY_HOPS)) ? nearestEntry(forwarded) : request.ip;
  },
};
