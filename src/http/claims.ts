import type { MaybePromise } from '../common/maybe-promise.js';
import type { LazyContext } from './request-context.js';
import { FORBIDDEN, type Rejection } from './response/refusal.js';
import type { Rule, RuleClaim } from './rules/rule.js';
import { type Match, RuleSet } from './rules/rule-set.js';
import type { EngineSettings } from './settings.js';
import { isThenable } from './user-input.js';

// The first half of a decision: finding what each rule would charge, and to whom. The store is not asked here.

/** What the rules claim of a request, which may be nothing; or why it is turned away before any rule. */
export type Claims<Req, Res> = readonly RuleClaim<Req, Res>[] | Rejection;

/** Whether the request is turned away before any rule. */
export function isRejection<Req, Res>(claims: Claims<Req, Res>): claims is Rejection {
  return !Array.isArray(claims);
}

/** Finds a request's claims. It makes a promise only if one of the application's callbacks does. */
export function resolveClaims<Req, Res>(
  settings: EngineSettings<Req, Res>,
  context: LazyContext<Req>,
): MaybePromise<Claims<Req, Res>> {
  const { address, skip, ruleSet } = settings;
  if (address !== undefined || skip !== undefined || ruleSet.hasCallbacks)
    return run(claimsByCallbacks(settings, context));

  // Most middleware has no callback but `identify`. This shorter path saves them a tenth of their time.
  if (settings.isRefused?.(context)) return FORBIDDEN;
  const matches = matchRules(settings, context);
  if (matches.length === 0) return [];
  const caller = askCaller(settings, context);
  if (isThenable(caller)) return Promise.resolve(caller).then((found) => fixedClaims(context, matches, found));
  return fixedClaims(context, matches, caller);
}

/** The claims of rules that have no callbacks. */
function fixedClaims<Req, Res>(
  context: LazyContext<Req>,
  matches: readonly Match<Req, Res>[],
  caller: unknown,
): RuleClaim<Req, Res>[] {
  context.setCaller(caller);
  // Made at its full size, which costs less than growing it.
  const claims = new Array<RuleClaim<Req, Res>>(matches.length);
  for (let at = 0; at < matches.length; at++) {
    const { rule, pattern } = matches[at];
    claims[at] = rule.claim(context, pattern, undefined, undefined, rule.askCost(context));
  }
  return claims;
}

/**
 * The same steps, with the callbacks between them. Read `yield` as `await`: a generator can wait as an async function
 * does, but makes no promise when it need not. Only thenables are yielded, because each `yield` takes time.
 */
function* claimsByCallbacks<Req, Res>(
  settings: EngineSettings<Req, Res>,
  context: LazyContext<Req>,
): Generator<PromiseLike<unknown>, Claims<Req, Res>, unknown> {
  const { request } = context;
  const peer = settings.address?.(request);
  if (peer !== undefined) context.setPeer(isThenable(peer) ? yield peer : peer);
  if (settings.isRefused?.(context)) return FORBIDDEN;
  const matches = matchRules(settings, context);
  if (matches.length === 0) return [];

  const caller = askCaller(settings, context);
  context.setCaller(isThenable(caller) ? yield caller : caller);
  const skipsAll = settings.skip?.(request, context);
  if (isThenable(skipsAll) ? yield skipsAll : skipsAll) return [];

  // The callbacks run one at a time, so that one that fails leaves none running.
  const claims = new Array<RuleClaim<Req, Res>>(matches.length);
  let count = 0;
  for (let at = 0; at < matches.length; at++) {
    const { rule, pattern } = matches[at];
    const skips = rule.skip?.(request, context);
    if (isThenable(skips) ? yield skips : skips) continue;
    let limit = rule.askLimit(context);
    if (isThenable(limit)) limit = yield limit;
    let key = rule.askKey(context);
    if (isThenable(key)) key = yield key;
    let cost = rule.askCost(context);
    if (isThenable(cost)) cost = yield cost;
    claims[count++] = rule.claim(context, pattern, limit, key, cost);
  }
  return count === claims.length ? claims : claims.slice(0, count);
}

/** Runs a generator to its end, and resumes it with the value of each thenable that it yields. */
function run<Result>(steps: Generator<PromiseLike<unknown>, Result, unknown>, input?: unknown): MaybePromise<Result> {
  const step = steps.next(input);
  return step.done ? step.value : Promise.resolve(step.value).then((value) => run(steps, value));
}

/** What one rule would claim of a request, even one that is exempt or skipped. For `peek`, `reset` and `block`. */
export async function claimOfRule<Req, Res>(
  settings: EngineSettings<Req, Res>,
  rule: Rule<Req, Res>,
  context: LazyContext<Req>,
): Promise<RuleClaim<Req, Res>> {
  if (settings.address !== undefined) context.setPeer(await settings.address(context.request));
  context.pinAddress();
  context.setCaller(await askCaller(settings, context));
  const pattern = new RuleSet([rule]).match(context)[0]?.pattern;
  const limit = await rule.askLimit(context);
  return rule.claim(context, pattern, limit, await rule.askKey(context), await rule.askCost(context));
}

/** The rules that apply to a request: those that cover it, unless it is exempt. */
function matchRules<Req, Res>(
  { ruleSet, isExempt }: EngineSettings<Req, Res>,
  context: LazyContext<Req>,
): readonly Match<Req, Res>[] {
  const matches = ruleSet.match(context);
  return matches.length > 0 && isExempt?.(context) ? [] : matches;
}

/** What `identify` gives, not yet awaited or checked. A preflight has no credentials, so it has no caller. */
function askCaller<Req, Res>({ identify, reader }: EngineSettings<Req, Res>, context: LazyContext<Req>): unknown {
  if (context.isPreflight) return undefined;
  return reader.givenCaller?.(context.request) ?? identify?.(context.request, context);
}
