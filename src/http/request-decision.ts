import { brand } from '../common/brand.js';
import { invalid } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { binding, type LimitStatus, type Reason } from '../limiter/decision.js';
import { toCost } from '../limiter/input.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import type { LazyContext } from './request-context.js';
import { Charge } from './response/charges.js';
import { type HeaderSink, recordSink } from './response/headers.js';
import { Lifecycle, type RequestWatcher } from './response/lifecycle.js';
import { writeLimitHeaders } from './response/limit-headers.js';
import { type Refusal, type Rejection, type Shed, toRefusal } from './response/refusal.js';
import { slotWatcher } from './response/slots.js';
import { bindingPart, isEnforced, namedLimits, type RulePart, shownTier } from './rules/part.js';
import { RulePartResult, type RuleResult } from './rules/result.js';
import type { EngineSettings } from './settings.js';
import type { HttpDecision } from './types.js';

/**
 * One middleware's decision on one request. Applications see it as an `HttpDecision`, and the rest is for adapters.
 * That rest is behind getters, so that it stays out of the decision's JSON.
 */
export class RequestDecision<Req = unknown, Res = unknown> implements HttpDecision {
  static {
    brand(RequestDecision, 'RequestDecision');
  }

  // Declared, not initialised, so that each is written once.
  declare readonly allowed: boolean;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly used: number;
  declare readonly retryAfterMs: number;
  declare readonly resetAfterMs: number;
  declare readonly reason: Reason | undefined;
  declare readonly degraded: boolean;
  declare readonly name: string;
  declare tier: string | undefined;
  readonly #settings: EngineSettings<Req, Res>;
  readonly #context: LazyContext<Req>;
  readonly #parts: readonly RulePart<Req, Res>[];
  readonly #enforcedParts: readonly RulePart<Req, Res>[];
  readonly #bindingPart: RulePart<Req, Res> | undefined;
  readonly #rejection: Rejection | undefined;
  #stack: readonly RequestDecision<Req, Res>[] | undefined;
  #charges: Charge<Req, Res>[] | undefined;
  #lifecycle: Lifecycle<Res> | undefined;

  /** `whole` is the limiter's decision over all the `parts`; or, if there are none, the rejection. */
  constructor(
    settings: EngineSettings<Req, Res>,
    context: LazyContext<Req>,
    parts: readonly RulePart<Req, Res>[],
    whole: LimiterDecision | Rejection,
  ) {
    const enforced = settings.ruleSet.hasShadow ? parts.filter(isEnforced) : parts;
    const part: RulePart<Req, Res> | undefined = bindingPart(enforced) ?? parts[0];
    this.allowed = whole.allowed;
    this.limit = whole.limit;
    this.remaining = whole.remaining;
    this.used = whole.used;
    this.retryAfterMs = whole.retryAfterMs;
    this.resetAfterMs = whole.resetAfterMs;
    this.reason = whole.reason;
    this.degraded = whole.degraded;
    this.name = part?.claim.rule.name ?? whole.name;
    this.tier = shownTier(part, enforced)?.name;
    this.#settings = settings;
    this.#context = context;
    this.#parts = parts;
    this.#enforcedParts = enforced;
    this.#bindingPart = part;
    this.#rejection = part === undefined ? (whole as Rejection) : undefined;
    if (whole.allowed && settings.ruleSet.hasCount) {
      for (const charge of this.charges) if (charge.rule.count !== 'all') this.watch(charge);
    }
    for (const { decision } of parts) if (decision.tookSlots) this.watch(slotWatcher(decision));
  }

  get limits(): LimitStatus[] {
    const parts = this.stack.flatMap(({ enforcedParts }) => enforcedParts);
    return parts.flatMap(({ claim, decision }) => namedLimits(decision, claim.policyHeader));
  }

  get soft(): true | undefined {
    return this.#bindingPart?.decision.soft;
  }

  /** The status of a refusal, or 200. */
  get status(): number {
    if (this.allowed) return 200;
    return this.#rejection?.status ?? (this.reason === 'store-error' ? 503 : 429);
  }

  /** Set if the request was shed. */
  get shed(): Shed | undefined {
    return this.#rejection?.shed;
  }

  /** Whether no rule applied, and the decision only carries a lifecycle. The application never sees such a one. */
  get isOnlyWatched(): boolean {
    return this.allowed && this.#parts.length === 0;
  }

  /** What each rule that applied said, shadows included. Built when read. */
  get rules(): RuleResult[] {
    return this.#parts.map((part) => new RulePartResult(this.#context, part));
  }

  /** The request that was decided. */
  get request(): Req {
    return this.#context.request;
  }

  /** The settings of the middleware that decided. */
  get settings(): EngineSettings<Req, Res> {
    return this.#settings;
  }

  /** One part for each rule that applied, in the order of the rules. A rejection has none. */
  get parts(): readonly RulePart<Req, Res>[] {
    return this.#parts;
  }

  /** The parts of the rules that are not shadows. */
  get enforcedParts(): readonly RulePart<Req, Res>[] {
    return this.#enforcedParts;
  }

  /** The part that the decision's fields describe. */
  get bindingPart(): RulePart<Req, Res> | undefined {
    return this.#bindingPart;
  }

  /** The decisions of every middleware that the request has met, in order, this one included. */
  get stack(): readonly RequestDecision<Req, Res>[] {
    return this.#stack ?? [this];
  }

  set stack(stack: readonly RequestDecision<Req, Res>[]) {
    this.#stack = stack;
    // Whichever decision is the binding one, it must name the same tier as the headers.
    const parts = stack.flatMap(({ enforcedParts }) => enforcedParts);
    this.tier ??= shownTier(this.#bindingPart, parts)?.name;
  }

  /** What the request's `rateLimit` should be: the binding decision of its stack. */
  get binding(): HttpDecision {
    return this.#stack === undefined ? this : binding(this.#stack);
  }

  /** What each rule charged. A refused request has no charges. */
  get charges(): readonly Charge<Req, Res>[] {
    this.#charges ??= this.allowed
      ? this.#parts.map((part) => new Charge(this.#settings.events, this.#context, part))
      : [];
    return this.#charges;
  }

  /** Where the adapter must report how the request ends. Undefined if nothing watches it, which saves that work. */
  get lifecycle(): Lifecycle<Res> | undefined {
    return this.#lifecycle;
  }

  /** Has `watcher` told how an allowed request ends. Call it before the adapter gets the decision. */
  watch(watcher: RequestWatcher<Res>): void {
    // A watcher may read the context after the connection has closed.
    this.#context.pinAddress();
    this.#lifecycle ??= new Lifecycle();
    this.#lifecycle.watch(watcher);
  }

  /** Writes the limit headers. They describe the binding limit among all the middleware that send headers. */
  writeHeaders<Target>(sink: HeaderSink<Target>, target: Target): void {
    if (this.#stack === undefined) {
      const { styles } = this.#settings;
      if (styles !== undefined) writeLimitHeaders(sink, target, styles, this.#enforcedParts);
      return;
    }
    // The styles of every middleware are written again, so that no header describes a limit that no longer binds.
    const parts = this.#stack.flatMap(({ settings, enforcedParts }) => (settings.styles ? enforcedParts : []));
    for (const { settings } of this.#stack) {
      if (settings.styles !== undefined) writeLimitHeaders(sink, target, settings.styles, parts);
    }
  }

  /** The limit headers, as an object. */
  headers(): Record<string, string> {
    const headers = {};
    this.writeHeaders(recordSink, headers);
    return headers;
  }

  /** The status, further headers and body for a request that is not allowed. */
  refusal(): MaybePromise<Refusal> {
    const respond = this.#bindingPart?.claim.rule.respond ?? this.#settings.respond;
    return toRefusal(this.#context, this, this.status, respond);
  }

  /** Reports the end of a request that is already over, such as a line of a log. No `status` means that it was abandoned. */
  finish(status: number | undefined, response: Res): MaybePromise<unknown> {
    if (status !== undefined) this.#lifecycle?.responded(status, response);
    return this.#lifecycle?.ended(status === undefined ? 'abandoned' : 'finished');
  }

  async settle(cost: number, name?: string): Promise<boolean> {
    toCost(cost);
    const rules = this.stack.flatMap(({ settings }) => settings.ruleSet.rules);
    const chosen = rules.filter((rule) => (name === undefined ? rule.cost !== undefined : rule.name === name));
    if (name !== undefined && chosen.length === 0) {
      throw invalid(
        'UNKNOWN_RULE',
        'rule',
        name,
        'Pass the name of a rule of the middleware that decided this request.',
      );
    }
    const all = this.stack.flatMap(({ charges }) => charges);
    const charges = chosen.length === 0 ? all : all.filter(({ rule }) => chosen.includes(rule));
    return (await Promise.all(charges.map((charge) => charge.settle(cost)))).includes(true);
  }
}
