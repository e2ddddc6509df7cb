import type { FastifyReply, FastifyRequest } from 'fastify';
import { pathOf } from '../../common/url.js';
import { nearestEntry } from '../../http/identity/proxy.js';
import { type Reader, readHeader } from '../../http/reader.js';
import { LOWER_CASE_NAMES } from '../../http/response/headers.js';
import type { Responder } from '../shared/node.js';
import { STRANGER, TOO_MANY_HOPS, trustsAll } from '../shared/trust.js';

/** Fastify does not show its `trustProxy` setting, so this tries it on a made-up request from unknown proxies. */
function believesStrangers(request: FastifyRequest): boolean {
  const headers = { 'x-forwarded-for': Array(TOO_MANY_HOPS).fill(STRANGER).join() };
  const raw = { headers, socket: { remoteAddress: STRANGER } };
  const probe: FastifyRequest = Object.create(request, { raw: { value: raw } });
  return (probe.ips?.length ?? 0) > TOO_MANY_HOPS;
}

/** Reads Fastify's request. */
export const fastifyReader = {
  method: (request) => request.method,
  target: (request) => request.originalUrl,
  header: (request, name) => readHeader(request.headers, name),
  peer: (request) => request.socket?.remoteAddress,
  routedPath: (request) => pathOf(request.url),
  route: (request) => request.routeOptions.url,
  address(request): string {
    const forwarded = readHeader(request.raw.headers, 'x-forwarded-for');
    const chosen = forwarded?.includes(',') && trustsAll(request.server, () => believesStrangers(request));
    return forwarded && chosen ? nearestEntry(forwarded) : request.ip;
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
