import { binding, binds, type LimitStatus } from '../../limiter/decision.js';
import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import { type HeaderSink, type Report, type Styles, writeReport } from './headers.js';
import type { Terms } from './policy-header.js';

/** An enforced rule's part in a decision. */
export interface Entry {
  readonly hit: {
    readonly terms: Terms;
    readonly allowance: { readonly tierHeader: string | undefined };
  };
  readonly part: LimiterDecision;
}

/** The entry's limits, under the names that headers give them. */
export function limitsOf({ hit, part }: Entry): LimitStatus[] {
  return part.limits.map((status, index) => ({ ...status, name: hit.terms.wording.labels[index].name }));
}

/** Writes the headers for a request's entries: the state of the binding limit, and the policy of all. */
export function writeHeaders<Target>(
  sink: HeaderSink<Target>,
  target: Target,
  styles: Styles,
  entries: readonly Entry[],
): void {
  if (entries.length === 0) return;
  let bound = entries[0];
  for (let at = 1; at < entries.length; at++) if (binds(entries[at].part, bound.part)) bound = entries[at];
  // While the store is down under 'deny', nothing is known of the limit.
  if (bound.part.reason === 'store-error') return;
  if (bound.hit.terms.wording.labels.length > 0) writeReport(sink, target, styles, toReport(styles, entries, bound));
  if (!styles.legacy) return;
  const tier =
    bound.hit.allowance.tierHeader ??
    (entries.length > 1 ? entries.find(hasTier)?.hit.allowance.tierHeader : undefined);
  if (tier !== undefined) sink.set(target, sink.names.plan, tier);
}

function hasTier({ hit }: Entry): boolean {
  return hit.allowance.tierHeader !== undefined;
}

function toReport({ draft }: Styles, entries: readonly Entry[], bound: Entry): Report {
  const { hit, part } = bound;
  const { remaining, retryAfterMs, at } = part;
  const resetAfterMs = part.allowed || retryAfterMs === Infinity ? part.resetAfterMs : retryAfterMs;
  const own = hit.terms.wording.labels;
  const statuses = own.length === 1 ? undefined : part.limits;
  let index = statuses === undefined ? 0 : statuses.indexOf(binding(statuses));
  let wording = entries[0].hit.terms.wording;
  for (let next = 1; next < entries.length; next++) {
    if (entries[next] === bound) index += wording.labels.length;
    wording = wording.and(entries[next].hit.terms.wording);
  }
  return { label: wording.labels[index], policy: wording.policy(draft, index), remaining, resetAfterMs, at };
}
