import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import type { FastPath } from '../stores/store.js';
import type { BoundClaim, BoundLimitSet } from './limit-set.js';
import { LimiterDecision } from './limiter-decision.js';

// Deciding makes no promise unless the store does. Keys and costs have been checked: see ./input.ts.

/** Decides on one key, and with `charge` charges it if it fits. */
export function decideOne(
  limitSet: BoundLimitSet,
  key: string,
  cost: number,
  charge: boolean,
): MaybePromise<LimiterDecision> {
  const { fastPath } = limitSet;
  if (fastPath?.decide(key, cost, charge))
    return new LimiterDecision(limitSet, key, cost, charge, fastPath.at, fastPath);
  return decideOnSlotPath(limitSet, key, cost, charge) ?? askStore({ limitSet, key, cost }, charge);
}

/**
 * One all-or-nothing decision, whose `parts` answer the claims in order. There is at least one claim,
 * all are on one store, and no two share state.
 */
export function decideAll(claims: readonly BoundClaim[], charge: boolean): MaybePromise<LimiterDecision> {
  const { limitSet, key, cost } = claims[0];
  if (claims.length === 1 && !limitSet.shadow) return decideOne(limitSet, key, cost, charge);
  return admitOnFastPaths(claims, charge) ?? askStoreForAll(claims, charge);
}

/** The decision if every claim has a fast path that admits it. This saves a quarter of the usual `consumeAll`. */
function admitOnFastPaths(claims: readonly BoundClaim[], charge: boolean): LimiterDecision | undefined {
  const now = claims[0].limitSet.fastPath?.now();
  if (now === undefined) return undefined;
  for (const { limitSet, key, cost } of claims) if (!limitSet.fastPath?.admits(key, cost, now)) return undefined;
  const parts = claims.map(({ limitSet, key, cost }) => {
    const fastPath = limitSet.fastPath as FastPath;
    fastPath.decide(key, cost, charge, now);
    return new LimiterDecision(limitSet, key, cost, charge, now, fastPath);
  });
  return LimiterDecision.join(parts);
}

function askStoreForAll(claims: readonly BoundClaim[], charge: boolean): MaybePromise<LimiterDecision> {
  const { store } = claims[0].limitSet;
  const limited = claims.every(isLimited) ? claims : claims.filter(isLimited);
  return andThen(limited.length === 0 ? [] : store.decide(limited, charge), (results) => {
    let next = 0;
    const parts = claims.map((claim) =>
      isLimited(claim) ? LimiterDecision.of(claim, results[next++]) : LimiterDecision.unlimited(claim),
    );
    return LimiterDecision.join(parts);
  });
}

/**
 * The decision as a promise. The test for `then` shows V8 the decision's shape, so that `Promise.resolve` need not
 * search it for that method. That search would be an eighth of an awaited call on the memory store.
 */
export function toPromise(decision: MaybePromise<LimiterDecision>): Promise<LimiterDecision> {
  return 'then' in decision ? decision : Promise.resolve(decision);
}

function decideOnSlotPath(
  limitSet: BoundLimitSet,
  key: string,
  cost: number,
  charge: boolean,
): LimiterDecision | undefined {
  const { slotPath } = limitSet;
  if (!slotPath?.decide(key, cost, charge)) return undefined;
  const decision = new LimiterDecision(limitSet, key, cost, false, slotPath.at, slotPath);
  return charge && decision.allowed && cost > 0 ? decision.holding(slotPath.hold(key, cost)) : decision;
}

function askStore(claim: BoundClaim, charge: boolean): MaybePromise<LimiterDecision> {
  if (!isLimited(claim)) return LimiterDecision.unlimited(claim);
  return andThen(claim.limitSet.store.decide([claim], charge), (results) => LimiterDecision.of(claim, results[0]));
}

function isLimited({ limitSet }: BoundClaim): boolean {
  return limitSet.limits.length > 0;
}
