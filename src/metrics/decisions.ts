import type { RequestEvent } from '../http/events.js';
import type { Decision } from '../limiter/decision.js';
import type { DecisionEvent, Limiter } from '../limiter/types.js';
import { Durations } from './durations.js';
import type { Family, Sample } from './family.js';
import { isMiddleware, ownPart, type Source } from './sources.js';
import { Table } from './table.js';

/** The labels of a rule's counters, in the order that `column` gives. */
const COLUMNS = ['false', 'true'].flatMap((degraded) =>
  ['allowed', 'refused', 'shadow_allowed', 'shadow_refused'].map((outcome) => ({ outcome, degraded })),
);

function column({ allowed, degraded }: Pick<Decision, 'allowed' | 'degraded'>, shadow: boolean): number {
  return (degraded ? 4 : 0) + (shadow ? 2 : 0) + (allowed ? 0 : 1);
}

/** The metrics of decisions. A decision costs a few lookups and additions; labels are made at the scrape. */
export class DecisionMetrics {
  readonly #limited = new Table(1);
  readonly #byRule = new Table(COLUMNS.length);
  readonly #durations = new Durations();
  #lastCall: Decision | undefined;

  /** Counts the decisions of `source`. Returns the function that stops that. */
  watch(source: Source): () => void {
    if (isMiddleware(source)) return source.on('decision', (event) => this.#countRequest(event));
    return source.on('decision', (event) => this.#countCall(source, event));
  }

  families(): Family[] {
    return [
      {
        name: 'api_rate_limited_total',
        help: 'Requests refused by a limit or a block.',
        type: 'counter',
        samples: () =>
          [...this.#limited].map(([endpoint, tier, [value]]) => ({ labels: { endpoint, user_tier: tier }, value })),
        reset: () => this.#limited.clear(),
      },
      {
        name: 'api_rate_limit_decisions_total',
        help: 'What each rule said of each request.',
        type: 'counter',
        samples: () => [...this.#byRule].flatMap((row) => ruleSamples(...row)),
        reset: () => this.#byRule.clear(),
      },
      {
        name: 'api_rate_limit_check_duration_seconds',
        help: 'How long a decision took.',
        type: 'histogram',
        samples: (name) => this.#durations.samples(name),
        reset: () => this.#durations.reset(),
      },
    ];
  }

  #countRequest(event: RequestEvent): void {
    for (const rule of event.rules) this.#byRule.row(event.name, rule.name)[column(rule, rule.shadow)]++;
    // An allowed request adds 0: Prometheus sees no increase in a series that was not there before.
    this.#limited.row(event.endpoint, event.tier)[0] += event.status === 429 ? 1 : 0;
    this.#durations.observe(event.durationMs);
  }

  #countCall(limiter: Limiter, { decision, key, durationMs, waited }: DecisionEvent): void {
    const { name } = limiter;
    this.#byRule.row(name, name)[column(ownPart(limiter, key, decision), false)]++;
    // Each limiter of a `consumeAll` tells of the same decision, one after another.
    if (decision === this.#lastCall) return;
    this.#lastCall = decision;
    this.#limited.row(decision.name, 'none')[0] += decision.allowed || decision.reason === 'store-error' ? 0 : 1;
    if (!waited) this.#durations.observe(durationMs);
  }
}

/** A rule has the series of its own kind, shadow or not, from its first decision on. */
function ruleSamples(limiter: string, rule: string, counts: Float64Array): Sample[] {
  const isShadow = (at: number): boolean => COLUMNS[at].outcome.startsWith('shadow');
  const inUse = (at: number): boolean => counts.some((count, other) => count > 0 && isShadow(other) === isShadow(at));
  return COLUMNS.flatMap((labels, at) =>
    inUse(at) ? [{ labels: { limiter, rule, ...labels }, value: counts[at] }] : [],
  );
}
