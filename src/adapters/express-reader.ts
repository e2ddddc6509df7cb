import type { Request } from 'express';
import { nearestEntry } from '../http/proxy.js';
import { type Reader, readHeader } from '../http/reader.js';
import { nodeReader } from './node-http.js';

/** Reads Express's request. */
export const expressReader: Reader<Request> = {
  ...nodeReader,
  target: (request) => request.originalUrl,
  routedPath({ baseUrl, path }): string {
    return path === '/' && baseUrl ? baseUrl : baseUrl + path;
  },
  address(request): string | undefined {
    const forwarded = readHeader(request.headers, 'x-forwarded-for');
    return forwarded && request.app.get('trust proxy') === true ? nearestEntry(forwarded) : request.ip;
  },
};
