import type { Decision } from '../../limiter/decision.js';
import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import type { Limit } from '../../limits/limit.js';
import type { LazyContext } from '../request-context.js';
import type { RulePart } from './part.js';
import { type RuleClaim, routeOf } from './rule.js';

/** What one rule said of a request. */
export interface RuleResult {
  /** The rule's name. */
  readonly name: string;
  /** Whether the request fitted this rule, even where another refused. For a shadow, whether it would have. */
  readonly allowed: boolean;
  readonly shadow: boolean;
  readonly degraded: boolean;
  /** The rest of this rule's own decision. */
  readonly decision: Omit<Decision, 'name'>;
  /** Who was counted: an address, `id:…`, `key:…` with a digest, or `preflight:…` with an address. */
  readonly client: string;
  /** The counter's key: the client, after the method and route where the rule has `per`. */
  readonly key: string;
  readonly cost: number;
  /** The entry of the rule's `tiers` that applied, if one did. */
  readonly tier: string | undefined;
  /** A route pattern, or `'*'`. */
  readonly route: string;
  /** The limits that applied, also where a function chose them. Empty if unlimited. */
  readonly appliedLimits: readonly Limit[];
}

/** A rule's part, as applications see it. The route is looked up only if it is read. */
export class RulePartResult<Req, Res> implements RuleResult {
  declare readonly name: string;
  declare readonly allowed: boolean;
  declare readonly shadow: boolean;
  declare readonly degraded: boolean;
  declare readonly decision: LimiterDecision;
  declare readonly client: string;
  declare readonly key: string;
  declare readonly cost: number;
  declare readonly tier: string | undefined;
  readonly #context: LazyContext<Req>;
  readonly #claim: RuleClaim<Req, Res>;

  constructor(context: LazyContext<Req>, { claim, decision }: RulePart<Req, Res>) {
    this.name = claim.rule.name;
    this.allowed = decision.allowed;
    this.shadow = claim.limitSet.shadow;
    this.degraded = decision.degraded;
    this.decision = decision;
    this.client = claim.client;
    this.key = claim.key;
    this.cost = claim.cost;
    this.tier = claim.tier.name;
    this.#context = context;
    this.#claim = claim;
  }

  get appliedLimits(): readonly Limit[] {
    return this.#claim.limitSet.limits;
  }

  get route(): string {
    return routeOf(this.#context, this.#claim.pattern);
  }
}
