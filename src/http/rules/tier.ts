import type { BoundLimitSet } from '../../limiter/limit-set.js';
import type { LimitSpec } from '../../limits/spec.js';
import type { PolicyHeader } from '../response/policy-header.js';
import type { Callback } from '../types.js';

/** A limit set of a rule, with the header text that describes it. */
export interface RuleLimits {
  readonly limitSet: BoundLimitSet;
  readonly policyHeader: PolicyHeader;
}

/** One entry of a rule's `tiers`. The rule's own `limit` is a tier with no name. */
export interface Tier<Req> {
  readonly name: string | undefined;
  /** The name as `X-RateLimit-Plan` shows it. */
  readonly header: string | undefined;
  /** The limits, or the application's function that chooses them for each request. */
  readonly limits: RuleLimits | Callback<Req, LimitSpec>;
}

/** A tier's limits, unless a function chooses them. */
export function fixedLimits<Req>({ limits }: Tier<Req>): RuleLimits | undefined {
  return typeof limits === 'function' ? undefined : limits;
}
