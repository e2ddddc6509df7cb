import { capacityOf } from '../../limits/limit.js';
import type { Call, StoreResult } from '../call.js';
import type { BatchResult } from '../remote/backend.js';

// A receipt's numbers are the batch's sequence and, if it was applied, the time and every result.

/** The numbers of the receipt for a batch. */
export function receiptOf(sequence: number, { time, results }: BatchResult): number[] {
  if (results === undefined) return [sequence];
  const numbers = [sequence, time];
  for (const ofCall of results) {
    for (const { charged, blockedMs, limits } of ofCall) {
      numbers.push(Number(charged), blockedMs);
      for (const limit of limits)
        numbers.push(limit.remaining, limit.resetAfterMs, limit.retryAfterMs, limit.nextUnitMs ?? 0);
    }
  }
  return numbers;
}

/** The results that a receipt holds for the batch of `calls`. */
export function resultsIn(receipt: readonly number[], calls: readonly Call[]): BatchResult['results'] {
  if (receipt.length === 1) return undefined;
  let index = 1;
  const next = (): number => receipt[index++];
  const at = next();
  return calls.map(({ op, claims }): StoreResult[] => {
    if (op !== 'consume' && op !== 'peek' && op !== 'backfill') return [];
    return claims.map(({ limitSet }) => ({
      at,
      charged: next() === 1,
      blockedMs: next(),
      limits: limitSet.limits.map((limit) => ({
        limit: capacityOf(limit),
        remaining: next(),
        resetAfterMs: next(),
        retryAfterMs: next(),
        nextUnitMs: next(),
      })),
    }));
  });
}
