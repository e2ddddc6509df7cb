import { invalid } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { binding, type LimitStatus, type Reason } from '../limiter/decision.js';
import { toCost } from '../limiter/input.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import { type RuleResult, toRuleResult } from './events.js';
import type { Visit } from './request-context.js';
import { Charge } from './response/charges.js';
import { type HeaderSink, recordSink, type Styles } from './response/headers.js';
import { type Entry, limitsOf, writeHeaders } from './response/limit-headers.js';
import { type Refusal, refuse } from './response/refusal.js';
import type { Hit } from './rules/rule.js';
import type { HttpDecision, Respond } from './types.js';

/** What a check needs of the middleware that made it. */
export interface Checker<Req> {
  /** Its identity tells one middleware from another. */
  readonly origin: object;
  readonly styles: Styles | undefined;
  readonly respond: Respond<Req> | undefined;
  /** Whether any of its rules has a `cost`. */
  readonly hasCost: boolean;
  hasRule(name: string): boolean;
}

/** The decision on an address in `refuse`. */
const FORBIDDEN = {
  allowed: false,
  limit: 0,
  remaining: 0,
  retryAfterMs: Infinity,
  resetAfterMs: 0,
  reason: 'blocked',
  degraded: false,
} as const;

/** One middleware's decision on one request. Applications see it as an `HttpDecision`; the rest is for adapters. */
export class Check<Req = unknown, Res = unknown> implements HttpDecision {
  // Declared, not initialised, so that each is written once.
  declare readonly allowed: boolean;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly retryAfterMs: number;
  declare readonly resetAfterMs: number;
  declare readonly reason: Reason | undefined;
  declare readonly degraded: boolean;
  declare readonly name: string;
  declare tier: string | undefined;
  readonly #checker: Checker<Req>;
  readonly #visit: Visit<Req>;
  readonly #hits: readonly Hit<Req, Res>[];
  readonly #outcome: LimiterDecision | undefined;
  /** The hit whose limit binds. */
  readonly #bound: Hit<Req, Res> | undefined;
  /** Every check of the request, once there are several. */
  #stack: Check<Req, Res>[] | undefined;
  #charges: Charge<Req, Res>[] | undefined;

  /** With no `outcome`, and so no hits, it is the refusal of a listed address. */
  constructor(
    checker: Checker<Req>,
    visit: Visit<Req>,
    hits: readonly Hit<Req, Res>[],
    outcome: LimiterDecision | undefined,
  ) {
    const from = outcome ?? FORBIDDEN;
    const bound = hits.length === 1 ? hits[0] : hits.find(({ limitSet }) => limitSet === outcome?.limitSet);
    this.allowed = from.allowed;
    this.limit = from.limit;
    this.remaining = from.remaining;
    this.retryAfterMs = from.retryAfterMs;
    this.resetAfterMs = from.resetAfterMs;
    this.reason = from.reason;
    this.degraded = from.degraded;
    this.name = bound?.rule.name ?? 'refuse';
    this.tier = bound?.allowance.tier ?? (hits.length > 1 ? hits.find(hasTier)?.allowance.tier : undefined);
    this.#checker = checker;
    this.#visit = visit;
    this.#hits = hits;
    this.#outcome = outcome;
    this.#bound = bound;
  }

  /** Whether a middleware has already decided the request whose `rateLimit` is `earlier`. */
  static repeats(earlier: unknown, { origin }: { origin: object }): boolean {
    return earlier instanceof Check && earlier.#all.some((check) => check.#checker.origin === origin);
  }

  get limits(): LimitStatus[] {
    return this.#all.flatMap((check) => check.#entries.flatMap(limitsOf));
  }

  /** The status of a refusal, or 200. */
  get status(): number {
    if (this.allowed) return 200;
    if (this.#outcome === undefined) return 403;
    return this.reason === 'store-error' ? 503 : 429;
  }

  /** What each rule that applied said, shadows included. Built when read. */
  get rules(): RuleResult[] {
    const parts = this.#outcome?.parts ?? [];
    return this.#hits.map((hit, index) => toRuleResult(this.#visit, hit, parts[index]));
  }

  /** The hit whose limit binds, unless the address was refused. */
  get bound(): Hit<Req, Res> | undefined {
    return this.#bound;
  }

  /** What the request's `rateLimit` should be: the binding one of its checks. */
  get binding(): HttpDecision {
    return this.#stack === undefined ? this : binding(this.#stack);
  }

  /** Whether `finish` must be called, because a rule has `count`. */
  get awaitsResponse(): boolean {
    return this.allowed && this.#hits.some(isProvisional);
  }

  /** Joins the checks that other middleware made of the same request. `earlier` is its `rateLimit` so far. */
  stackOn(earlier: unknown): void {
    if (!(earlier instanceof Check)) return;
    const stack = [...earlier.#all, this];
    // Whichever binds, the request's `rateLimit` names the tier that its headers do.
    const tier = stack.find((check) => check.tier !== undefined)?.tier;
    for (const check of stack) {
      check.#stack = stack;
      check.tier ??= tier;
    }
  }

  /** Writes the limit's headers: those of the binding limit among all middleware that send any. */
  writeHeaders<Target>(sink: HeaderSink<Target>, target: Target): void {
    const { styles } = this.#checker;
    if (this.#stack === undefined) {
      if (styles !== undefined) writeHeaders(sink, target, styles, this.#entries);
    } else this.#writeStacked(sink, target);
  }

  /** The limit's headers, as an object. */
  headers(): Record<string, string> {
    const headers = {};
    this.writeHeaders(recordSink, headers);
    return headers;
  }

  /** The status, further headers and body for a request that is not allowed. */
  refusal(): MaybePromise<Refusal> {
    return refuse(this.#visit, this, this.status, this.#bound?.rule.respond ?? this.#checker.respond);
  }

  /**
   * Keeps or refunds the charges of `count` rules, once. No `status` means that the client went away.
   * It never throws or rejects, and makes no promise unless the store or a `count` function does.
   */
  finish(status: number | undefined, response: Res): MaybePromise<unknown> {
    if (!this.awaitsResponse) return undefined;
    const pending = this.#ownCharges.map((charge) => charge.finish(this.#visit, status, response));
    return pending.some(Boolean) ? Promise.all(pending) : undefined;
  }

  async settle(cost: number, rule?: string): Promise<boolean> {
    toCost(cost);
    const all = this.#all.flatMap((check) => (check.allowed ? check.#ownCharges : []));
    const chosen = all.filter(({ hit }) => (rule === undefined ? hit.rule.cost !== undefined : hit.rule.name === rule));
    if (rule !== undefined && !this.#all.some((check) => check.#checker.hasRule(rule))) {
      throw invalid('UNKNOWN_RULE', 'rule', rule, 'Pass the name of a rule that guards this request.');
    }
    const byCost = rule !== undefined || this.#all.some((check) => check.#checker.hasCost);
    const settled = await Promise.all((byCost ? chosen : all).map((charge) => charge.settle(cost)));
    return settled.includes(true);
  }

  /** Each writes its own styles, so that no header is left describing a limit that no longer binds. */
  #writeStacked<Target>(sink: HeaderSink<Target>, target: Target): void {
    const shown = this.#all.filter((check) => check.#checker.styles !== undefined);
    const entries = shown.flatMap((check) => check.#entries);
    for (const check of shown) writeHeaders(sink, target, check.#checker.styles as Styles, entries);
  }

  get #all(): readonly Check<Req, Res>[] {
    return this.#stack ?? [this];
  }

  /** The enforced rules' parts. */
  get #entries(): Entry[] {
    const hits = this.#hits;
    const outcome = this.#outcome as LimiterDecision;
    return hits.length === 1 && !hits[0].limitSet.shadow ? [{ hit: hits[0], part: outcome }] : enforced(hits, outcome);
  }

  get #ownCharges(): Charge<Req, Res>[] {
    this.#charges ??= this.#hits.map((hit, index) => new Charge(hit, (this.#outcome as LimiterDecision).parts[index]));
    return this.#charges;
  }
}

function enforced<Req, Res>(hits: readonly Hit<Req, Res>[], outcome: LimiterDecision): Entry[] {
  return hits.map((hit, index) => ({ hit, part: outcome.parts[index] })).filter(({ hit }) => !hit.limitSet.shadow);
}

function hasTier<Req, Res>({ allowance, limitSet }: Hit<Req, Res>): boolean {
  return allowance.tier !== undefined && !limitSet.shadow;
}

function isProvisional<Req, Res>({ limitSet }: Hit<Req, Res>): boolean {
  return limitSet.provisional;
}
