import type { HeadgateError } from '../common/errors.js';
import type { StoreResult } from '../stores/store.js';
import { POLICIES, type StoreErrorPolicy } from '../stores/store.js';
import type { BoundClaim } from './limit-set.js';
import { LimiterDecision } from './limiter-decision.js';

/** The wait that `'deny'` advises: about the time that a store takes to be found working again. */
const DENIED_FOR_MS = 1000;

/** Rethrows all but a store's failure: no policy may hide a mistake. */
export function expectOutage(error: unknown): void {
  if ((error as HeadgateError | undefined)?.code !== 'STORE_UNAVAILABLE') throw error;
}

/** The strictest policy among the claims. A shadow has a say only among shadows. */
export function strictestPolicy(claims: readonly BoundClaim[]): StoreErrorPolicy {
  const enforced = claims.filter(({ limitSet }) => !limitSet.shadow);
  const voters = enforced.length > 0 ? enforced : claims;
  return POLICIES[Math.max(...voters.map(({ limitSet }) => POLICIES.indexOf(limitSet.onStoreError)))];
}

/** Decides by `policy` for claims that their store could not answer. */
export async function decideDegraded(
  claims: readonly BoundClaim[],
  charge: boolean,
  policy: StoreErrorPolicy,
): Promise<LimiterDecision[]> {
  const { fallback } = claims[0].limitSet.store;
  const falling = policy === 'fallback' && fallback !== undefined;
  const verdicts = falling ? await fallback.decide(claims, charge) : claims.map((claim) => blanket(claim, policy));
  return claims.map((claim, index) => {
    const outcome = LimiterDecision.of(claim, verdicts[index], fallback);
    outcome.degraded = true;
    if (!falling && !outcome.allowed) outcome.reason = 'store-error';
    return outcome;
  });
}

/** A verdict with no counting behind it. */
function blanket({ limitSet }: BoundClaim, policy: StoreErrorPolicy): StoreResult {
  const waitMs = policy === 'allow' ? 0 : DENIED_FOR_MS;
  const readings = limitSet.limits.map(({ size }) => ({
    size,
    room: waitMs > 0 ? 0 : size,
    resetAfterMs: waitMs,
    waitMs,
  }));
  return { at: Date.now(), charged: false, blockedMs: 0, readings };
}
