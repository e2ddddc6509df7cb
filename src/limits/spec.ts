import { Cache } from '../common/cache.js';
import { parseRate } from '../common/duration.js';
import { HeadgateError, invalid } from '../common/errors.js';
import { detach } from '../common/text.js';
import { type Limit, MAX_UNITS } from './limit.js';
import { slidingWindowOf } from './sliding-window.js';

/** A rate such as `'100/1m'`, `'unlimited'`, a built limit, or an array of these, all of which must admit a call. */
export type LimitSpec = string | Limit | readonly (string | Limit)[];

/** The most limits in one decision. It bounds the time that one call can hold Redis. */
export const MAX_LIMITS = 1000;

/** The limits that `spec` means: none for `'unlimited'`. `option` names it in errors. */
export function toLimits(spec: unknown, option = 'limit'): Limit[] {
  const limits = readLimits(spec, option);
  checkDistinct(limits, spec, option);
  return limits;
}

/** The first half of {@link toLimits}: it checks each limit on its own. */
export function readLimits(spec: unknown, option: string): Limit[] {
  if (!Array.isArray(spec)) return spec === 'unlimited' ? [] : [toLimit(spec, option)];
  if (spec.length === 0 || spec.length > MAX_LIMITS) {
    throw invalid('INVALID_LIMIT', option, spec, `Pass 1 to ${MAX_LIMITS} limits, or 'unlimited'.`);
  }
  const limits: Limit[] = [];
  for (const each of spec) if (each !== 'unlimited') limits.push(toLimit(each, option));
  return limits;
}

/** The second half of {@link toLimits}: it throws if two limits would share one count. */
export function checkDistinct(limits: readonly Limit[], spec: unknown, option: string): void {
  if (new Set(limits.map(({ stateId }) => stateId)).size === limits.length) return;
  const message = `${option} has two limits with the same algorithm and window, which would share one count. Drop the looser one, or give each its own name.`;
  throw new HeadgateError('SHARED_STATE', message, { option, value: spec });
}

/** Whether `spec` was made by one of the builders. */
function isLimit(spec: unknown): spec is Limit {
  return typeof (spec as Limit | undefined)?.family === 'string';
}

/** A longer rate is read each time, so that the cache's size in bytes is bounded. */
const MAX_CACHED_RATE_LENGTH = 64;
const byRate = new Cache<Limit>(1000);

function toLimit(spec: unknown, option: string): Limit {
  if (typeof spec !== 'string') return isLimit(spec) ? spec : readRate(spec, option);
  let limit = byRate.get(spec);
  if (limit === undefined) {
    limit = readRate(spec, option);
    if (spec.length <= MAX_CACHED_RATE_LENGTH) byRate.set(detach(spec), limit);
  }
  return limit;
}

function readRate(spec: unknown, option: string): Limit {
  const rate = parseRate(spec, option);
  if (rate !== undefined && Number.isInteger(rate.amount) && rate.amount <= MAX_UNITS) {
    return slidingWindowOf({ name: undefined, size: rate.amount, windowMs: rate.periodMs });
  }
  const remedy =
    "Pass a whole number up to 10^12 and a window up to 366 days, such as '100/1m'; or 'unlimited', or a limit from a builder such as tokenBucket().";
  throw invalid('INVALID_LIMIT', option, spec, remedy);
}
