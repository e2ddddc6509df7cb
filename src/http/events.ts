import type { Decision } from '../limiter/decision.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import type { StoreEvents } from '../stores/store.js';
import type { Visit } from './request-context.js';
import { countedMethod } from './rules/methods.js';
import { type Hit, routeOf } from './rules/rule.js';
import type { HttpDecision } from './types.js';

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
}

/** A decided request, as listeners hear of it. Read what you need in the listener: most of it is worked out when read. */
export interface RequestEvent {
  /** The middleware's name. */
  readonly name: string;
  readonly decision: HttpDecision;
  /** 200 if allowed, else the refusal's status before `respond`. */
  readonly status: number;
  /** What each rule said, shadows included. Empty for an address in `refuse`. */
  readonly rules: readonly RuleResult[];
  /** A common method, with `HEAD` as `GET`, or `'OTHER'`. Safe as a label. */
  readonly method: string;
  /** A route pattern or `'*'`, never a raw path. Safe as a label. */
  readonly endpoint: string;
  /** The path as the client spelt it, without the query. Never use it as a label. */
  readonly path: string;
  /** A tier that some rule lists; else `'default'` for a known caller; else `'anonymous'`. Safe as a label. */
  readonly tier: string;
  /** Who the binding rule counted. A `key` value shows only as its digest. */
  readonly client: string;
  /** The client's address, as it is counted. */
  readonly address: string;
  /** How long the check took, callbacks and store included. */
  readonly durationMs: number;
}

/** What a middleware's listeners hear: its own decisions, and its store's events. */
export interface RateLimitEvents extends StoreEvents {
  /** Every request that a rule applied to, or `refuse`. */
  decision: RequestEvent;
  /** Those that were refused. */
  refusal: RequestEvent;
  /** Those that a shadow rule would have refused. */
  shadow: RequestEvent;
}

class HitResult<Req, Res> implements RuleResult {
  declare readonly name: string;
  declare readonly allowed: boolean;
  declare readonly shadow: boolean;
  declare readonly degraded: boolean;
  declare readonly decision: LimiterDecision;
  declare readonly client: string;
  declare readonly key: string;
  declare readonly cost: number;
  declare readonly tier: string | undefined;
  readonly #visit: Visit<Req>;
  readonly #hit: Hit<Req, Res>;

  constructor(visit: Visit<Req>, hit: Hit<Req, Res>, part: LimiterDecision) {
    this.name = hit.rule.name;
    this.allowed = part.allowed;
    this.shadow = hit.limitSet.shadow;
    this.degraded = part.degraded;
    this.decision = part;
    this.client = hit.client;
    this.key = hit.key;
    this.cost = hit.cost;
    this.tier = hit.allowance.tier;
    this.#visit = visit;
    this.#hit = hit;
  }

  get route(): string {
    return routeOf(this.#visit, this.#hit.pattern);
  }
}

/** What the rule behind `hit` said. */
export function toRuleResult<Req, Res>(visit: Visit<Req>, hit: Hit<Req, Res>, part: LimiterDecision): RuleResult {
  return new HitResult(visit, hit, part);
}

/** What an event reads of a check. */
export interface Decided<Req, Res> extends HttpDecision {
  readonly status: number;
  readonly rules: RuleResult[];
  readonly bound: Hit<Req, Res> | undefined;
}

/** The event for a check. A listener pays only for what it reads. */
export class CheckEvent<Req, Res> implements RequestEvent {
  declare readonly name: string;
  declare readonly decision: Decided<Req, Res>;
  declare readonly tier: string;
  declare readonly durationMs: number;
  readonly #visit: Visit<Req>;
  readonly #hits: readonly Hit<Req, Res>[];
  #rules: RuleResult[] | undefined;
  #endpoint: string | undefined;

  constructor(
    source: { readonly name: string; readonly tiers: ReadonlySet<string> },
    visit: Visit<Req>,
    hits: readonly Hit<Req, Res>[],
    decision: Decided<Req, Res>,
    durationMs: number,
  ) {
    const { id, tier } = visit;
    const unlisted = id === undefined && tier === undefined ? 'anonymous' : 'default';
    this.name = source.name;
    this.decision = decision;
    this.tier = tier !== undefined && source.tiers.has(tier) ? tier : unlisted;
    this.durationMs = durationMs;
    this.#visit = visit;
    this.#hits = hits;
  }

  get status(): number {
    return this.decision.status;
  }

  get rules(): readonly RuleResult[] {
    this.#rules ??= this.decision.rules;
    return this.#rules;
  }

  /** Whether a shadow rule would have refused the request. */
  get hasShadowRefusal(): boolean {
    return (
      this.#hits.some(({ limitSet }) => limitSet.shadow) && this.rules.some(({ shadow, allowed }) => shadow && !allowed)
    );
  }

  get method(): string {
    return countedMethod(this.#visit.method);
  }

  get path(): string {
    return this.#visit.path;
  }

  get endpoint(): string {
    if (this.#endpoint === undefined) {
      let best = this.#hits[0]?.pattern;
      for (const { pattern } of this.#hits) if (pattern && (!best || pattern.rank < best.rank)) best = pattern;
      this.#endpoint = routeOf(this.#visit, best);
    }
    return this.#endpoint;
  }

  get client(): string {
    return this.decision.bound?.client ?? this.#visit.address;
  }

  get address(): string {
    return this.#visit.address;
  }
}
