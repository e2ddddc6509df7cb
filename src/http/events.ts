import type { SettleEvent } from '../limiter/types.js';
import type { StoreEvents } from '../stores/store.js';
import type { LazyContext } from './request-context.js';
import type { RequestDecision } from './request-decision.js';
import type { Shed } from './response/refusal.js';
import { countedMethod } from './rules/methods.js';
import { isEnforced } from './rules/part.js';
import type { Pattern } from './rules/path-pattern.js';
import type { RuleResult } from './rules/result.js';
import { routeOf } from './rules/rule.js';
import type { HttpDecision } from './types.js';

export type { RuleResult };

/** A decided request, as listeners hear of it. Read what you need in the listener: most of it is worked out when read. */
export interface RequestEvent {
  /** The middleware's name. */
  readonly name: string;
  readonly decision: HttpDecision;
  /** 200 if allowed, else the refusal's status before `respond`. */
  readonly status: number;
  /** What each rule said, shadows included. Empty for an address in `refuse`, and for a shed request. */
  readonly rules: readonly RuleResult[];
  /** Set if the request was shed: its priority, and what could not keep up. */
  readonly shed: Shed | undefined;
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
  /** How long the decision took, callbacks and store included. */
  readonly durationMs: number;
}

/** The settlement of one rule's charge, as listeners hear of it. */
export interface RuleSettleEvent extends SettleEvent {
  readonly rule: string;
  /** Who the rule counted. */
  readonly client: string;
  /** The caller's id, if `identify` gave one. */
  readonly id: string | undefined;
}

/** What a middleware's listeners hear: its own decisions, and its store's events. */
export interface RateLimitEvents extends StoreEvents {
  /** Every request that a rule applied to, or `refuse`, and every one that was shed. */
  decision: RequestEvent;
  /** Those that were refused. */
  refusal: RequestEvent;
  /** Those that a shadow rule would have refused. */
  shadow: RequestEvent;
  /** Each rule's charge that a handler has settled. */
  settle: RuleSettleEvent;
}

/** The event for a decision. Most fields are getters, so that a listener pays only for what it reads. */
export class LazyRequestEvent<Req, Res> implements RequestEvent {
  declare readonly name: string;
  declare readonly decision: RequestDecision<Req, Res>;
  declare readonly tier: string;
  declare readonly durationMs: number;
  readonly #context: LazyContext<Req>;
  #rules: RuleResult[] | undefined;
  #endpoint: string | undefined;

  constructor(context: LazyContext<Req>, decision: RequestDecision<Req, Res>, durationMs: number) {
    const { id, tier } = context;
    const { name, ruleSet } = decision.settings;
    const unlisted = id === undefined && tier === undefined ? 'anonymous' : 'default';
    this.name = name;
    this.decision = decision;
    this.tier = tier !== undefined && ruleSet.tierNames.has(tier) ? tier : unlisted;
    this.durationMs = durationMs;
    this.#context = context;
  }

  get status(): number {
    return this.decision.status;
  }

  get shed(): Shed | undefined {
    return this.decision.shed;
  }

  get rules(): readonly RuleResult[] {
    this.#rules ??= this.decision.rules;
    return this.#rules;
  }

  /** Whether a shadow rule would have refused the request. */
  get hasShadowRefusal(): boolean {
    return this.decision.parts.some((part) => !part.decision.allowed && !isEnforced(part));
  }

  get method(): string {
    return countedMethod(this.#context.method);
  }

  get path(): string {
    return this.#context.path;
  }

  get endpoint(): string {
    if (this.#endpoint === undefined) {
      let best: Pattern | undefined;
      for (const { claim } of this.decision.parts) {
        if (claim.pattern && (!best || claim.pattern.rank < best.rank)) best = claim.pattern;
      }
      this.#endpoint = routeOf(this.#context, best);
    }
    return this.#endpoint;
  }

  get client(): string {
    return this.decision.bindingPart?.claim.client ?? this.#context.address;
  }

  get address(): string {
    return this.#context.address;
  }
}
