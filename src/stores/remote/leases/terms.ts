import type { Algorithm } from '../../../limits/algorithm.js';
import { algorithmOf } from '../../../limits/algorithms.js';
import type { Limit } from '../../../limits/limit.js';
import { type LimitSet, plainLimitSet } from '../../call.js';

const MAX_LEASE_MS = 1000;
const LEASES_A_WINDOW = 64;

/** How the keys of one limit set are leased. */
export interface LeaseTerms {
  /** The longest that a lease lasts. */
  readonly durationMs: number;
  /** For each limit, its arithmetic and the limit set that a lease is charged under. */
  readonly parts: readonly { readonly algorithm: Algorithm; readonly limitSet: LimitSet }[];
}

/** The terms for a limit set. Each limit is charged and given back on its own, since a bucket needs other amounts. */
export function termsOf(limitSet: LimitSet): LeaseTerms {
  const shortestWindowMs = Math.min(...limitSet.limits.map(({ windowMs }) => windowMs));
  const durationMs = Math.min(MAX_LEASE_MS, Math.floor(shortestWindowMs / LEASES_A_WINDOW));
  const parts = limitSet.limits.map((limit) => ({
    algorithm: algorithmOf(limit),
    // Under 'deny', asking for a lease in an outage takes nothing from the fallback.
    limitSet: plainLimitSet(limitSet.name, [datedLater(limit, durationMs)], 'deny'),
  }));
  return { durationMs, parts };
}

/** A unit spent at the end of a lease must count for a whole window from then, so a history dates it at that end. */
function datedLater(limit: Limit, holdMs: number): Limit {
  if (limit.algorithm !== 'sliding-window' && limit.algorithm !== 'sliding-window-log') return limit;
  return { ...limit, holdMs, family: `${limit.family}+${holdMs}` };
}
