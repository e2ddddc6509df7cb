import type { RequestEvent } from '../http/events.js';
import type { Decision } from '../limiter/decision.js';
import type { DecisionEvent, Limiter } from '../limiter/types.js';
import type { Exporter, Sample } from './exporter.js';
import { LabelledCounts } from './labelled-counts.js';
import { isMiddleware, ownPart, type Watch } from './sources.js';

/** One bound is 5 ms, so that the alert on that time is exact. */
const DURATION_BOUNDS = [0.00001, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1];

/** The labels of a rule's counters, in the order that `column` gives. */
const COLUMNS = ['false', 'true'].flatMap((degraded) =>
  ['allowed', 'refused', 'shadow_allowed', 'shadow_refused'].map((outcome) => ({ outcome, degraded })),
);

function column({ allowed, degraded }: Pick<Decision, 'allowed' | 'degraded'>, shadow: boolean): number {
  return (degraded ? 4 : 0) + (shadow ? 2 : 0) + (allowed ? 0 : 1);
}

/** Defines the metrics of decisions. A decision only adds to a few numbers; labels are made when those are read. */
export function decisionMetrics(exporter: Exporter): Watch {
  const refusals = new LabelledCounts(1);
  exporter.observe({
    name: 'api.rate_limited',
    description: 'Requests refused by a limit or a block.',
    type: 'counter',
    unit: '{request}',
    read: () => [...refusals].map(([endpoint, tier, [value]]) => ({ labels: { endpoint, user_tier: tier }, value })),
    reset: () => refusals.clear(),
  });

  const byRule = new LabelledCounts(COLUMNS.length);
  exporter.observe({
    name: 'api.rate_limit.decisions',
    description: 'What each rule decided about each request.',
    type: 'counter',
    unit: '{decision}',
    read: () => [...byRule].flatMap((row) => ruleSamples(...row)),
    reset: () => byRule.clear(),
  });

  const recordSeconds = exporter.histogram({
    name: 'api.rate_limit.check.duration',
    description: 'How long a decision took.',
    unit: 's',
    bounds: DURATION_BOUNDS,
  });

  function countRequest(event: RequestEvent): void {
    if (event.shed !== undefined) return;
    for (const rule of event.rules) byRule.row(event.name, rule.name)[column(rule, rule.shadow)]++;
    // An allowed request adds 0. That creates the series, so that Prometheus sees the first refusal as an increase.
    refusals.row(event.endpoint, event.tier)[0] += event.status === 429 ? 1 : 0;
    recordSeconds(event.durationMs / 1000);
  }

  let lastDecision: Decision | undefined;
  function countCall(limiter: Limiter, { decision, key, durationMs, waited }: DecisionEvent): void {
    const { name } = limiter;
    byRule.row(name, name)[column(ownPart(limiter, key, decision), false)]++;
    // The limiters of a `consumeAll` report the same decision, one after another. It counts as one check.
    if (decision === lastDecision) return;
    lastDecision = decision;
    refusals.row(decision.name, 'none')[0] += decision.allowed || decision.reason === 'store-error' ? 0 : 1;
    if (!waited) recordSeconds(durationMs / 1000);
  }

  return (source) =>
    isMiddleware(source)
      ? source.on('decision', countRequest)
      : source.on('decision', (event) => countCall(source, event));
}

/** From its first decision on, a shadow rule has all the `shadow_` series, and any other rule has all the others. */
function ruleSamples(limiter: string, rule: string, counts: Float64Array): Sample[] {
  const isShadow = (at: number): boolean => COLUMNS[at].outcome.startsWith('shadow');
  const inUse = (at: number): boolean => counts.some((count, other) => count > 0 && isShadow(other) === isShadow(at));
  return COLUMNS.flatMap((labels, at) =>
    inUse(at) ? [{ labels: { limiter, rule, ...labels }, value: counts[at] }] : [],
  );
}
