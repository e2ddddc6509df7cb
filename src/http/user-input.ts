import { invalid } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { checkFunction } from '../common/options.js';
import type { Nothing } from './types.js';

/** Whether a callback's result must be awaited. Database clients return thenables that are not promises. */
export function isThenable(result: unknown): result is PromiseLike<unknown> {
  return typeof result === 'object' && typeof (result as PromiseLike<unknown> | null)?.then === 'function';
}

/** A callback's result, with any thenable made a promise. */
export function adopt<Value>(result: Value | PromiseLike<Value>): MaybePromise<Value> {
  return (isThenable(result) ? Promise.resolve(result) : result) as MaybePromise<Value>;
}

/** Whether a callback had no answer. 0 is an answer. */
export function isNothing(value: unknown): value is Nothing {
  return value === undefined || value === null || value === false || value === '';
}

/** `value`, if it is a function or absent. */
export function optionalFunction<Value>(option: string, value: Value): Value {
  if (value !== undefined) checkFunction(option, value);
  return value;
}

/** `value`, if it is an array. `example` shows one in the error. */
export function toList(option: string, value: unknown, example: string): readonly unknown[] {
  if (Array.isArray(value)) return value;
  throw invalid('INVALID_OPTION', option, value, `Pass an array, such as ${example}.`);
}

/** `value`, if it is an array with something in it: an empty one would switch a rule off unnoticed. */
export function toFilledList(option: string, value: unknown, example: string): readonly unknown[] {
  if (Array.isArray(value) && value.length > 0) return value;
  throw invalid('INVALID_OPTION', option, value, `Pass an array of one or more, such as ${example}.`);
}

/** A header's name in lower case, if `value` is one. */
export function toHeaderName(option: string, value: unknown): string {
  if (typeof value === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(value)) return value.toLowerCase();
  throw invalid('INVALID_OPTION', option, value, "Pass the name of a header, such as 'x-api-key'.");
}
