import { show } from '../../common/errors.js';
import { isConcurrency } from '../../limits/concurrency.js';
import { type LimitSpec, toLimits } from '../../limits/spec.js';
import type { PolicyFields } from '../../policy/schema.js';

/** The policy without its concurrency limits, and a note for each place that had one. A log shows no request's end. */
export function withoutSlots(fields: PolicyFields): { fields: PolicyFields; notes: string[] } {
  const places = new Set<string>();
  function ratesOf(spec: LimitSpec, place: string): LimitSpec {
    const limits = toLimits(spec);
    if (!limits.some(isConcurrency)) return spec;
    places.add(place);
    const rates = limits.filter((limit) => !isConcurrency(limit));
    return rates.length > 0 ? rates : 'unlimited';
  }

  const rules = fields.rules.map((rule) => {
    const place = `rule ${show(rule.name)}`;
    const tiers = Object.entries(rule.tiers ?? {}).map(([tier, spec]) => [tier, ratesOf(spec, place)]);
    return { ...rule, limit: ratesOf(rule.limit, place), ...(rule.tiers && { tiers: Object.fromEntries(tiers) }) };
  });
  const preflight = fields.preflight && ratesOf(fields.preflight, 'preflight');
  return {
    fields: { ...fields, rules, ...(preflight && { preflight }) },
    notes: [...places].map(
      (place) => `The concurrency limit of ${place} was left out, because a replay does not know when requests end.`,
    ),
  };
}
