import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { HttpException, StreamableFile } from '@nestjs/common';
import { brand } from '../../common/brand.js';
import type { Reader } from '../../http/reader.js';
import { HEADER_NAMES } from '../../http/response/headers.js';
import type { Refusal } from '../../http/response/refusal.js';
import { expressReader } from '../express/reader.js';
import { fastifyReader } from '../fastify/reader.js';
import type { Decidable, Responder } from '../shared/node.js';

/** What Express's request and Fastify's have in common. Pass either as a type argument to have it whole. */
export interface NestRequest extends Decidable {
  readonly method: string;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly ip?: string;
  readonly body?: unknown;
  readonly params?: unknown;
  readonly query?: unknown;
  readonly user?: unknown;
}

/** What Express's response and Fastify's reply have in common. */
export interface NestResponse {
  readonly statusCode: number;
  getHeader(name: string): string | number | string[] | undefined;
  header(name: string, value: string): unknown;
}

function readerOf(request: NestRequest): Required<Pick<Reader<NestRequest>, keyof typeof fastifyReader>> {
  return ('routeOptions' in request ? fastifyReader : expressReader) as never;
}

/** Reads the request of either platform. */
export const nestReader: Reader<NestRequest> = {
  method: (request) => request.method,
  target: (request) => readerOf(request).target(request),
  header: (request, name) => readerOf(request).header(request, name),
  peer: (request) => readerOf(request).peer(request),
  address: (request) => readerOf(request).address(request),
  routedPath: (request) => readerOf(request).routedPath(request),
  route: (request, method) => readerOf(request).route(request, method),
  whyNoPeer: (request) => readerOf(request).whyNoPeer(request),
  hasHungUp: (request) => readerOf(request).hasHungUp(request),
};

/** What a refused request throws, so that exception filters see it. Its headers are already on the response. */
export class RateLimitException extends HttpException {
  static {
    brand(RateLimitException, 'RateLimitException');
  }

  constructor({ status, headers, body }: Refusal) {
    // Nest sends an exception's object as JSON and wraps its text in JSON, but sends a file as it is.
    const isJson = body.startsWith('{') && headers['Content-Type'].includes('json');
    super(isJson ? JSON.parse(body) : new StreamableFile(Buffer.from(body)), status);
  }
}

/** Sets headers on the response of either platform, and refuses by throwing. */
export const nestResponder: Responder<NestResponse> = {
  names: HEADER_NAMES,
  raw: (response) => ('raw' in response ? response.raw : response) as ServerResponse,
  set(response, name, value): void {
    if ('raw' in response) response.header(name, value);
    else (response as unknown as ServerResponse).setHeader(name, value);
  },
  send(_response, refusal): never {
    throw new RateLimitException(refusal);
  },
};
