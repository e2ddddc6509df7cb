import { oneOf, toFlag } from '../../common/options.js';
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
import { keyClient } from '../identity/client-key.js';
import type { LazyContext } from '../request-context.js';
import { headerText } from '../response/headers.js';
import { PolicyHeader } from '../response/policy-header.js';
import type { Callback, Dimension, Respond, RuleOptions } from '../types.js';
import { isNothing, optionalFunction } from '../user-input.js';
import { countedMethod, coversMethod } from './methods.js';
import * as read from './options.js';
import { exactMatcher, type Pattern } from './path-pattern.js';
import { fixedLimits, type RuleLimits, type Tier } from './tier.js';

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
  /** The name that its counters are stored under. */
  readonly storedName: string;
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
  readonly #hasLimitFunction: boolean;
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
    this.shadow = toFlag('shadow', options.shadow);
    this.cost = cost === undefined || typeof cost === 'function' ? cost : toCost(cost);
    this.key = optionalFunction('key', options.key);
    this.respond = read.toRespond(options.respond);
    this.skip = optionalFunction('skip', options.skip);
    this.#isExcepted = this.scope.except.length === 0 ? undefined : exactMatcher(this.scope.except);
    this.onStoreError = toPolicy(options.onStoreError);
    this.storedName = owner.storedName(this.name);
    this.limitSetFor = limitSetCache({
      name: this.storedName,
      store: owner.store,
      onStoreError: this.onStoreError,
      lockoutMs: this.lockoutMs,
      shadow: this.shadow,
      lease: toFlag('lease', options.lease),
      provisional: this.count !== 'all',
    });
    this.base = this.#toTier('limit', undefined, options.limit);
    this.#preflight = owner.preflight === undefined ? this.base : this.#toTier('preflight', undefined, owner.preflight);
    this.tiers = new Map(
      read.toTierEntries(options.tiers).map(([tier, limit]) => [tier, this.#toTier(`tiers.${tier}`, tier, limit)]),
    );
    this.#hasLimitFunction = [this.base, this.#preflight, ...this.tiers.values()].some((tier) => !fixedLimits(tier));
    this.hasCallbacks =
      this.#hasLimitFunction || [this.key, this.cost, this.skip].some((value) => typeof value === 'function');
  }

  /** Whether `methods` and `except` let the rule cover a request. Its `paths` are matched by the rule set. */
  covers(context: LazyContext<Req>): boolean {
    return this.#coveredMethod(context) !== undefined && !this.#isExcepted?.(context.path);
  }

  /** What the `limit` function of the request's tier gives, if it has one. Like the next two, it may be a promise. */
  askLimit(context: LazyContext<Req>): unknown {
    if (!this.#hasLimitFunction) return undefined;
    const { limits } = this.#tierOf(context);
    return typeof limits === 'function' ? limits(context.request, context) : undefined;
  }

  /** What `key` gives. It is not asked about a preflight, which has no credentials and no body. */
  askKey(context: LazyContext<Req>): unknown {
    const { key } = this;
    return key === undefined || context.isPreflight ? undefined : key(context.request, context);
  }

  /** What the request costs. A preflight costs 1. */
  askCost(context: LazyContext<Req>): unknown {
    const cost = context.isPreflight ? 1 : (context.reader.givenCost?.(context.request) ?? this.cost ?? 1);
    return typeof cost === 'function' ? cost(context.request, context) : cost;
  }

  /** Makes the claim on a request from the answers to those three questions, which it checks. */
  claim(
    context: LazyContext<Req>,
    pattern: Pattern | undefined,
    limit: unknown,
    keyValue: unknown,
    cost: unknown,
  ): RuleClaim<Req, Res> {
    const tier = this.#tierOf(context);
    const { limitSet, policyHeader } = fixedLimits(tier) ?? this.limitsFor(limit, "limit's result");
    const client = isNothing(keyValue) ? context.client : keyClient(keyValue);
    const key = this.per.length === 0 ? toKey(client) : this.#splitKey(context, pattern, client);
    return { limitSet, key, cost: toCost(cost), rule: this, tier, policyHeader, client, pattern };
  }

  /** The tier of a caller. `hasId` says whether `identify` gave an id, and `name` is the tier that it gave. */
  tierFor(hasId: boolean, name: string | undefined): Tier<Req> {
    if (name === undefined && !hasId) return this.base;
    return (name === undefined ? undefined : this.tiers.get(name)) ?? this.tiers.get('default') ?? this.base;
  }

  /** Reads a `LimitSpec`, which `option` names in errors. A spec that was read before costs two lookups. */
  limitsFor(spec: unknown, option: string): RuleLimits {
    const limitSet = this.limitSetFor(spec, option);
    const lasting = limitSet.base ?? limitSet;
    let limits = this.#limits.get(lasting);
    if (limits === undefined) {
      limits = { limitSet: lasting, policyHeader: PolicyHeader.of(lasting, this.name) };
      this.#limits.set(lasting, limits);
    }
    if (lasting === limitSet) return limits;
    return { limitSet, policyHeader: limits.policyHeader.withSizesOf(limitSet) };
  }

  /** The key that a client is stored under. `method` and `route` matter only where `per` names them. */
  storedKey(client: string, method: string, route: string): string {
    const byRoute = this.per.includes('route') ? `${route} ${client}` : client;
    return toKey(this.per.includes('method') ? `${method} ${byRoute}` : byRoute);
  }

  /** The client in a stored key. A key that was too long to keep gives its digest. */
  clientIn(key: string): string {
    if (this.per.length === 0) return key;
    // Only an id can hold a space, and a route can too.
    const idAt = key.indexOf(' id:');
    return key.slice((idAt < 0 ? key.lastIndexOf(' ') : idAt) + 1);
  }

  /** The key of a rule with `per`. */
  #splitKey(context: LazyContext<Req>, pattern: Pattern | undefined, client: string): string {
    const method = this.#coveredMethod(context) ?? context.method;
    const route = this.per.includes('route') ? routeOf(context, pattern, method) : ANY_ROUTE;
    return this.storedKey(client, countedMethod(method), route);
  }

  /** The request's method if `methods` covers it, or else one that the request asks to be treated as. */
  #coveredMethod(context: LazyContext<Req>): string | undefined {
    const { methods } = this.scope;
    if (methods === undefined || coversMethod(methods, context.method)) return context.method;
    return context.overridingMethods.find((method) => coversMethod(methods, method));
  }

  #tierOf(context: LazyContext<Req>): Tier<Req> {
    return context.isPreflight ? this.#preflight : this.tierFor(context.id !== undefined, context.tier);
  }

  #toTier(option: string, name: string | undefined, limit: unknown): Tier<Req> {
    const limits = typeof limit === 'function' ? (limit as Callback<Req, LimitSpec>) : this.limitsFor(limit, option);
    return { name, header: name === undefined ? undefined : headerText(name), limits };
  }
}

/** A request's route: the rule's pattern, unless that ends in `/*` and the framework knows a more exact one. */
export function routeOf<Req>(context: LazyContext<Req>, pattern: Pattern | undefined, method = context.method): string {
  if (pattern !== undefined && !pattern.open) return pattern.text;
  return context.reader.route?.(context.request, method) ?? pattern?.text ?? ANY_ROUTE;
}
