import 'reflect-metadata';
import { getRequestListener } from '@hono/node-server';
import Router from '@koa/router';
import { All, Controller, Get, Module, Post, Req, Res } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express5 from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import { Hono } from 'hono';
import Koa from 'koa';
import * as forExpress from '../../src/adapters/express/index.js';
import * as forFastify from '../../src/adapters/fastify/index.js';
import * as forFetch from '../../src/adapters/fetch.js';
import * as forHono from '../../src/adapters/hono.js';
import * as forKoa from '../../src/adapters/koa.js';
import * as forNest from '../../src/adapters/nest/index.js';
import * as forNode from '../../src/adapters/node.js';
import { listen } from './client.js';

// One small application on each framework, with default settings. `serve(limiters, handle)` mounts the limiters in
// order before these routes. `handle({ route, decision, header })` gives `{ status, body }`; a body may be a stream.

export const ROUTES = [
  ['POST', '/login'],
  ['GET', '/users/:id'],
  ['GET', '/users/:id/posts'],
  ['GET', '/api/search'],
  ['GET', '/health'],
  ['ALL', '/any'],
  ['GET', '/'],
];

const answerOk = ({ header }) => ({ status: Number(header('x-status') ?? 200), body: 'ok' });

export const webListener = (fetch) => getRequestListener(fetch, { overrideGlobalObjects: false });

const nodeCall = (route, request, decision = request.rateLimit) => ({
  route,
  decision,
  header: (name) => request.headers[name],
});

function sendOnNode(response, { status = 200, body }) {
  response.statusCode = status;
  if (body?.pipe) body.pipe(response);
  else response.end(body);
}

/** The router that people write by hand for node:http and Fetch. */
function routeOf(method, url) {
  const path = URL.canParse(url, 'http://host') ? new URL(url, 'http://host').pathname : '';
  const allows = (each) => each === 'ALL' || each === method || (each === 'GET' && method === 'HEAD');
  return ROUTES.find(([each, route]) => allows(each) && RegExp(`^${route.replace(':id', '[^/]+')}$`).test(path))?.[1];
}

const onExpress = (express) => (limiters, handle, transport) => {
  const app = express().set('env', 'test').use(limiters);
  for (const [method, route] of ROUTES) {
    app[method.toLowerCase()](route, (request, response, next) => {
      handle(nodeCall(route, request)).then((answer) => sendOnNode(response, answer), next);
    });
  }
  return listen(app, transport);
};

export const onFastify = (settings) => async (limiters, handle, transport) => {
  const app = Fastify({ ...settings, ...(transport === 'HTTP/2' && { http2: true }) });
  for (const limiter of limiters) app.register(limiter);
  for (const [method, route] of ROUTES) {
    app[method.toLowerCase()](route, async (request, reply) => {
      const { status = 200, body } = await handle(nodeCall(route, request));
      return reply.code(status).send(body);
    });
  }
  await app.ready();
  return listen(app.server, transport);
};

function onHono(limiters, handle, transport) {
  const app = new Hono().use(...limiters).onError((_error, c) => c.text('Error', 500));
  for (const [method, route] of ROUTES) {
    app[method.toLowerCase()](route, async (c) => {
      const { status, body } = await handle({ route, decision: c.get('rateLimit'), header: (n) => c.req.header(n) });
      return new Response(body, { status });
    });
  }
  return listen(webListener(app.fetch), transport);
}

function onKoa(limiters, handle, transport) {
  const app = Object.assign(new Koa(), { silent: true });
  const router = new Router();
  for (const [method, route] of ROUTES) {
    router[method.toLowerCase()](route, async (ctx) => {
      const { status = 200, body } = await handle(nodeCall(route, ctx.req, ctx.state.rateLimit));
      Object.assign(ctx, { body, status });
    });
  }
  for (const middleware of [...limiters, router.routes()]) app.use(middleware);
  return listen(app.callback(), transport);
}

/** Starts a Nest module until the test ends. `prepare` gets the application before it starts. */
export async function serveNest(module, adapter, prepare = () => {}, transport = undefined) {
  const app = await NestFactory.create(module, adapter, { logger: false, abortOnError: false });
  prepare(app);
  await app.init();
  await adapter.getInstance().ready?.();
  return { app, ...(await listen(app.getHttpServer(), transport)) };
}

const onNest = (Adapter) => (limiters, handle, transport) => {
  class Routes {}
  ROUTES.forEach(([method, route], index) => {
    Routes.prototype[index] = async (request, response) => {
      const { status = 200, body } = await handle(nodeCall(route, request));
      if (response.raw) await response.code(status).send(body);
      else sendOnNode(response, { status, body });
    };
    Req()(Routes.prototype, String(index), 0);
    Res()(Routes.prototype, String(index), 1);
    const descriptor = Object.getOwnPropertyDescriptor(Routes.prototype, index);
    ({ GET: Get, POST: Post, ALL: All })[method](route)(Routes.prototype, String(index), descriptor);
  });
  Controller()(Routes);
  @Module({ controllers: [Routes] })
  class App {}
  return serveNest(
    App,
    new Adapter(transport === 'HTTP/2' ? { http2: true } : undefined),
    (app) => app.useGlobalGuards(...limiters),
    transport,
  );
};

function onNode(limiters, handle, transport) {
  const fail = (_error, _request, response) => sendOnNode(response, { status: 500 });
  const handler = (request, response) => {
    const route = routeOf(request.method, request.url);
    if (route === undefined) return sendOnNode(response, { status: 404 });
    return handle(nodeCall(route, request)).then(
      (answer) => sendOnNode(response, answer),
      (error) => fail(error, request, response),
    );
  };
  return listen(
    limiters.reduceRight((inner, limited) => limited(inner, fail), handler),
    transport,
  );
}

function onFetch(limiters, handle, transport) {
  const handler = async (request) => {
    const route = routeOf(request.method, request.url);
    if (route === undefined) return new Response(null, { status: 404 });
    const header = (name) => request.headers.get(name) ?? undefined;
    const { status, body } = await handle({ route, decision: request.rateLimit, header });
    return new Response(body, { status });
  };
  return listen(webListener(limiters.reduceRight((inner, limited) => limited(inner), handler)), transport);
}

const address = (_request, { incoming }) => incoming.socket.remoteAddress;

export function framework(name, rateLimit, start, transport = undefined) {
  const serve = (limiters, handle = answerOk) => start(limiters, async (call) => handle(call), transport);
  /** Serves one limiter made from `options`. */
  async function guard(options, handle) {
    const limiter = rateLimit(options);
    return { limiter, ...(await serve([limiter], handle)) };
  }
  const over = (other) => framework(`${name} over ${other}`, rateLimit, start, other);
  return { name, rateLimit, serve, guard, over, transport };
}

export const FRAMEWORKS = [
  framework('Express 5', forExpress.rateLimit, onExpress(express5)),
  framework('Express 4', forExpress.rateLimit, onExpress(express4)),
  framework('Fastify', forFastify.rateLimit, onFastify({})),
  framework('Hono', forHono.rateLimit, onHono),
  framework('Koa', forKoa.rateLimit, onKoa),
  framework('Nest on Express', forNest.rateLimit, onNest(ExpressAdapter)),
  framework('Nest on Fastify', forNest.rateLimit, onNest(FastifyAdapter)),
  framework('node:http', forNode.rateLimit, onNode),
  framework('Fetch', (options) => forFetch.rateLimit({ address, ...options }), onFetch),
];

/** The same, and again over HTTP/2 for those that can serve it. Express cannot. */
export const ON_BOTH_PROTOCOLS = [
  ...FRAMEWORKS,
  ...FRAMEWORKS.filter(({ name }) => !name.includes('Express')).map(({ over }) => over('HTTP/2')),
];
