import 'reflect-metadata';
import { type IncomingMessage, ServerResponse } from 'node:http';
import type { CanActivate } from '@nestjs/common';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import express, { type Request, type RequestHandler, type Response } from 'express';
import Fastify, { type FastifyInstance } from 'fastify';
import { Context, type MiddlewareHandler } from 'hono';
import Koa from 'koa';

// Each function here runs one request through one middleware and nothing else, on new objects of the framework's
// own classes. It gives a way to count the response's headers, which is kept out of the timing.

/** Runs a request from `address`. */
export type Driver = (address: string, path?: string) => Count | Promise<Count>;

/** Counts a response's headers. */
export type Count = () => number;

function incoming<Message extends IncomingMessage>(prototype: object, remoteAddress: string, url: string): Message {
  const request = Object.create(prototype);
  request.method = 'GET';
  request.url = url;
  request.socket = { remoteAddress };
  request.httpVersionMajor = 1;
  request.httpVersionMinor = 1;
  request.headers = { host: 'localhost' };
  return request;
}

const app = express();

/** Node's response with Express's ways to set a header. Express swaps the prototype, which is slow and not a limiter's doing. */
class ExpressResponse extends ServerResponse {}
const { append, get, header, set } = app.response;
Object.assign(ExpressResponse.prototype, { append, get, header, set });

function expressPair(address: string, path: string): [Request, Response] {
  const request = incoming<Request>(app.request, address, path);
  request.originalUrl = path;
  request.baseUrl = '';
  return [request, new ExpressResponse(request) as Response];
}

function whenDone(pending: unknown, count: Count): Count | Promise<Count> {
  return pending instanceof Promise ? pending.then(() => count) : count;
}

/** express-rate-limit also sets Date, which Node would otherwise add later. */
const countOn = (response: ServerResponse): number =>
  response.getHeaderNames().filter((name) => name !== 'date').length;

const nothing = (): void => {};

export function onExpress(middleware: RequestHandler): Driver {
  return (address, path = '/') => {
    const [request, response] = expressPair(address, path);
    return whenDone(middleware(request, response, nothing), () => countOn(response));
  };
}

export function onNode(listener: (request: IncomingMessage, response: ServerResponse) => unknown): Driver {
  return (address, path = '/') => {
    const request = incoming(Object.prototype, address, path);
    const response = new ServerResponse(request);
    return whenDone(listener(request, response), () => countOn(response));
  };
}

export function onKoa(middleware: Koa.Middleware): Driver {
  const koa = new Koa();
  const next = (): Promise<void> => Promise.resolve();
  return async (address, path = '/') => {
    const request = incoming(Object.prototype, address, path);
    const ctx = koa.createContext(request, new ServerResponse(request));
    await middleware(ctx, next);
    return () => countOn(ctx.res);
  };
}

export function onNest(guard: CanActivate): Driver {
  class Home {
    home(): void {}
  }
  return (address, path = '/') => {
    const pair = expressPair(address, path);
    const context = new ExecutionContextHost(pair, Home, Home.prototype.home);
    return whenDone(guard.canActivate(context), () => countOn(pair[1]));
  };
}

const countOf = ({ headers }: globalThis.Response): number =>
  ['ratelimit-limit', 'ratelimit-remaining', 'ratelimit-reset', 'ratelimit-policy'].filter((name) => headers.has(name))
    .length;

const WEB_REQUEST = 'http://localhost/';

export function onHono(middleware: MiddlewareHandler): Driver {
  const request = new globalThis.Request(WEB_REQUEST);
  return async (remoteAddress) => {
    const c = new Context(request, { env: { incoming: { socket: { remoteAddress } } }, path: '/' });
    await middleware(c as never, async () => {
      c.res = c.body(null);
    });
    return () => countOf(c.res);
  };
}

export function onFetch(
  handler: (request: globalThis.Request, address: string) => Promise<globalThis.Response>,
): Driver {
  return async (address) => {
    const response = await handler(new globalThis.Request(WEB_REQUEST), address);
    return () => countOf(response);
  };
}

type Hook = (request: unknown, reply: unknown, done: () => void) => unknown;

/** Fastify's part of a route that is needed to call its hooks. It has no public way to do only that. */
interface RouteContext {
  Request: new (...parts: unknown[]) => object;
  Reply: new (...parts: unknown[]) => { getHeaders(): object };
  onRequest: Hook[] | null;
  preHandler: Hook[] | null;
}

export async function onFastify(install: (app: FastifyInstance) => unknown): Promise<Driver> {
  const fastify = Fastify();
  await install(fastify);
  let route!: RouteContext;
  fastify.get('/', async (request) => {
    const key = Object.getOwnPropertySymbols(request).find(({ description }) => description === 'fastify.context');
    route = Reflect.get(request, key as symbol);
    return 'ok';
  });
  await fastify.inject('/');
  const hooks = [...(route.onRequest ?? []), ...(route.preHandler ?? [])];
  return (address, path = '/') => {
    const raw = incoming(Object.prototype, address, path);
    const request = new route.Request(1, {}, raw, {}, fastify.log, route);
    const reply = new route.Reply(new ServerResponse(raw), request, fastify.log);
    let pending: unknown;
    for (const hook of hooks) pending = hook(request, reply, nothing);
    return whenDone(pending, () => Object.keys(reply.getHeaders()).length);
  };
}
