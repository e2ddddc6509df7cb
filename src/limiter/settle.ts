import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import { decideOne } from './decide.js';
import type { LimiterDecision } from './limiter-decision.js';
import type { SettleEvent } from './types.js';

/**
 * Replaces the charge of one part of a decision with `cost`. False if it had no charge left.
 * With `emit`, it also reads how the key's limits then stand. That peek travels in the same batch.
 */
export function settlePart(
  part: LimiterDecision,
  cost: number,
  emit?: (event: SettleEvent) => void,
): MaybePromise<boolean> {
  const adjusting = part.adjust(cost);
  if (emit === undefined || adjusting === false) return adjusting;
  const peeking = decideOne(part.limitSet, part.key, 0, false);
  return andThen(adjusting, () =>
    andThen(peeking, ({ key, limits, degraded }) => {
      emit({ key, cost, limits, degraded });
      return true;
    }),
  );
}
