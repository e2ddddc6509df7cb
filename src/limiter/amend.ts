import type { MaybePromise } from '../common/maybe-promise.js';
import { expectOutage } from './failure.js';
import type { Outcome } from './outcome.js';

/**
 * Replaces the charge of one part with `cost`, in the store that made it: 0 is a refund, and no `cost`
 * confirms a provisional charge. False if there was no charge left to amend, or the store could not be
 * reached, in which case the charge stands.
 */
export function amend(part: Outcome, cost?: number): MaybePromise<boolean> {
  const receipt = part.takeReceipt();
  if (receipt === undefined) return false;
  const { claim, decider, clearAt } = receipt;
  const { gate, provisional, lockoutMs } = claim.plan;
  const trueCost = cost ?? claim.cost;
  if (trueCost === claim.cost && !(provisional && lockoutMs.length > 0)) return true;

  const amending = decider.amend(claim, trueCost, clearAt);
  if (!(amending instanceof Promise)) return true;
  return amending.then(
    () => true,
    (error) => {
      expectOutage(error);
      // A debt still counts where the next calls will be decided.
      if (trueCost > claim.cost && gate.onStoreError === 'fallback')
        gate.store.fallback?.amend(claim, trueCost, clearAt);
      return false;
    },
  );
}

/** Amends several parts at once. True if any was amended. */
export function amendAll(parts: readonly Outcome[], cost: number): MaybePromise<boolean> {
  if (parts.length === 1) return amend(parts[0], cost);
  return Promise.all(parts.map((part) => amend(part, cost))).then((amended) => amended.includes(true));
}
