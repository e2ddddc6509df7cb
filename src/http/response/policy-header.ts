import type { BoundLimitSet } from '../../limiter/limit-set.js';
import { distinctLabels, type Label, policyField, type Styles, toLabel, toSeconds } from './headers.js';

/** A limitSet, with the header text that goes with it. Made once for each limitSet of a rule. */
export interface Terms {
  readonly limitSet: BoundLimitSet;
  readonly wording: Wording;
}

/** The terms of a limitSet. Unnamed limits take the rule's name, and their window too where there are several. */
export function toTerms(limitSet: BoundLimitSet, ruleName: string): Terms {
  const nameFor = (windowMs: number): string =>
    limitSet.limits.length === 1 ? ruleName : `${ruleName}-${toSeconds(windowMs)}s`;
  const labels = limitSet.limits.map(({ name, size, windowMs }) => toLabel(name ?? nameFor(windowMs), size, windowMs));
  return { limitSet, wording: new Wording(labels) };
}

const MAX_JOINS = 1000;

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
      if (this.#joins.size >= MAX_JOINS) this.#joins.clear();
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
