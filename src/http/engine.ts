import { type Duration, parseDuration } from '../common/duration.js';
import type { Emitter, Listener } from '../common/emitter.js';
import { invalid, show } from '../common/errors.js';
import { listen } from '../common/listen.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { MAX_BLOCKS, unblock } from '../limiter/blocks.js';
import { decideAll } from '../limiter/decide.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import type { BlocksOptions } from '../limiter/types.js';
import type { Store } from '../stores/store.js';
import { byClient, ruleBlocks } from './blocks.js';
import { type Claims, claimOfRule, isRejection, resolveClaims } from './claims.js';
import { ClientCounters, clientOf, hasKnownRoutes, toSubject } from './client-counters.js';
import type { ClientBlock, Controls, PeekDecision, Subject } from './controls.js';
import { LazyRequestEvent, type RateLimitEvents } from './events.js';
import type { Recognition } from './identity/recognize.js';
import type { Reader } from './reader.js';
import { LazyContext } from './request-context.js';
import { RequestDecision } from './request-decision.js';
import { HUNG_UP, NO_RULE, type Rejection } from './response/refusal.js';
import { type Description, descriptionOf } from './rules/describe.js';
import type { RulePart } from './rules/part.js';
import type { Rule, RuleClaim } from './rules/rule.js';
import { RuleSet } from './rules/rule-set.js';
import { type EngineSettings, toSettings } from './settings.js';
import { endWatcher, type Shedding } from './shed/index.js';
import type { Priority } from './shed/queue.js';
import type { ReportEnd } from './shed/shedder.js';
import type { Id, RateLimitOptions } from './types.js';

/** Shorter than the longest name of a rule, to leave room for a number after it. */
const MAX_ROUTE_NAME_LENGTH = 190;

/** Undefined where there is nothing to decide: the request is exempt, covered by no rule, or already decided. */
export type MaybeDecision<Req, Res> = MaybePromise<RequestDecision<Req, Res> | undefined>;

/** A request while it is being decided. */
interface Pending<Req, Res> {
  readonly context: LazyContext<Req>;
  /** The decision of the last middleware that the request met before this one. */
  readonly earlier: RequestDecision<Req, Res> | undefined;
  /** Set only if somebody listens for events. */
  readonly startedAt: number | undefined;
}

/** Makes the engine of one middleware. Wrong options throw here. */
export function createEngine<Req, Res>(options: RateLimitOptions<Req, Res>, reader: Reader<Req>): Engine<Req, Res> {
  return new Engine(toSettings(options, reader));
}

/**
 * Decides requests by rules, for any framework. A decision has two halves, and each may have to wait: finding the claims
 * waits for async callbacks, and deciding them waits for a remote store. If neither waits, no promise is made.
 */
export class Engine<Req, Res = unknown> implements Controls<Req> {
  readonly store: Store;
  readonly #settings: EngineSettings<Req, Res>;
  readonly #events: Emitter<RateLimitEvents>;
  /** The middleware's rules by name, those of its routes included. */
  readonly #rules: Map<string, Rule<Req, Res>>;

  /** Use `createEngine`. `parent` is the engine that a route's rules are added to. */
  constructor(settings: EngineSettings<Req, Res>, parent?: Engine<Req, Res>) {
    this.store = settings.store;
    this.#settings = settings;
    this.#events = settings.events;
    this.#rules = parent === undefined ? new Map() : parent.#rules;
    for (const rule of settings.ruleSet.rules) this.#rules.set(rule.name, rule);
  }

  /** Whether it calls a function of the application's that may need the request's body or its user. */
  get hasCallbacks(): boolean {
    const { identify, skip, ruleSet } = this.#settings;
    return identify !== undefined || skip !== undefined || ruleSet.hasCallbacks;
  }

  /**
   * Decides a request and charges it. `earlier` is the decision that other middleware, or this one, has already made.
   * If a callback throws, this throws or rejects too, and nothing is charged.
   */
  check(request: Req, earlier?: RequestDecision<Req, Res>): MaybeDecision<Req, Res> {
    const settings = this.#settings;
    if (earlier?.stack.some((decision) => decision.settings.id === settings.id)) return undefined;
    const startedAt = this.#events.listening ? performance.now() : undefined;
    const context = new LazyContext(settings, request);
    const pending = { context, earlier, startedAt };
    settings.inspect?.(context, settings.ruleSet);
    if (settings.shedding === undefined) return this.#applyRules(pending);

    const priority = settings.shedding.priorityOf(context);
    const admitted = settings.shedding.tryAdmit(context);
    if (admitted === false) return this.#queue(pending, settings.shedding, priority);
    return admitted === true ? this.#applyRules(pending) : this.#applyRulesAndWatch(pending, admitted);
  }

  /** Decides a request that the process has no room for yet. */
  async #queue(
    pending: Pending<Req, Res>,
    shedding: Shedding<Req>,
    priority: Priority,
  ): Promise<RequestDecision<Req, Res> | undefined> {
    const { context } = pending;
    const { address, isExempt, isRefused } = this.#settings;
    if (address !== undefined) context.setPeer(await address(context.request));
    context.pinAddress();
    if (isRefused?.(context) || isExempt?.(context)) return this.#applyRules(pending);

    const outcome = await shedding.wait(context, priority);
    // The time in the queue is no part of the time to decide.
    const resumed = { ...pending, startedAt: this.#events.listening ? performance.now() : undefined };
    if (typeof outcome !== 'function') return this.#conclude(resumed, [], outcome);
    if (!context.reader.hasHungUp?.(context.request)) return this.#applyRulesAndWatch(resumed, outcome);
    outcome(false);
    return new RequestDecision(this.#settings, context, [], HUNG_UP);
  }

  /** Applies the rules, and makes sure that the shedder hears of the request's end, however that comes. */
  #applyRulesAndWatch(pending: Pending<Req, Res>, report: ReportEnd): MaybeDecision<Req, Res> {
    const watch = (made: RequestDecision<Req, Res> | undefined): RequestDecision<Req, Res> => {
      const decision = made ?? new RequestDecision(this.#settings, pending.context, [], NO_RULE);
      if (decision.allowed) decision.watch(endWatcher(report));
      else report(false);
      return decision;
    };
    const fail = (error: unknown): never => {
      report(false);
      throw error;
    };
    try {
      const made = this.#applyRules(pending);
      return made instanceof Promise ? made.then(watch, fail) : watch(made);
    } catch (error) {
      return fail(error);
    }
  }

  #applyRules(pending: Pending<Req, Res>): MaybeDecision<Req, Res> {
    const claims = resolveClaims(this.#settings, pending.context);
    if (!(claims instanceof Promise)) return this.#decide(pending, claims);
    pending.context.pinAddress();
    return claims.then((resolved) => this.#decide(pending, resolved));
  }

  #decide(pending: Pending<Req, Res>, claims: Claims<Req, Res>): MaybeDecision<Req, Res> {
    // Without its address the request would get a counter that is not its own, and pass `refuse`.
    if (pending.context.isAddressLost) return new RequestDecision(this.#settings, pending.context, [], HUNG_UP);
    if (isRejection(claims)) return this.#conclude(pending, [], claims);
    if (claims.length === 0) return undefined;
    const whole = decideAll(claims, true);
    if (whole instanceof Promise) return whole.then((made) => this.#conclude(pending, toParts(claims, made), made));
    return this.#conclude(pending, toParts(claims, whole), whole);
  }

  #conclude(
    { context, earlier, startedAt }: Pending<Req, Res>,
    parts: readonly RulePart<Req, Res>[],
    whole: LimiterDecision | Rejection,
  ): RequestDecision<Req, Res> {
    const decision = new RequestDecision(this.#settings, context, parts, whole);
    if (startedAt !== undefined) this.#emit(new LazyRequestEvent(context, decision, performance.now() - startedAt));
    if (earlier !== undefined) {
      const stack = [...earlier.stack, decision];
      for (const each of stack) each.stack = stack;
    }
    return decision;
  }

  #emit(event: LazyRequestEvent<Req, Res>): void {
    this.#events.emit('decision', event);
    if (!event.decision.allowed) this.#events.emit('refusal', event);
    if (event.hasShadowRefusal) this.#events.emit('shadow', event);
  }

  /** The same middleware with a route's rules added, in one decision. A rule without a name takes `route`. */
  with(rules: unknown, route: string): Engine<Req, Res> {
    const named = [rules].flat().map((rule, index) => {
      const name = `${route.slice(0, MAX_ROUTE_NAME_LENGTH)}${index > 0 ? ` ${index + 1}` : ''}`;
      return typeof rule === 'object' && rule !== null ? { name, ...rule } : rule;
    });
    return this.#derive([...this.#settings.ruleSet.rules, ...this.#settings.toRules(`${route}: rateLimit`, named)]);
  }

  /** The same middleware, for a framework that knows where it is mounted only when it is set up. */
  mountedAt(mount: string): Engine<Req, Res> {
    const reader = { ...this.#settings.reader, mount: (): string => mount };
    return this.#derive(this.#settings.ruleSet.rules, { ...this.#settings, reader });
  }

  /** The same middleware for a route that opts out of its rules, and so is never shed. `refuse` still applies. */
  withoutRules(): Engine<Req, Res> {
    return this.#derive([], { ...this.#settings, shedding: undefined });
  }

  /** The same middleware with only the rules that need no callback, to which every caller is anonymous. */
  withoutCallbacks(): Engine<Req, Res> {
    const rules = this.#settings.ruleSet.rules.filter((rule) => !rule.hasCallbacks);
    return this.#derive(rules, { ...this.#settings, identify: undefined, skip: undefined });
  }

  async peek(rule: string, subject: Id | Subject<Req>): Promise<PeekDecision> {
    return (await this.#counters(rule, subject)).peek();
  }

  async reset(rule: string, subject: Id | Subject<Req>): Promise<void> {
    await (await this.#counters(rule, subject)).reset();
  }

  async block(rule: string, subject: Id | Subject<Req>, duration: Duration): Promise<void> {
    await (await this.#counters(rule, subject)).block(parseDuration('duration', duration));
  }

  async unblock(name: string, given: Id | Subject<Req>): Promise<void> {
    const rule = this.#rule(name);
    const subject = toSubject(rule, given);
    const isOneClient = subject.request === undefined && subject.method === undefined && subject.route === undefined;
    const keys = new Set<string>();
    if (isOneClient && rule.per.length > 0) {
      // Only the store knows which routes the client has called.
      const client = clientOf(subject, this.#settings);
      for (const block of await ruleBlocks(this.store, [rule], { max: MAX_BLOCKS }))
        if (block.client === client) keys.add(block.key);
    }
    if (!isOneClient || hasKnownRoutes(rule, this.#settings))
      for (const key of (await this.#counters(name, given)).keys) keys.add(key);
    await Promise.all([...keys].map((key) => unblock(rule.limitSetFor, key)));
  }

  async blocks(options?: BlocksOptions): Promise<ClientBlock[]> {
    return byClient(await ruleBlocks(this.store, [...this.#rules.values()], options));
  }

  on<Name extends keyof RateLimitEvents>(name: Name, listener: Listener<RateLimitEvents[Name]>): () => void {
    return listen(this.#events, this.store, name, listener);
  }

  describe(): Description {
    const { name, shedding } = this.#settings;
    const held = this.store.heldSlots();
    const rules = [...this.#rules.values()].map((rule) => descriptionOf(rule, held.get(rule.storedName)));
    return shedding === undefined ? { name, rules } : { name, rules, shed: { maxDelayMs: shedding.maxDelayMs } };
  }

  recognize(text: string): Promise<Recognition> {
    return this.#settings.recognize(text);
  }

  #derive(rules: readonly Rule<Req, Res>[], settings = this.#settings): Engine<Req, Res> {
    return new Engine({ ...settings, ruleSet: new RuleSet(rules) }, this);
  }

  #rule(name: string): Rule<Req, Res> {
    const rule = this.#rules.get(name);
    if (rule !== undefined) return rule;
    throw invalid('UNKNOWN_RULE', 'rule', name, `Pass one of: ${[...this.#rules.keys()].map(show).join(', ')}.`);
  }

  async #counters(name: string, given: Id | Subject<Req>): Promise<ClientCounters<Req, Res>> {
    const rule = this.#rule(name);
    const subject = toSubject(rule, given);
    if (subject.request === undefined) return ClientCounters.of(rule, subject, this.#settings);
    const context = new LazyContext(this.#settings, subject.request);
    return ClientCounters.ofClaim(await claimOfRule(this.#settings, rule, context));
  }
}

/** Pairs each claim with its part of the limiter's decision. */
function toParts<Req, Res>(claims: readonly RuleClaim<Req, Res>[], whole: LimiterDecision): RulePart<Req, Res>[] {
  const { parts } = whole;
  if (claims.length === 1) return [{ claim: claims[0], decision: parts[0] }];
  return claims.map((claim, index) => ({ claim, decision: parts[index] }));
}
