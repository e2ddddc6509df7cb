// A middleware's own time: that of a request through it, less that of a request through one that does nothing.
import fastifyRateLimit from '@fastify/rate-limit';
import type { HttpBindings } from '@hono/node-server';
import { Reflector } from '@nestjs/core';
import { ThrottlerGuard, ThrottlerStorageService } from '@nestjs/throttler';
import type { Request } from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import * as forExpress from 'headgate/express';
import * as forFastify from 'headgate/fastify';
import * as forFetch from 'headgate/fetch';
import * as forHono from 'headgate/hono';
import * as forKoa from 'headgate/koa';
import * as forNest from 'headgate/nest';
import * as forNode from 'headgate/node';
import { rateLimiter as honoRateLimiter } from 'hono-rate-limiter';
import {
  type Count,
  type Driver,
  onExpress,
  onFastify,
  onFetch,
  onHono,
  onKoa,
  onNest,
  onNode,
} from '../frameworks.js';
import { type Case, ensure, type Row, rates, type Subject } from '../harness.js';
import { ROOMY, SEQUENCE_MASK, sequence, WINDOW_MS } from '../traffic.js';

const limit = `${ROOMY}/1m`;
const legacy = { limit, headers: ['legacy'] } as const;
const draft6 = { limit, headers: ['draft-6'] } as const;

interface Contest {
  idle: Driver;
  ours: Driver;
  peer?: [name: string, driver: Driver];
  /** How many headers each response must have, which shows that both did the same work. */
  headers: number;
  atMost?: number;
}

function subjectOf(name: string, drive: Driver, headers: number, addresses: readonly string[]): Subject {
  let serial = 0;
  const run = async (calls: number): Promise<void> => {
    let count: Count | undefined;
    for (let i = 0; i < calls; i++) {
      const driven = drive(addresses[serial++ & SEQUENCE_MASK]);
      count = driven instanceof Promise ? await driven : driven;
    }
    ensure(count?.() === headers, `${name} to send ${headers} headers`);
  };
  return { name, run };
}

function ownTime(name: string, wide: boolean, setUp: () => Contest | Promise<Contest>): Case {
  const run = async (): Promise<Row[]> => {
    const { idle, ours, peer, headers, atMost } = await setUp();
    const addresses = sequence({ keys: 10_000 });
    const subjects = [subjectOf('idle', idle, 0, addresses), subjectOf('Headgate', ours, headers, addresses)];
    if (peer !== undefined) subjects.push(subjectOf(...peer, headers, addresses));
    const [idleNs, ourNs, peerNs] = (await rates(subjects)).map((rate) => 1e9 / rate);
    const theirs = peer && { name: peer[0], value: peerNs - idleNs };
    return [{ work: `own time, ${name}`, unit: 'ns', ours: ourNs - idleNs, peer: theirs, atMost }];
  };
  return { name, wide, run };
}

type ExpressPeerOptions = Parameters<typeof expressRateLimit>[0];

function againstExpress(
  ours: Parameters<typeof forExpress.rateLimit>[0],
  theirs: ExpressPeerOptions,
  headers: number,
): Contest {
  const peer = expressRateLimit({ windowMs: WINDOW_MS, limit: ROOMY, validate: false, ...theirs });
  return {
    idle: onExpress((_request, _response, next) => next()),
    ours: onExpress(forExpress.rateLimit(ours)),
    peer: ['express-rate-limit', onExpress(peer)],
    headers,
    atMost: 1 / 3,
  };
}

const TIERS: Record<string, number> = { free: ROOMY, pro: 2 * ROOMY, enterprise: 3 * ROOMY };
const TIER_NAMES = Object.keys(TIERS);
const idOf = (request: Request): string => request.socket.remoteAddress as string;
const tierOf = (request: Request): string => TIER_NAMES[idOf(request).length % TIER_NAMES.length];

function tiered(): Contest {
  const tiers = Object.fromEntries(TIER_NAMES.map((tier) => [tier, `${TIERS[tier]}/1m`]));
  const identify = (request: Request): forExpress.Caller => ({ id: idOf(request), tier: tierOf(request) });
  const theirs: ExpressPeerOptions = {
    keyGenerator: idOf,
    limit: (request) => TIERS[tierOf(request)],
    legacyHeaders: false,
    standardHeaders: 'draft-8',
  };
  return againstExpress({ limit, tiers, identify, headers: ['draft-8'] }, theirs, 2);
}

/** Each request matches one of `count` rules. The same two are met either way, so only their number differs. */
function pathRules(count: number): Driver {
  const rules = Array.from({ length: count }, (_, index) => ({ paths: [`/api/resource${index}/:id`], limit }));
  const drive = onExpress(forExpress.rateLimit({ rules }));
  const paths = [0, count - 1].map((index) => `/api/resource${index}/42`);
  return (address) => drive(address, paths[address.length % 2]);
}

const nothing = (): void => {};

export default [
  ownTime('Express, default headers', false, () => againstExpress({ limit }, { standardHeaders: 'draft-8' }, 5)),
  ownTime('Express, legacy headers', true, () => againstExpress(legacy, {}, 3)),
  ownTime('Express, three tiers', true, tiered),
  ownTime('Express, 200 path rules', false, () => ({
    ...againstExpress({ limit }, {}, 5),
    ours: pathRules(200),
    peer: ['Headgate with 2 path rules', pathRules(2)],
    atMost: 2,
  })),
  ownTime('Fastify', false, async () => ({
    idle: await onFastify(nothing),
    ours: await onFastify((app) => app.register(forFastify.rateLimit(legacy))),
    peer: [
      '@fastify/rate-limit',
      await onFastify((app) => app.register(fastifyRateLimit, { max: ROOMY, cache: 20_000 })),
    ],
    headers: 3,
    atMost: 0.5,
  })),
  ownTime('Hono', false, () => ({
    idle: onHono((_c, next) => next()),
    ours: onHono(forHono.rateLimit(draft6)),
    peer: [
      'hono-rate-limiter',
      onHono(
        honoRateLimiter<{ Bindings: HttpBindings }>({
          limit: ROOMY,
          keyGenerator: (c) => c.env.incoming.socket.remoteAddress ?? '',
        }),
      ),
    ],
    headers: 4,
    atMost: 0.5,
  })),
  ownTime('NestJS', false, () => ({
    idle: onNest({ canActivate: () => true }),
    ours: onNest(forNest.rateLimit(legacy)),
    peer: [
      '@nestjs/throttler',
      onNest(new ThrottlerGuard([{ ttl: WINDOW_MS, limit: ROOMY }], new ThrottlerStorageService(), new Reflector())),
    ],
    headers: 3,
    atMost: 0.5,
  })),
  ownTime('Koa', true, () => ({
    idle: onKoa((_ctx, next) => next()),
    ours: onKoa(forKoa.rateLimit({ limit })),
    headers: 5,
  })),
  ownTime('node:http', true, () => ({
    idle: onNode(nothing),
    ours: onNode(forNode.rateLimit({ limit })(nothing)),
    headers: 5,
  })),
  ownTime('Fetch', true, () => {
    const answer = async (): Promise<Response> => new Response();
    const limited = forFetch.rateLimit<globalThis.Request, string>({
      ...draft6,
      address: (_request, address) => address,
    });
    return { idle: onFetch(answer), ours: onFetch(limited(answer)), headers: 4 };
  }),
] satisfies Case[];
