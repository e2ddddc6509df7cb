import type { GatePlan } from '../limiter/gate.js';
import { distinctLabels, type Label, policyField, type Styles, toLabel, toSeconds } from './headers.js';

/** A plan, with the header text that goes with it. Made once for each plan of a rule. */
export interface Terms {
  readonly plan: GatePlan;
  readonly wording: Wording;
}

/** The terms of a plan. Unnamed limits take the rule's name, and their window too where there are several. */
export function toTerms(plan: GatePlan, ruleName: string): Terms {
  const nameFor = (windowMs: number): string =>
    plan.limits.length === 1 ? ruleName : `${ruleName}-${toSeconds(windowMs)}s`;
  const labels = plan.limits.map(({ name, size, windowMs }) => toLabel(name ?? nameFor(windowMs), size, windowMs));
  return { plan, wording: new Wording(labels) };
}

const MOST_JOINS = 1000;

/** The header text of some limits. Each combination that requests meet is worded once, not once a response. */
export class Wording {
  readonly labels: readonly Label[];
  readonly #joins = new Map<Wording, Wording>();
  #draft: Styles['draft'];
  #policies: string[] = [];

  constructor(labels: readonly Label[]) {
    this.labels = distinctLabels(labels);
  }

  /** These limits, then `other`'s. */
  and(other: Wording): Wording {
    let joined = this.#joins.get(other);
    if (joined === undefined) {
      if (this.#joins.size >= MOST_JOINS) this.#joins.clear();
      joined = new Wording([...this.labels, ...other.labels]);
      this.#joins.set(other, joined);
    }
    return joined;
  }

  /** `RateLimit-Policy` when the limit at `bound` binds. */
  policy(draft: Styles['draft'], bound: number): string {
    if (draft === undefined) return '';
    if (draft !== this.#draft) {
      this.#draft = draft;
      this.#policies = [];
    }
    this.#policies[bound] ??= policyField(draft, this.labels, this.labels[bound]);
    return this.#policies[bound];
  }
}
