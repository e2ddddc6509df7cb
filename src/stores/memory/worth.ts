import { DAY_MS } from '../../common/duration.js';

// A row's worth says how much harm forgetting it would do. Its whole part is one of the ranks below, and its fraction
// orders the rows of one rank. A key that has quota left has the rank 0.

/** The row can be forgotten with no effect. */
export const EXPIRED = -1;
/** The key is out of quota, or has offences on record. */
export const SPENT = 1;
const REFUSED = 2;
const BLOCKED = 3;
/** The row is never evicted. */
export const PINNED = Infinity;

/** Grows with the time that a row has left, and stays below one half. */
const lasting = (leftMs: number): number => leftMs / (leftMs + 366 * DAY_MS) / 2;

/**
 * The worth of a count that expires in `leftMs`. A row does not say which of its table's limits is its own. It has used
 * `share` of the smallest, and `shareOfLargest` of the largest. Of the rows that may be spent, the lightest go first.
 */
export function countWorth(share: number, shareOfLargest: number, leftMs: number, wasRefused: boolean): number {
  if (wasRefused && share >= 0.5) return REFUSED + lasting(leftMs);
  return share >= 1 ? SPENT + Math.min(1, shareOfLargest) * lasting(leftMs) : share * lasting(leftMs);
}

/** The worth of a penalty whose block ends in `blockedMs`, and which expires in `leftMs`. */
export function penaltyWorth(blockedMs: number, leftMs: number): number {
  return blockedMs > 0 ? BLOCKED + lasting(blockedMs) : SPENT + lasting(leftMs);
}

/** The most that a row can be worth and still be like one of `worth`: the same rank, and twice the fraction. */
export function mostAlike(worth: number): number {
  return worth * 2 - Math.floor(worth);
}
