import {
  type CanActivate,
  type DynamicModule,
  type ExecutionContext,
  type FactoryProvider,
  Inject,
  Injectable,
  Module,
  type OnModuleInit,
} from '@nestjs/common';
import { APP_GUARD, DiscoveryModule, DiscoveryService, MetadataScanner } from '@nestjs/core';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { checkOptions } from '../../common/options.js';
import { type Controls, withControls } from '../../http/controls.js';
import { createEngine } from '../../http/engine.js';
import { type RoutedOptions, toEngineOptions } from '../shared/route-rules.js';
import { RouteGuard } from './guard.js';
import { type NestRequest, type NestResponse, nestReader } from './platform.js';

/** Options of the module. With neither `limit` nor `rules`, only routes with `RateLimit` are limited. */
export type NestOptions<Req = NestRequest, Res = NestResponse> = RoutedOptions<Req, Res>;

/** How the module's guard is bound. */
export interface Binding {
  /** Whether it guards every route, as by default. Else put `RateLimitGuard` in `UseGuards`, after authentication. */
  globalGuard?: boolean;
}

/** Options of `RateLimitModule.forRootAsync`. */
export interface AsyncOptions<Req = NestRequest, Res = NestResponse>
  extends Binding,
    Pick<DynamicModule, 'imports'>,
    Pick<FactoryProvider<NestOptions<Req, Res>>, 'inject' | 'useFactory'> {}

/** The token to inject the module's `Controls` by: `peek`, `reset`, `block` and `on`. */
export const RATE_LIMIT = Symbol.for('headgate.controls');

/** The module's guard, for `UseGuards`. */
@Injectable()
export class RateLimitGuard implements CanActivate {
  readonly #guard: CanActivate;

  constructor(@Inject(RATE_LIMIT) guard: CanActivate) {
    this.#guard = guard;
  }

  canActivate(context: ExecutionContext): MaybePromise<boolean> {
    return this.#guard.canActivate(context) as MaybePromise<boolean>;
  }
}

/**
 * Limits an application's HTTP routes, on Express or Fastify.
 *
 * @example
 * imports: [RateLimitModule.forRoot({ limit: '100/15m' })]
 */
@Module({ imports: [DiscoveryModule] })
export class RateLimitModule implements OnModuleInit {
  readonly #guard: RouteGuard;
  readonly #discovery: DiscoveryService;

  constructor(@Inject(RATE_LIMIT) guard: unknown, @Inject(DiscoveryService) discovery: DiscoveryService) {
    this.#guard = guard as RouteGuard;
    this.#discovery = discovery;
  }

  /** The module, with options that are at hand. */
  static forRoot<Req = NestRequest, Res = NestResponse>(
    options: NestOptions<Req, Res>,
    binding: Binding = {},
  ): DynamicModule {
    return RateLimitModule.forRootAsync<Req, Res>({ ...binding, useFactory: () => options });
  }

  /** The module, with options made from other providers, such as a Redis client. */
  static forRootAsync<Req = NestRequest, Res = NestResponse>(options: AsyncOptions<Req, Res>): DynamicModule {
    checkOptions('RateLimitModule', options, ['globalGuard', 'imports', 'inject', 'useFactory']);
    const { globalGuard = true, imports, inject, useFactory } = options;
    const create = async (...injected: unknown[]): Promise<Controls<NestRequest>> => {
      const engine = createEngine(toEngineOptions((await useFactory(...injected)) as NestOptions), nestReader);
      return withControls(new RouteGuard(engine, true), engine);
    };
    const bound = globalGuard ? [{ provide: APP_GUARD, useExisting: RATE_LIMIT }] : [];
    const providers = [{ provide: RATE_LIMIT, inject, useFactory: create }, ...bound];
    return { module: RateLimitModule, global: true, imports, providers, exports: [RATE_LIMIT] };
  }

  /** Reads every route's decorators, so that a mistake in one stops the start and not a request. */
  onModuleInit(): void {
    for (const { metatype } of this.#discovery.getControllers()) {
      const prototype = metatype?.prototype;
      for (const method of new MetadataScanner().getAllMethodNames(prototype)) {
        this.#guard.engineFor(prototype.constructor, prototype[method]);
      }
    }
  }
}
