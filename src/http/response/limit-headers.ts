import { binding } from '../../limiter/decision.js';
import { bindingPart, type RulePart, shownTier } from '../rules/part.js';
import { type HeaderSink, type HeaderStyles, type HeaderValues, writeHeaderValues } from './headers.js';

/** Writes the headers for a request's enforced parts: the state of the binding limit, and the policy of all. */
export function writeLimitHeaders<Req, Res, Target>(
  sink: HeaderSink<Target>,
  target: Target,
  styles: HeaderStyles,
  parts: readonly RulePart<Req, Res>[],
): void {
  const part = bindingPart(parts);
  // While the store is down under 'deny', nothing is known about the limit.
  if (part === undefined || part.decision.reason === 'store-error') return;
  const isLimited = part.claim.policyHeader.policies.length > 0;
  if (isLimited) {
    const values = toHeaderValues(styles, parts, part);
    // A client that is told how little of a soft limit is left would hold back calls that are sure to pass.
    const { decision } = part;
    if (!(decision.soft && decision.allowed)) writeHeaderValues(sink, target, styles, values);
    else if (styles.draft !== undefined) sink.set(target, sink.names.policy, values.policyText);
  }
  const tier = styles.legacy ? shownTier(part, parts)?.header : undefined;
  if (tier !== undefined) sink.set(target, sink.names.plan, tier);
}

function toHeaderValues<Req, Res>(
  { draft }: HeaderStyles,
  parts: readonly RulePart<Req, Res>[],
  part: RulePart<Req, Res>,
): HeaderValues {
  const { claim, decision } = part;
  const { remaining, retryAfterMs, at } = decision;
  const resetAfterMs = decision.allowed || retryAfterMs === Infinity ? decision.resetAfterMs : retryAfterMs;

  // The binding limit's place within its own rule, and then among the limits of all the rules.
  const limits = claim.policyHeader.policies.length === 1 ? undefined : decision.limits;
  let index = limits === undefined ? 0 : limits.indexOf(binding(limits));
  let header = parts[0].claim.policyHeader;
  for (let next = 1; next < parts.length; next++) {
    if (parts[next] === part) index += header.policies.length;
    header = header.concat(parts[next].claim.policyHeader);
  }
  return { binding: header.policies[index], policyText: header.text(draft, index), remaining, resetAfterMs, at };
}
