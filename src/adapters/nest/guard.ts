import { type CanActivate, type ExecutionContext, Logger, type Type } from '@nestjs/common';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { type Controls, withControls } from '../../http/controls.js';
import { createEngine, type Engine } from '../../http/engine.js';
import type { RateLimitOptions } from '../../http/types.js';
import { decide } from '../shared/node.js';
import { type Decorated, isSkipped, rulesOn } from './decorators.js';
import { type NestRequest, type NestResponse, nestReader, nestResponder } from './platform.js';

type NestEngine = Engine<NestRequest, NestResponse>;

/** Decides routes by a middleware's rules and, if it `ownsDecorators`, by those of `RateLimit` too. */
export class RouteGuard implements CanActivate {
  readonly engine: NestEngine;
  readonly #ownsDecorators: boolean;
  readonly #routes = new WeakMap<Type, Map<Decorated, NestEngine>>();
  /** For each default name, the controllers or routes whose rules would have it. */
  readonly #nameOwners = new Map<string, { controller: Type; target: Decorated }[]>();
  #warned = false;

  constructor(engine: NestEngine, ownsDecorators: boolean) {
    this.engine = engine;
    this.#ownsDecorators = ownsDecorators;
  }

  canActivate(context: ExecutionContext): MaybePromise<boolean> {
    if (context.getType() !== 'http') return this.#skip(context);
    const request = context.getArgByIndex<NestRequest>(0);
    const engine = this.engineFor(context.getClass(), context.getHandler());
    return decide(engine, nestResponder, request, context.getArgByIndex<NestResponse>(1), request);
  }

  /** The engine for one route. Wrong rules in its decorators throw here. */
  engineFor(controller: Type, handler: Decorated): NestEngine {
    const known = this.#routes.get(controller)?.get(handler);
    if (known !== undefined) return known;
    const outer = this.#decorate(this.engine, controller, controller, controller.name);
    const engine = this.#decorate(outer, controller, handler, `${controller.name}.${handler.name}`);
    this.#routes.set(controller, (this.#routes.get(controller) ?? new Map()).set(handler, engine));
    return engine;
  }

  #decorate(engine: NestEngine, controller: Type, target: Decorated, name: string): NestEngine {
    const kept = isSkipped(target) ? engine.withoutRules() : engine;
    const rules = this.#ownsDecorators ? rulesOn(target) : [];
    return rules.length === 0 ? kept : kept.with(rules, this.#distinctName(controller, target, name));
  }

  /**
   * Classes in different modules can share a name, and so can methods that a decorator has wrapped. The first keeps it,
   * and the others are numbered. The module meets them all at start-up, so every process numbers them alike.
   */
  #distinctName(controller: Type, target: Decorated, name: string): string {
    const owners = this.#nameOwners.get(name) ?? [];
    this.#nameOwners.set(name, owners);
    const known = owners.findIndex((owner) => owner.controller === controller && owner.target === target);
    const place = known >= 0 ? known + 1 : owners.push({ controller, target });
    return place === 1 ? name : `${name} #${place}`;
  }

  /** GraphQL resolvers, gateways and message handlers have no request and response of their own. */
  #skip(context: ExecutionContext): true {
    if (!this.#warned && rulesOn(context.getHandler()).length + rulesOn(context.getClass()).length > 0) {
      this.#warned = true;
      const where = `${context.getClass().name}.${context.getHandler().name}`;
      new Logger('Headgate').warn(
        `@RateLimit applies to HTTP routes only, so ${where} is not limited. Use createLimiter there.`,
      );
    }
    return true;
  }
}

/**
 * Makes a guard with options and counters of its own, for `UseGuards` or `app.useGlobalGuards`.
 * It needs no module, and does not read `RateLimit`. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * \@UseGuards(rateLimit({ limit: '5/15m', headers: false }))
 */
export function rateLimit<Req = NestRequest, Res = NestResponse>(
  options: RateLimitOptions<Req, Res>,
): CanActivate & Controls<Req> {
  const guard = new RouteGuard(createEngine(options as RateLimitOptions<NestRequest, NestResponse>, nestReader), false);
  return withControls(guard, guard.engine as Controls<unknown>);
}
