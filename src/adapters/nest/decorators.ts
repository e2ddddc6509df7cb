import { SetMetadata } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { RuleOptions } from '../../http/types.js';
import type { NestRequest, NestResponse } from './platform.js';

const RULES = 'headgate:rules';
const SKIP = 'headgate:skip';
const reflector = new Reflector();

/** A controller's class or one of its methods. */
export type Decorated = Parameters<Reflector['get']>[1];

/**
 * Adds rules to a route or a whole controller, in one decision with the module's. A rule without a name is named
 * after its class and method.
 *
 * @example
 * \@RateLimit({ limit: '5/15m', count: 'failures' })
 */
export function RateLimit<Req = NestRequest, Res = NestResponse>(
  ...rules: RuleOptions<Req, Res>[]
): ClassDecorator & MethodDecorator {
  return (target: object, key?: string | symbol, descriptor?: PropertyDescriptor): void => {
    // A second decorator adds to the first, where SetMetadata alone would replace it.
    const all = [...rules, ...rulesOn(descriptor?.value ?? target)];
    SetMetadata(RULES, all)(target, key as string, descriptor as PropertyDescriptor);
  };
}

/** Frees a route or a controller from the rules above it. A `RateLimit` on it, or on one of its routes, still applies. */
export function SkipRateLimit(): ClassDecorator & MethodDecorator {
  return SetMetadata(SKIP, true);
}

/** The rules that decorators put on a class or a method. */
export function rulesOn(target: Decorated): readonly unknown[] {
  return reflector.get(RULES, target) ?? [];
}

/** Whether a class or a method has `SkipRateLimit`. */
export function isSkipped(target: Decorated): boolean {
  return reflector.get(SKIP, target) === true;
}
