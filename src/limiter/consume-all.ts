import { HeadgateError, invalid, isNot } from '../common/errors.js';
import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import { checkOptions } from '../common/options.js';
import { areEqual } from '../limits/limit.js';
import { MAX_LIMITS } from '../limits/spec.js';
import { decideAll, toPromise } from './decide.js';
import type { Decision } from './decision.js';
import { type Key, toCost, toKey } from './input.js';
import type { BoundClaim } from './limit-set.js';
import { StoreLimiter } from './limiter.js';
import type { LimiterDecision } from './limiter-decision.js';
import type { CallOptions, Limiter } from './types.js';

/** One limiter's part in {@link consumeAll}. */
export interface ConsumeEntry extends CallOptions {
  limiter: Limiter;
  key: Key;
}

const ENTRY_OPTIONS = ['limiter', 'key', 'cost', 'limit'];

/**
 * One decision over limiters that share a store: all are charged, or none is.
 * While the store is down, the strictest `onStoreError` among them applies.
 *
 * @example
 * await consumeAll([{ limiter: byAddress, key: address }, { limiter: byEmail, key: email }]);
 */
export function consumeAll(entries: readonly ConsumeEntry[]): Promise<Decision> {
  try {
    return toPromise(decideEntries(entries));
  } catch (error) {
    return Promise.reject(error);
  }
}

/** An entry, checked. */
interface EntryClaim extends BoundClaim {
  readonly limiter: StoreLimiter;
}

function decideEntries(entries: readonly ConsumeEntry[]): MaybePromise<LimiterDecision> {
  if (!Array.isArray(entries) || entries.length === 0 || entries.length > MAX_LIMITS) {
    throw invalid('INVALID_OPTION', 'entries', entries, `Pass an array of 1 to ${MAX_LIMITS} { limiter, key }.`);
  }
  const claims = [claimOf(entries[0], undefined)];
  let limits = claims[0].limitSet.limits.length;
  for (let index = 1; index < entries.length; index++) {
    const claim = claimOf(entries[index], claims[0].limiter);
    const same = claims.findIndex((other) => sharesState(claim, other));
    if (same >= 0) {
      claims[same] = merge(claims[same], claim);
    } else {
      claims.push(claim);
      limits += claim.limitSet.limits.length;
    }
  }
  if (limits > MAX_LIMITS) {
    throw invalid('INVALID_LIMIT', 'entries', entries, `Pass at most ${MAX_LIMITS} limits in all.`);
  }
  return claims.some(({ limiter }) => limiter.listening) ? decideAloud(claims) : decideAll(claims, true);
}

function decideAloud(claims: readonly EntryClaim[]): MaybePromise<LimiterDecision> {
  const startedAt = performance.now();
  return andThen(decideAll(claims, true), (decision) => {
    for (const [index, part] of decision.parts.entries()) claims[index].limiter.announce(decision, part, startedAt);
    return decision;
  });
}

function claimOf(entry: ConsumeEntry, first: StoreLimiter | undefined): EntryClaim {
  const limiter = limiterOf(entry, first);
  const { limit, key, cost = 1 } = entry;
  return { limitSet: limiter.limitSetFor(limit), key: toKey(key), cost: toCost(cost), limiter };
}

function limiterOf(entry: ConsumeEntry, first: StoreLimiter | undefined): StoreLimiter {
  checkOptions('consumeAll', entry, ENTRY_OPTIONS);
  const { limiter } = entry;
  if (!(limiter instanceof StoreLimiter)) {
    throw isNot('INVALID_OPTION', 'limiter', limiter, 'a limiter', 'Pass what createLimiter() returns.');
  }
  if (first === undefined || limiter.store === first.store) return limiter;
  const message = `The limiters "${first.name}" and "${limiter.name}" have different stores, so they cannot be charged together. Give them the same \`store\`.`;
  throw new HeadgateError('MIXED_STORES', message, { option: 'limiter' });
}

function sharesState(one: BoundClaim, other: BoundClaim): boolean {
  if (one.key !== other.key || one.limitSet.name !== other.limitSet.name) return false;
  return one.limitSet.limits.some(({ stateId }) => other.limitSet.limits.some((limit) => limit.stateId === stateId));
}

/** One key named twice is charged both costs. */
function merge(one: EntryClaim, other: EntryClaim): EntryClaim {
  const isSame = one.limiter === other.limiter && areEqual(one.limitSet.limits, other.limitSet.limits);
  if (isSame) return { ...one, cost: one.cost + other.cost };
  const message = `Two entries count one key under the name "${one.limitSet.name}" with different limiters or limits. Give each limiter its own name.`;
  throw new HeadgateError('SHARED_STATE', message, { option: 'entries' });
}
