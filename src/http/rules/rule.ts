import { oneOf } from '../../common/options.js';
import { toCost, toKey } from '../../limiter/input.js';
import {
  type BoundClaim,
  type BoundLimitSet,
  type LimitSetFor,
  limitSetCache,
  toPolicy,
} from '../../limiter/limit-set.js';
import type { LimitSpec } from '../../limits/spec.js';
import type { StoreErrorPolicy } from '../../stores/call.js';
import type { Store } from '../../stores/store.js';
import type { LazyContext } from '../request-context.js';
import { headerText } from '../response/headers.js';
import { PolicyHeader } from '../response/policy-header.js';
import type { Callback, Dimension, Respond, RuleOptions } from '../types.js';
import { optionalFunction } from '../user-input.js';
import { countedMethod } from './methods.js';
import * as read from './options.js';
import { exactMatcher, type Pattern } from './path-pattern.js';
import type { RuleLimits, Tier } from './tier.js';

/** The route of a request that no pattern names. */
export const ANY_ROUTE = '*';

/** What a rule takes from its middleware. */
export interface RuleOwner {
  readonly store: Store;
  readonly preflight: LimitSpec | undefined;
  /** The name that a rule's counters are stored under. */
  storedName(ruleName: string): string;
}

/** What one rule would charge for one request. */
export interface RuleClaim<Req, Res> extends BoundClaim, RuleLimits {
  readonly rule: Rule<Req, Res>;
  readonly tier: Tier<Req>;
  /** Who is counted: see identity/client-key.ts. */
  readonly client: string;
  /** The most specific of the rule's `paths` that matched. */
  readonly pattern: Pattern | undefined;
}

/** A rule, checked and made ready. It turns a request that it covers into a claim. */
export class Rule<Req, Res> {
  readonly name: string;
  readonly scope: read.Scope;
  readonly per: readonly Dimension[];
  readonly count: NonNullable<RuleOptions<Req, Res>['count']>;
  readonly lockoutMs: readonly number[];
  readonly shadow: boolean;
  readonly cost: RuleOptions<Req, Res>['cost'];
  readonly key: RuleOptions<Req, Res>['key'];
  readonly respond: Respond<Req> | undefined;
  readonly onStoreError: StoreErrorPolicy;
  readonly limitSetFor: LimitSetFor;
  /** The rule's own `limit`. */
  readonly base: Tier<Req>;
  readonly tiers: ReadonlyMap<string, Tier<Req>>;
  readonly skip: RuleOptions<Req, Res>['skip'];
  /** Whether `skip`, `key`, `cost` or a limit is a function. */
  readonly hasCallbacks: boolean;
  readonly #preflight: Tier<Req>;
  readonly #isExcepted: ((path: string) => boolean) | undefined;
  readonly #limits = new WeakMap<BoundLimitSet, RuleLimits>();

  constructor(options: RuleOptions<Req, Res>, owner: RuleOwner) {
    const { cost, count = 'all' } = options;
    this.scope = read.toScope(options);
    this.name = read.toRuleName(options.name, this.scope);
    this.per = read.toDimensions(options.per);
    this.count = typeof count === 'function' ? count : oneOf('count', count, ['all', 'failures', 'successes']);
    this.lockoutMs = read.toLockout(options.lockout);
    this.shadow = read.toShadow(options.shadow);
    this.cost = cost === undefined || typeof cost === 'function' ? cost : toCost(cost);
    this.key = optionalFunction('key', options.key);
    this.respond = read.toRespond(options.respond);
    this.skip = optionalFunction('skip', options.skip);
    this.#isExcepted = this.scope.except.length === 0 ? undefined : exactMatcher(this.scope.except);
    this.onStoreError = toPolicy(options.onStoreError);
    this.limitSetFor = limitSetCache({
      name: owner.storedName(this.name),
      store: owner.store,
      onStoreError: this.onStoreError,
      lockoutMs: this.lockoutMs,
      shadow: this.shadow,
      provisional: this.count !== 'all',
    });
    this.base = this.#toTier('limit', undefined, options.limit);
    this.#preflight = owner.preflight === undefined ? this.base : this.#toTier('preflight', undefined, owner.preflight);
    this.tiers = new Map(
      read.toTierEntries(options.tiers).map(([tier, limit]) => [tier, this.#toTier(`tiers.${tier}`, tier, limit)]),
    );
    const limits = [this.base, this.#preflight, ...this.tiers.values()].map((tier) => tier.limits);
    this.hasCallbacks = [this.key, this.cost, this.skip, ...limits].some((value) => typeof value === 'function');
  }

  /** Whether `methods` and `except` let the rule cover a request. Its `paths` are matched by the rule set. */
  covers(context: LazyContext<Req>): boolean {
    const { methods } = this.scope;
    const { method } = context;
    if (methods !== undefined && !methods.includes(method) && !(method === 'HEAD' && methods.includes('GET'))) {
      return false;
    }
    return this.#isExcepted === undefined || !this.#isExcepted(context.path);
  }

  /** The tier that applies to a request. */
  tierOf(context: LazyContext<Req>): Tier<Req> {
    return context.isPreflight ? this.#preflight : this.tierFor(context.id !== undefined, context.tier);
  }

  /** The tier of a caller. `hasId` says whether `identify` gave an id, and `name` is the tier that it gave. */
  tierFor(hasId: boolean, name: string | undefined): Tier<Req> {
    if (name === undefined && !hasId) return this.base;
    return (name === undefined ? undefined : this.tiers.get(name)) ?? this.tiers.get('default') ?? this.base;
  }

  /** What a request costs, or the function to ask. A preflight costs 1, since it has no body for `cost` to read. */
  costOf(context: LazyContext<Req>): number | Callback<Req, number> {
    return context.isPreflight ? 1 : (context.reader.givenCost?.(context.request) ?? this.cost ?? 1);
  }

  /** Reads a `LimitSpec`, which `option` names in errors. A spec that was read before costs two lookups. */
  limitsFor(spec: unknown, option: string): RuleLimits {
    const limitSet = this.limitSetFor(spec, option);
    let limits = this.#limits.get(limitSet);
    if (limits === undefined) {
      limits = { limitSet, policyHeader: PolicyHeader.of(limitSet, this.name) };
      this.#limits.set(limitSet, limits);
    }
    return limits;
  }

  /** The key that a client is stored under. `method` and `route` matter only where `per` names them. */
  storedKey(client: string, method: string, route: string): string {
    const byRoute = this.per.includes('route') ? `${route} ${client}` : client;
    return toKey(this.per.includes('method') ? `${method} ${byRoute}` : byRoute);
  }

  /** Makes the claim on a request, once the callbacks have answered. */
  claim(
    context: LazyContext<Req>,
    pattern: Pattern | undefined,
    tier: Tier<Req>,
    { limitSet, policyHeader }: RuleLimits,
    client: string,
    cost: number,
  ): RuleClaim<Req, Res> {
    const route = this.per.includes('route') ? routeOf(context, pattern) : ANY_ROUTE;
    const key = this.per.length === 0 ? toKey(client) : this.storedKey(client, countedMethod(context.method), route);
    return { limitSet, key, cost, rule: this, tier, policyHeader, client, pattern };
  }

  #toTier(option: string, name: string | undefined, limit: unknown): Tier<Req> {
    const limits = typeof limit === 'function' ? (limit as Callback<Req, LimitSpec>) : this.limitsFor(limit, option);
    return { name, header: name === undefined ? undefined : headerText(name), limits };
  }
}

/** A request's route: the rule's pattern, unless that ends in `/*` and the framework knows a more exact one. */
export function routeOf<Req>(context: LazyContext<Req>, pattern: Pattern | undefined): string {
  if (pattern !== undefined && !pattern.open) return pattern.text;
  return context.reader.route?.(context.request) ?? pattern?.text ?? ANY_ROUTE;
}
