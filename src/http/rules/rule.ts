import { andThen, type MaybePromise } from '../../common/maybe-promise.js';
import { oneOf } from '../../common/options.js';
import { toCost, toKey } from '../../limiter/input.js';
import type { BoundClaim } from '../../limiter/limit-set.js';
import { type BoundLimitSet, type LimitSetFor, limitSetCache, toPolicy } from '../../limiter/limit-set.js';
import type { LimitSpec } from '../../limits/spec.js';
import type { Store, StoreErrorPolicy } from '../../stores/store.js';
import { keyClient } from '../identity/client-key.js';
import type { Visit } from '../request-context.js';
import { headerText } from '../response/headers.js';
import { type Terms, toTerms } from '../response/policy-header.js';
import type { Callback, Dimension, Respond, RuleOptions } from '../types.js';
import { adopt, isNothing, optionalFunction } from '../user-input.js';
import { countedMethod } from './methods.js';
import * as read from './options.js';
import { exactMatcher, type Pattern } from './path-pattern.js';

/** The route of a request that no pattern names. */
export const ANY_ROUTE = '*';

/** What a rule takes from its middleware. */
export interface RuleSetting {
  readonly store: Store;
  readonly preflight: LimitSpec | undefined;
  /** The name that a rule's counters are stored under. */
  storedName(ruleName: string): string;
}

/** A rule's `limit`, or one of its `tiers`. */
export interface Allowance<Req> {
  readonly tier: string | undefined;
  /** The tier as `X-RateLimit-Plan` shows it. */
  readonly tierHeader: string | undefined;
  readonly terms: Terms | Callback<Req, LimitSpec>;
}

/** One rule's claim on one request. */
export interface Hit<Req, Res> extends BoundClaim {
  readonly rule: Rule<Req, Res>;
  readonly allowance: Allowance<Req>;
  readonly terms: Terms;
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
  readonly base: Allowance<Req>;
  readonly tiers: ReadonlyMap<string, Allowance<Req>>;
  readonly #preflight: Allowance<Req>;
  readonly #skip: RuleOptions<Req, Res>['skip'];
  readonly #isExcepted: ((path: string) => boolean) | undefined;
  readonly #terms = new WeakMap<BoundLimitSet, Terms>();

  constructor(options: RuleOptions<Req, Res>, setting: RuleSetting) {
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
    this.#skip = optionalFunction('skip', options.skip);
    this.#isExcepted = this.scope.except.length === 0 ? undefined : exactMatcher(this.scope.except);
    this.onStoreError = toPolicy(options.onStoreError);
    this.limitSetFor = limitSetCache({
      name: setting.storedName(this.name),
      store: setting.store,
      onStoreError: this.onStoreError,
      lockoutMs: this.lockoutMs,
      shadow: this.shadow,
      provisional: this.count !== 'all',
    });
    this.base = this.#allowance('limit', undefined, options.limit);
    this.#preflight =
      setting.preflight === undefined ? this.base : this.#allowance('preflight', undefined, setting.preflight);
    this.tiers = new Map(
      read.toTierEntries(options.tiers).map(([tier, limit]) => [tier, this.#allowance(`tiers.${tier}`, tier, limit)]),
    );
  }

  /** Whether it asks a function of the application's about a request. */
  get hasCallbacks(): boolean {
    const limits = [this.base, ...this.tiers.values()].map(({ terms }) => terms);
    return [this.key, this.cost, this.#skip, ...limits].some((value) => typeof value === 'function');
  }

  /** Whether `methods` and `except` let the rule cover a request. Its `paths` are matched by the rule book. */
  covers(visit: Visit<Req>): boolean {
    const { methods } = this.scope;
    const { method } = visit;
    if (methods !== undefined && !methods.includes(method) && !(method === 'HEAD' && methods.includes('GET'))) {
      return false;
    }
    return this.#isExcepted === undefined || !this.#isExcepted(visit.path);
  }

  /** The claim on a request that the rule covers, unless `skip` exempts it. */
  claim(visit: Visit<Req>, pattern: Pattern | undefined): MaybePromise<Hit<Req, Res> | undefined> {
    if (this.#skip === undefined) return this.claimAlways(visit, pattern);
    return andThen(adopt(this.#skip(visit.request, visit)), (skipped) =>
      skipped ? undefined : this.claimAlways(visit, pattern),
    );
  }

  /** The claim on a request, whatever `skip` says. */
  claimAlways(visit: Visit<Req>, pattern: Pattern | undefined): MaybePromise<Hit<Req, Res>> {
    const { isPreflight } = visit;
    const allowance = isPreflight ? this.#preflight : this.allowanceFor(visit.id !== undefined, visit.tier);
    const { terms } = allowance;
    if (typeof terms !== 'function') return this.#claimOn(visit, pattern, allowance, terms);
    return andThen(adopt(terms(visit.request, visit)), (limit) =>
      this.#claimOn(visit, pattern, allowance, this.termsFor(limit, "limit's result")),
    );
  }

  /** What a caller is allowed. */
  allowanceFor(known: boolean, tier: string | undefined): Allowance<Req> {
    if (tier === undefined && !known) return this.base;
    return (tier === undefined ? undefined : this.tiers.get(tier)) ?? this.tiers.get('default') ?? this.base;
  }

  /** The terms of a limit, which `option` names in errors. */
  termsFor(limit: unknown, option: string): Terms {
    const limitSet = this.limitSetFor(limit, option);
    let terms = this.#terms.get(limitSet);
    if (terms === undefined) {
      terms = toTerms(limitSet, this.name);
      this.#terms.set(limitSet, terms);
    }
    return terms;
  }

  /** The key that a client is stored under. `method` and `route` matter only where `per` names them. */
  storedKey(client: string, method: string, route: string): string {
    const byRoute = this.per.includes('route') ? `${route} ${client}` : client;
    return toKey(this.per.includes('method') ? `${method} ${byRoute}` : byRoute);
  }

  #claimOn(
    visit: Visit<Req>,
    pattern: Pattern | undefined,
    allowance: Allowance<Req>,
    terms: Terms,
  ): MaybePromise<Hit<Req, Res>> {
    // A preflight has neither the credentials nor the body that `key` and `cost` read.
    if (visit.isPreflight) return this.#hit(visit, pattern, allowance, terms, `preflight:${visit.address}`, 1);
    const { key } = this;
    const cost = visit.reader.givenCost?.(visit.request) ?? this.cost ?? 1;
    if (key === undefined && typeof cost !== 'function') {
      return this.#hit(visit, pattern, allowance, terms, visit.client, cost);
    }
    return andThen(adopt(key?.(visit.request, visit)), (value) => {
      const client = isNothing(value) ? visit.client : keyClient(value);
      return andThen(adopt(typeof cost === 'function' ? cost(visit.request, visit) : cost), (units) =>
        this.#hit(visit, pattern, allowance, terms, client, toCost(units)),
      );
    });
  }

  #hit(
    visit: Visit<Req>,
    pattern: Pattern | undefined,
    allowance: Allowance<Req>,
    terms: Terms,
    client: string,
    cost: number,
  ): Hit<Req, Res> {
    const route = this.per.includes('route') ? routeOf(visit, pattern) : ANY_ROUTE;
    const key = this.per.length === 0 ? toKey(client) : this.storedKey(client, countedMethod(visit.method), route);
    return { limitSet: terms.limitSet, key, cost, rule: this, allowance, terms, client, pattern };
  }

  #allowance(option: string, tier: string | undefined, limit: unknown): Allowance<Req> {
    const terms = typeof limit === 'function' ? (limit as Callback<Req, LimitSpec>) : this.termsFor(limit, option);
    return { tier, tierHeader: tier === undefined ? undefined : headerText(tier), terms };
  }
}

/** A request's route: the rule's pattern if that names one; else the framework's; else the widest that is known. */
export function routeOf<Req>(visit: Visit<Req>, pattern: Pattern | undefined): string {
  if (pattern !== undefined && !pattern.open) return pattern.text;
  return visit.reader.route?.(visit.request) ?? pattern?.text ?? ANY_ROUTE;
}
