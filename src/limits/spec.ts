import { parseRate } from '../common/duration.js';
import { HeadgateError, invalid } from '../common/errors.js';
import { type Limit, MAX_UNITS } from './limit.js';
import { slidingWindowOf } from './sliding-window.js';

/** A rate such as `'100/1m'`, `'unlimited'`, a built limit, or an array of these, all of which must admit a call. */
export type LimitSpec = string | Limit | readonly (string | Limit)[];

/** The most limits in one decision. It bounds the time that one call can hold Redis. */
export const MAX_LIMITS = 1000;

/** The limits that `spec` means: none for `'unlimited'`. `option` names it in errors. */
export function toLimits(spec: unknown, option = 'limit'): Limit[] {
  const specs: unknown[] = Array.isArray(spec) ? spec : [spec];
  if (specs.length === 0 || specs.length > MAX_LIMITS) {
    throw invalid('INVALID_LIMIT', option, spec, `Pass 1 to ${MAX_LIMITS} limits, or 'unlimited'.`);
  }
  const limits = specs.filter((each) => each !== 'unlimited').map((each) => toLimit(each, option));
  if (new Set(limits.map(({ stateId }) => stateId)).size < limits.length) {
    const message = `${option} has two limits with the same algorithm and window, which would share one count. Drop the looser one, or give each its own name.`;
    throw new HeadgateError('SHARED_STATE', message, { option, value: spec });
  }
  return limits;
}

/** Whether `spec` was made by one of the builders. */
export function isLimit(spec: unknown): spec is Limit {
  return typeof (spec as Limit | undefined)?.signature === 'string';
}

function toLimit(spec: unknown, option: string): Limit {
  if (isLimit(spec)) return spec;
  const rate = parseRate(spec, option);
  if (rate !== undefined && Number.isInteger(rate.amount) && rate.amount <= MAX_UNITS) {
    return slidingWindowOf({ name: undefined, size: rate.amount, windowMs: rate.periodMs });
  }
  const remedy =
    "Pass a whole number up to 10^12 and a window up to 366 days, such as '100/1m'; or 'unlimited', or a limit from a builder such as tokenBucket().";
  throw invalid('INVALID_LIMIT', option, spec, remedy);
}
