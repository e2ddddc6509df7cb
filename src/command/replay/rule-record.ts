import type { RuleResult } from '../../http/events.js';
import { isCounted } from '../../http/response/charges.js';
import type { RuleDescription } from '../../http/rules/describe.js';
import type { Limit } from '../../limits/limit.js';
import type { Store } from '../../stores/store.js';
import { Meter } from './meter.js';
import type { RuleReport } from './report/report.js';

/** What one rule has decided so far, and how much of its limits the clients asked for. */
export class RuleRecord {
  #requests = 0;
  #refused = 0;
  readonly #metersByTier = new Map<string | undefined, Meter[]>();

  constructor(
    private readonly rule: RuleDescription,
    private readonly meterStore: Store,
  ) {}

  /** `admitted` and `status` are the request's, and `client` is the name of the client that the rule counted. */
  add(result: RuleResult, admitted: boolean, status: number | undefined, client: string): void {
    const { allowed, tier, key, cost, decision } = result;
    this.#requests++;
    if (!allowed) this.#refused++;
    const demand = { key, cost, charged: admitted && allowed, counted: this.#counts(status), client };
    const meters = this.#metersByTier.get(tier) ?? this.#addMeters(tier);
    // Reading `limits` builds an array. With one limit, the decision itself has the same figures.
    const standings = meters.length === 1 ? [decision] : decision.limits;
    for (let at = 0; at < meters.length; at++) meters[at].add(demand, standings[at].used);
  }

  report(): RuleReport {
    const { name, shadow, tiers } = this.rule;
    const meters = [undefined, ...Object.keys(tiers)].flatMap((tier) => this.#metersByTier.get(tier) ?? []);
    return {
      name,
      shadow,
      requests: this.#requests,
      refused: this.#refused,
      usage: meters.map((each) => each.usage()),
    };
  }

  #counts(status: number | undefined): boolean {
    const { count } = this.rule;
    return status === undefined || count === 'all' || count === 'function' || isCounted(count, status);
  }

  #addMeters(tier: string | undefined): Meter[] {
    const { rule } = this;
    // No limit in a policy file is a function.
    const limits = (tier === undefined ? rule.limit : rule.tiers[tier]) as readonly Limit[];
    const meters = limits.map((limit) => new Meter({ rule, tier, limit }, this.meterStore));
    this.#metersByTier.set(tier, meters);
    return meters;
  }
}
