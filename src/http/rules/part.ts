import { binds, type Decision, type LimitStatus } from '../../limiter/decision.js';
import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import type { PolicyHeader } from '../response/policy-header.js';
import type { RuleClaim } from './rule.js';
import type { Tier } from './tier.js';

/** One rule's part in the decision on a request: what it claimed, and what the limiter said. */
export interface RulePart<Req, Res> {
  readonly claim: RuleClaim<Req, Res>;
  readonly decision: LimiterDecision;
}

/** Whether the part can refuse the request. A shadow rule's cannot. */
export function isEnforced<Req, Res>({ claim }: RulePart<Req, Res>): boolean {
  return !claim.limitSet.shadow;
}

/** The first of the parts that constrain the client most, if there are any. */
export function bindingPart<Req, Res>(parts: readonly RulePart<Req, Res>[]): RulePart<Req, Res> | undefined {
  let binding = parts[0];
  for (let at = 1; at < parts.length; at++) if (binds(parts[at].decision, binding.decision)) binding = parts[at];
  return binding;
}

/** The tier that a decision and its headers show: that of the binding part, or else of the first part that has one. */
export function shownTier<Req, Res>(
  binding: RulePart<Req, Res> | undefined,
  parts: readonly RulePart<Req, Res>[],
): Tier<Req> | undefined {
  if (binding?.claim.tier.name !== undefined) return binding.claim.tier;
  for (const { claim } of parts) if (claim.tier.name !== undefined) return claim.tier;
  return undefined;
}

/** A decision's limits, under the names that the headers give them. */
export function namedLimits(decision: Pick<Decision, 'limits'>, { policies }: PolicyHeader): LimitStatus[] {
  return decision.limits.map((status, index) => ({ ...status, name: policies[index].name }));
}
