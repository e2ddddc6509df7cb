import type { Duration } from '../common/duration.js';
import type { Decision } from '../limiter/decision.js';
import type { Key } from '../limiter/input.js';
import type { LimitSpec } from '../limits/spec.js';
import type { StoreErrorPolicy } from '../stores/call.js';
import type { Store } from '../stores/store.js';
import type { HeaderStyle } from './response/headers.js';
import type { Priority } from './shed/queue.js';

/** What a callback may give to say that it has no answer. */
export type Nothing = undefined | null | false | '';

/** The second argument of every callback: the request, in the same words on every framework. */
export interface RequestContext {
  /** The client as it is counted: an IPv4 address, an IPv6 network such as `'2001:db8::/56'`, or `'unknown'`. */
  readonly address: string;
  /** In capitals. Empty for a log line too garbled to have one. */
  readonly method: string;
  /** The whole path as the client spelt it, without the query. Empty for a log line too garbled to have one. */
  readonly path: string;
  /** A request header, with repeated lines joined by commas. */
  readonly header: (name: string) => string | undefined;
  /** The caller's id, once `identify` has given one. */
  readonly id: string | undefined;
  /** The caller's tier, as `identify` gave it. */
  readonly tier: string | undefined;
}

/** A function of the request. It may be async. */
export type Callback<Req, Result, Context = RequestContext> = (
  request: Req,
  context: Context,
) => Result | PromiseLike<Result>;

/** An id: a non-empty string, an integer, bytes, or an object that prints as an id, such as MongoDB's ObjectId. */
export type Id = Key;

/** A caller that the application has verified. */
export interface Caller {
  id: Id;
  tier?: Id | null;
}

/** The decision on a request. With several rules, or stacked middleware, it describes the binding limit. */
export interface HttpDecision extends Decision {
  /** The entry of `tiers` that applied, if one did. */
  readonly tier: string | undefined;
  /**
   * Replaces the request's charge with its true cost, once, before or after the response. It settles the named
   * rule; else the rules that have a `cost`; else all. False if no charge was left, or the store was unreachable.
   */
  settle(cost: number, rule?: string): Promise<boolean>;
}

/** The second argument of `respond`. */
export interface RefusalContext extends RequestContext {
  readonly decision: HttpDecision;
  /** 429; or 503 when the request is shed, or the store is down under `'deny'`; or 403 for an address in `refuse`. */
  readonly status: number;
  /** The status's phrase, such as `'Too Many Requests'`. */
  readonly error: string;
  /** A sentence for the client. */
  readonly message: string;
  /** The value of `Retry-After`, or undefined if no wait helps. */
  readonly retryAfterSeconds: number | undefined;
}

/** The second argument of a `count` function. */
export interface ResponseContext extends RequestContext {
  readonly status: number;
}

/** A refusal's body: text, an object to send as JSON, a `reply(…)`, or a `Response`. Undefined keeps the default. */
export type Body = string | object | undefined;

/** Makes the body of a refusal. */
export type Respond<Req> = Callback<Req, Body, RefusalContext>;

/** What a rule can have a separate counter for. */
export type Dimension = 'method' | 'route';

/** Which requests a limit covers, and how they are counted. `Req` and `Res` are the framework's own. */
export interface RuleOptions<Req = unknown, Res = unknown> {
  /** Names the rule's counters, and shows in headers and metrics. By default, its methods and paths. */
  name?: string;
  /** The limit. With `tiers`, it is the limit of anonymous callers. */
  limit: LimitSpec | Callback<Req, LimitSpec>;
  /** Limits by the caller's tier. A known caller whose tier is not listed gets `default`, else `limit`. */
  tiers?: Readonly<Record<string, LimitSpec | Callback<Req, LimitSpec>>>;
  /** The units that a request uses. 1 by default. */
  cost?: number | Callback<Req, number>;
  /** What to count by. By default, or when it gives nothing: the caller's id, else the address. */
  key?: Callback<Req, Id | Nothing>;
  /** Keeps a separate counter for each method, each route, or both. */
  per?: Dimension | readonly Dimension[];
  /** The methods covered; all by default. `GET` covers `HEAD`. */
  methods?: readonly string[];
  /** The whole paths covered, with `:param` and a final `/*`, in any spelling; all by default. */
  paths?: readonly string[];
  /** Paths left out, only when spelt exactly so. */
  except?: readonly string[];
  /** Exempts a request from this rule. */
  skip?: Callback<Req, unknown>;
  /** Which responses stay charged: `'all'`, `'failures'` (4xx but 429), `'successes'` (below 400), or a function. */
  count?: 'all' | 'failures' | 'successes' | Callback<Res, unknown, ResponseContext>;
  /** Block times for the first, second, … offence. The last repeats. */
  lockout?: Duration | readonly Duration[];
  /** Counts and reports, but refuses nothing and sends no headers. */
  shadow?: boolean;
  /** On a shared store, admits a busy client's requests from quota taken ahead, with no round trip. */
  lease?: boolean;
  /** What decides while the store cannot. Of a request's rules, the strictest applies. `'fallback'` by default. */
  onStoreError?: StoreErrorPolicy;
  /** Replaces a refusal's body, and keeps its headers. */
  respond?: Respond<Req> | string | Readonly<Record<string, unknown>>;
}

/** Requests that no rule applies to. */
export interface ExemptOptions {
  /** Addresses, ranges such as `'10.0.0.0/8'`, `'loopback'` or `'private'`. */
  addresses?: readonly string[];
  /** Service tokens of 16 characters or more, or their SHA-256 digests in hexadecimal. */
  tokens?: readonly (string | { sha256: string })[];
  /** The header that carries a token. `'x-service-token'` by default. */
  header?: string;
}

/** How a process that cannot keep up chooses the requests to refuse. */
export interface ShedOptions<Req = unknown> {
  /** Gives a request's priority; `'normal'` by default. It is called before `identify`, and must not be async. */
  priority?: (request: Req, context: RequestContext) => Priority | Nothing;
  /** How long a request may queue under overload. `'50ms'` by default, and at least `'10ms'`. */
  maxDelay?: Duration;
}

/** The options that belong to a middleware as a whole. */
export interface MiddlewareOptions<Req = unknown> {
  /** Required with a `store`, where the same name means the same counters. */
  name?: string;
  /** Where counts are kept. By default, a memory store of the middleware's own. */
  store?: Store;
  /** Gives the caller that the application has verified, or nothing. Never return an unverified API key as an id. */
  identify?: Callback<Req, Caller | Nothing>;
  /** The number of proxies in front, or their ranges; `false` for none. By default, the framework's own setting. */
  trustProxy?: number | false | readonly string[];
  /** The header that those proxies write. `'x-forwarded-for'` by default. */
  proxyHeader?: string;
  /** Gives the address of the connection, in place of the framework's. */
  address?: (request: Req) => string | Nothing | PromiseLike<string | Nothing>;
  /** How many leading bits of an IPv6 address make one client. 56 by default. */
  ipv6Prefix?: number;
  /** Addresses and services that no rule applies to. */
  exempt?: ExemptOptions;
  /** Addresses and ranges that get 403, whatever the rules and exemptions. */
  refuse?: { addresses: readonly string[] };
  /** The limit on CORS preflights, which each rule counts apart, by address. By default, the rule's own. */
  preflight?: LimitSpec;
  /** `'legacy'` and at most one draft, or `false`. `['legacy', 'draft-8']` by default. */
  headers?: false | readonly HeaderStyle[];
  /** When this process cannot keep up, answers the excess with 503, before any rule is charged. */
  shed?: boolean | ShedOptions<Req>;
}

/** Several rules. All that match a request make one all-or-nothing decision. */
export interface RuleList<Req = unknown, Res = unknown>
  extends Pick<RuleOptions<Req, Res>, 'skip' | 'onStoreError' | 'respond'> {
  rules: readonly RuleOptions<Req, Res>[];
}

/** Options of `rateLimit`: one rule, `rules`, or only `shed`. With no type arguments, they suit every framework. */
export type RateLimitOptions<Req = unknown, Res = unknown> = MiddlewareOptions<Req> &
  (RuleOptions<Req, Res> | RuleList<Req, Res> | ShedOnly<Req>);

/** Load shedding with no limit. */
interface ShedOnly<Req> extends Pick<RuleOptions<Req>, 'respond'> {
  shed: boolean | ShedOptions<Req>;
}
