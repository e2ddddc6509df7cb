import type { MaybePromise } from '../common/maybe-promise.js';
import { expectOutage } from './failure.js';
import type { LimiterDecision } from './limiter-decision.js';

/**
 * Replaces the charge of one part with `cost`, in the store that made it: 0 is a refund, and no `cost`
 * confirms a provisional charge. False if there was no charge left to adjust, or the store could not be
 * reached, in which case the charge stands.
 */
export function adjust(part: LimiterDecision, cost?: number): MaybePromise<boolean> {
  const receipt = part.takeReceipt();
  if (receipt === undefined) return false;
  const { claim, decider, clearAt } = receipt;
  const { store, onStoreError, provisional, lockoutMs } = claim.limitSet;
  const trueCost = cost ?? claim.cost;
  if (trueCost === claim.cost && !(provisional && lockoutMs.length > 0)) return true;

  const adjusting = decider.adjust(claim, trueCost, clearAt);
  if (!(adjusting instanceof Promise)) return true;
  return adjusting.then(
    () => true,
    (error) => {
      expectOutage(error);
      // A debt still counts where the next calls will be decided.
      if (trueCost > claim.cost && onStoreError === 'fallback') store.fallback?.adjust(claim, trueCost, clearAt);
      return false;
    },
  );
}

/** Adjusts several parts at once. True if any was adjusted. */
export function adjustAll(parts: readonly LimiterDecision[], cost: number): MaybePromise<boolean> {
  if (parts.length === 1) return adjust(parts[0], cost);
  return Promise.all(parts.map((part) => adjust(part, cost))).then((adjusted) => adjusted.includes(true));
}
