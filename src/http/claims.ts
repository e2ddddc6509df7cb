import type { MaybePromise } from '../common/maybe-promise.js';
import { toCost } from '../limiter/input.js';
import { keyClient } from './identity/client-key.js';
import type { LazyContext } from './request-context.js';
import { FORBIDDEN, type Rejection } from './response/refusal.js';
import type { Rule, RuleClaim } from './rules/rule.js';
import { type Match, RuleSet } from './rules/rule-set.js';
import type { RuleLimits } from './rules/tier.js';
import type { EngineSettings } from './settings.js';
import { runSteps, type Steps } from './steps.js';
import { isNothing } from './user-input.js';

// The first half of a decision: finding what each rule would charge, and to whom. The store is not asked here.

/** What the rules claim of a request, which may be nothing; or why it is turned away before any rule. */
export type Claims<Req, Res> = readonly RuleClaim<Req, Res>[] | Rejection;

/** Finds a request's claims. It makes a promise only if one of the application's callbacks does. */
export function resolveClaims<Req, Res>(
  settings: EngineSettings<Req, Res>,
  context: LazyContext<Req>,
): MaybePromise<Claims<Req, Res>> {
  if (settings.hasCallbacks || settings.address !== undefined) return runSteps(claimsByCallbacks(settings, context));
  if (settings.isRefused?.(context)) return FORBIDDEN;
  const matches = matchRules(settings, context);
  if (matches.length > 0) context.setCaller(findCaller(settings, context));
  // Made at its full size, which costs less than growing it.
  const claims = new Array<RuleClaim<Req, Res>>(matches.length);
  for (let at = 0; at < matches.length; at++) claims[at] = fixedClaim(matches[at], context);
  return claims;
}

/** The same steps, with the callbacks between them. They run one at a time, so one that fails leaves none running. */
function* claimsByCallbacks<Req, Res>(
  settings: EngineSettings<Req, Res>,
  context: LazyContext<Req>,
): Steps<Claims<Req, Res>> {
  const { address, skip } = settings;
  const { request } = context;
  if (address !== undefined) context.setPeer(yield address(request));
  if (settings.isRefused?.(context)) return FORBIDDEN;
  const matches = matchRules(settings, context);
  if (matches.length === 0) return [];

  const caller = findCaller(settings, context);
  if (caller !== undefined) context.setCaller(yield caller);
  if (skip !== undefined && (yield skip(request, context))) return [];

  const claims: RuleClaim<Req, Res>[] = [];
  for (let at = 0; at < matches.length; at++) {
    const match = matches[at];
    const { skip: skipRule, hasCallbacks } = match.rule;
    if (skipRule !== undefined && (yield skipRule(request, context))) continue;
    claims.push(hasCallbacks ? yield* claimByCallbacks(match, context) : fixedClaim(match, context));
  }
  return claims;
}

/** What one rule would claim of a request, even one that is exempt or skipped. For `peek`, `reset` and `block`. */
export async function claimOfRule<Req, Res>(
  settings: EngineSettings<Req, Res>,
  rule: Rule<Req, Res>,
  context: LazyContext<Req>,
): Promise<RuleClaim<Req, Res>> {
  if (settings.address !== undefined) context.setPeer(await settings.address(context.request));
  context.setCaller(await findCaller(settings, context));
  const pattern = new RuleSet([rule]).match(context)[0]?.pattern;
  return runSteps(claimByCallbacks({ rule, pattern }, context));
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
function findCaller<Req, Res>({ identify, reader }: EngineSettings<Req, Res>, context: LazyContext<Req>): unknown {
  if (context.isPreflight) return undefined;
  return reader.givenCaller?.(context.request) ?? identify?.(context.request, context);
}

/** The claim of a rule that has no callbacks. */
function fixedClaim<Req, Res>({ rule, pattern }: Match<Req, Res>, context: LazyContext<Req>): RuleClaim<Req, Res> {
  const tier = rule.tierOf(context);
  return rule.claim(context, pattern, tier, tier.limits as RuleLimits, context.client, rule.costOf(context) as number);
}

/** The claim of a rule whose `limit`, `key` or `cost` may be a function. */
function* claimByCallbacks<Req, Res>(
  { rule, pattern }: Pick<Match<Req, Res>, 'rule' | 'pattern'>,
  context: LazyContext<Req>,
): Steps<RuleClaim<Req, Res>> {
  const { request } = context;
  const { key } = rule;
  const tier = rule.tierOf(context);
  let { limits } = tier;
  if (typeof limits === 'function') limits = rule.limitsFor(yield limits(request, context), "limit's result");

  // A preflight has neither the credentials nor the body that `key` reads.
  const keyValue = key === undefined || context.isPreflight ? undefined : yield key(request, context);
  const client = isNothing(keyValue) ? context.client : keyClient(keyValue);

  let cost = rule.costOf(context);
  if (typeof cost === 'function') cost = toCost(yield cost(request, context));
  return rule.claim(context, pattern, tier, limits, client, cost);
}
