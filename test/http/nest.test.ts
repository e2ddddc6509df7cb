import 'reflect-metadata';
import { once } from 'node:events';
import { Catch, Controller, Get, Inject, Logger, Module, UseGuards } from '@nestjs/common';
import { BaseExceptionFilter, ExternalContextCreator } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { WsAdapter } from '@nestjs/platform-ws';
import { SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import WebSocket from 'ws';
import {
  RATE_LIMIT,
  RateLimit,
  RateLimitException,
  RateLimitGuard,
  RateLimitModule,
  rateLimit,
  SkipRateLimit,
} from '../../src/adapters/nest/index.js';
import { serveNest } from './frameworks.js';

function moduleOf(metadata) {
  @Module(metadata)
  class App {}
  return App;
}

@Controller()
class Home {
  @Get() home() {}
  @Get('health') @SkipRateLimit() health() {}
  @Get('own') @SkipRateLimit() @RateLimit({ limit: '1/1m' }) own() {}
  @Get('twice') @UseGuards(RateLimitGuard) twice() {}
}

@Controller('reports')
@RateLimit({ limit: '3/1m' })
class Reports {
  constructor(@Inject(RATE_LIMIT) readonly limiter) {}
  @Get() list() {}
  @Get(':id') @RateLimit({ limit: '9/1h' }) @RateLimit({ limit: '1/1m' }) one() {}
}

describe.each([
  ['Express', ExpressAdapter],
  ['Fastify', FastifyAdapter],
])('on %s', (_name, Adapter) => {
  const serve = (imported, controllers, prepare) =>
    serveNest(moduleOf({ imports: [imported], controllers }), new Adapter(), prepare);

  test('two controllers with one class name have counters of their own, and the first keeps the name', async () => {
    const controllers = ['v1', 'v2'].map((version) => {
      @Controller(version)
      @RateLimit({ limit: '2/1m' })
      class Users {
        @Get() @RateLimit({ limit: '1/1m' }) list() {}
      }
      return Users;
    });
    const { app, statuses } = await serve(RateLimitModule.forRoot({}), controllers);
    expect(await statuses('/v2', '/v1', '/v2', '/v1')).toEqual([200, 200, 429, 429]);
    const names = app
      .get(RATE_LIMIT)
      .describe()
      .rules.map(({ name }) => name);
    const [{ name }] = controllers;
    expect(names).toEqual([name, `${name}.list`, `${name} #2`, `${name}.list #2`]);
  });

  test("decorators add to the module's rules in one decision, or free a route from them", async () => {
    const { app, statuses } = await serve(RateLimitModule.forRoot({ limit: '5/1m' }), [Home, Reports]);
    expect(await statuses('/reports/1', '/reports/2', '/reports', '/reports', '/reports')).toEqual([
      200, 429, 200, 200, 429,
    ]);
    expect(await statuses('/twice', '/', '/', '/health', '/own', '/own')).toEqual([200, 200, 429, 200, 200, 429]);
    const { limiter } = app.get(Reports);
    const names = limiter.describe().rules.map(({ name }) => name);
    expect(names).toEqual(['default', 'Home.own', 'Reports', 'Reports.one', 'Reports.one 2']);
    await limiter.reset('Home.own', '127.0.0.1');
    expect(await statuses('/own')).toEqual([200]);
  });

  test('options can come from providers, and the guard can follow authentication', async () => {
    const canActivate = (context) => Object.assign(context.switchToHttp().getRequest(), { user: { id: 'ann' } });
    @Controller()
    class Private {
      @Get() @UseGuards({ canActivate }, RateLimitGuard) home() {}
      @Get('open') open() {}
    }
    const imported = RateLimitModule.forRootAsync({
      globalGuard: false,
      imports: [moduleOf({ providers: [{ provide: 'rate', useValue: '1/1m' }], exports: ['rate'] })],
      inject: ['rate'],
      useFactory: async (rate) => ({ identify: ({ user }) => user, limit: '0/1m', tiers: { default: rate } }),
    });
    expect(await (await serve(imported, [Private])).statuses('/', '/', '/open')).toEqual([200, 429, 200]);
  });

  test('an exception filter sees a refusal', async () => {
    const seen = [];
    @Catch(RateLimitException)
    class Filter extends BaseExceptionFilter {
      override catch(exception, host) {
        seen.push(exception.getResponse().error);
        super.catch(exception, host);
      }
    }
    const prepare = (app) => app.useGlobalFilters(new Filter(app.getHttpAdapter()));
    const { statuses } = await serve(RateLimitModule.forRoot({ limit: '0/1m' }), [Home], prepare);
    expect([await statuses('/'), seen]).toEqual([[429], ['Too Many Requests']]);
  });

  test('a mistake in a decorator stops the start', async () => {
    @Controller()
    class Wrong {
      @Get() @RateLimit({ limit: 5 }) home() {}
    }
    await expect(serve(RateLimitModule.forRoot({}), [Wrong])).rejects.toThrow(/Wrong\.home.*limit cannot be 5/);
  });
});

test('a WebSocket message is skipped, and a decorator there is warned of', async () => {
  const warn = vi.spyOn(Logger.prototype, 'warn');
  @WebSocketGateway()
  @UseGuards(RateLimitGuard)
  class Gateway {
    @SubscribeMessage('ping') @RateLimit({ limit: '0/1m' }) ping() {
      return 'pong';
    }
  }
  const module = moduleOf({ imports: [RateLimitModule.forRoot({ limit: '0/1m' })], providers: [Gateway] });
  const { port } = await serveNest(module, new ExpressAdapter(), (app) => app.useWebSocketAdapter(new WsAdapter(app)));
  const socket = new WebSocket(`ws://127.0.0.1:${port}`);
  onTestFinished(() => socket.terminate());
  await once(socket, 'open');
  socket.send('{"event":"ping"}');
  expect(String((await once(socket, 'message'))[0])).toBe('"pong"');
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('Gateway.ping is not limited'));
});

test('a GraphQL resolver is skipped', async () => {
  @UseGuards(rateLimit({ limit: '0/1m' }))
  class Resolver {
    user() {
      return 'Ann';
    }
  }
  const { app } = await serveNest(moduleOf({ providers: [Resolver] }), new ExpressAdapter());
  const resolver = app.get(Resolver);
  // The call by which @nestjs/graphql puts guards around a resolver.
  const defaults = Array(5).fill(undefined);
  const resolve = app.get(ExternalContextCreator).create(resolver, resolver.user, 'user', ...defaults, 'graphql');
  expect(await resolve(undefined, {}, {}, {})).toBe('Ann');
});
