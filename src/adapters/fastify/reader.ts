import type { FastifyReply, FastifyRequest } from 'fastify';
import { pathOf } from '../../common/url.js';
import { nearestEntry } from '../../http/identity/proxy.js';
import { type Reader, readHeader } from '../../http/reader.js';
import { LOWER_CASE_NAMES } from '../../http/response/headers.js';
import { addressBehindLocalProxy, hasHungUp, whyNoPeer } from '../shared/connection.js';
import type { Responder } from '../shared/node.js';
import { STRANGER, TOO_MANY_HOPS, trustsAll } from '../shared/trust.js';
import { routePattern } from './route-names.js';

/** Fastify does not show its `trustProxy` setting, so this tries it on a made-up request from unknown proxies. */
function believesStrangers(request: FastifyRequest): boolean {
  const headers = { 'x-forwarded-for': Array(TOO_MANY_HOPS).fill(STRANGER).join() };
  return (withConnection(request, headers, { remoteAddress: STRANGER }).ips?.length ?? 0) > TOO_MANY_HOPS;
}

/** The request as it would be with other headers and another socket. */
function withConnection(request: FastifyRequest, headers: object, socket: object): FastifyRequest {
  return Object.create(request, { raw: { value: { headers, socket } } });
}

/** Reads Fastify's request. */
export const fastifyReader = {
  method: (request) => request.method,
  target: (request) => request.originalUrl,
  header: (request, name) => readHeader(request.headers, name),
  peer: (request) => request.socket?.remoteAddress,
  whyNoPeer: (request) => whyNoPeer(request.raw),
  hasHungUp: (request) => hasHungUp(request.raw),
  routedPath: (request) => pathOf(request.url),
  route: (request) => routePattern(request.routeOptions.config),
  address(request): string | undefined {
    const forwarded = readHeader(request.raw.headers, 'x-forwarded-for');
    const chosen = forwarded?.includes(',') && trustsAll(request.server, () => believesStrangers(request));
    if (forwarded && chosen) return nearestEntry(forwarded);
    const { raw } = request;
    return request.ip ?? addressBehindLocalProxy(raw, (socket) => withConnection(request, raw.headers, socket).ip);
  },
} satisfies Reader<FastifyRequest>;

/** Answers on Fastify's reply. */
export const fastifyResponder: Responder<FastifyReply> = {
  names: LOWER_CASE_NAMES,
  raw: (reply) => reply.raw,
  set(reply, name, value): void {
    reply.header(name, value);
  },
  send(reply, { status, body }): void {
    reply.code(status).send(body);
  },
};
