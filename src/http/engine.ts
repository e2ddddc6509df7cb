import { type Duration, parseDuration } from '../common/duration.js';
import { Emitter, type Listener } from '../common/emitter.js';
import { invalid, show } from '../common/errors.js';
import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import { oneOf } from '../common/options.js';
import { decideAll } from '../limiter/decide.js';
import type { Key } from '../limiter/input.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import type { Store, StoreEvents } from '../stores/store.js';
import { Counters, toSubject } from './client-counters.js';
import type { Controls, PeekDecision, Subject } from './controls.js';
import { CheckEvent, type RateLimitEvents } from './events.js';
import type { Reader } from './reader.js';
import { Visit } from './request-context.js';
import { Check } from './request-decision.js';
import { type Description, describeRule } from './rules/describe.js';
import type { Hit, Rule } from './rules/rule.js';
import { claimAll, type Match, RuleBook } from './rules/rule-set.js';
import { type Setup, toSetup, withRules } from './settings.js';
import type { RateLimitOptions } from './types.js';
import { adopt, isNothing } from './user-input.js';

const OWN_EVENTS = ['decision', 'refusal', 'shadow'] as const;
const STORE_EVENTS: readonly string[] = ['down', 'up', 'error'];

/** Leaves room within a name's greatest length for the number of a route's second rule. */
const MAX_ROUTE_NAME_LENGTH = 190;

/** A check, or undefined where there is nothing to decide: the request is exempt, uncovered, or already decided. */
export type Checked<Req, Res> = MaybePromise<Check<Req, Res> | undefined>;

/** Makes the engine of one middleware. Wrong options throw here. */
export function createEngine<Req, Res>(options: RateLimitOptions<Req, Res>, reader: Reader<Req>): Engine<Req, Res> {
  return new Engine(toSetup(options, reader));
}

/**
 * Decides requests by rules, for any framework. Each step hands on to the next at once unless a callback
 * or the store gave a promise, so synchronous callbacks on the memory store make none.
 */
export class Engine<Req, Res = unknown> implements Controls<Req> {
  readonly store: Store;
  readonly #setup: Setup<Req, Res>;
  readonly #events: Emitter<RateLimitEvents>;
  /** The middleware's rules by name, those of its routes included. */
  readonly #rules: Map<string, Rule<Req, Res>>;

  /** Use `createEngine`. `parent` is the engine that a route's rules are added to. */
  constructor(setup: Setup<Req, Res>, parent?: Engine<Req, Res>) {
    this.store = setup.store;
    this.#setup = setup;
    this.#events = parent === undefined ? new Emitter(OWN_EVENTS) : parent.#events;
    this.#rules = parent === undefined ? new Map() : parent.#rules;
    for (const rule of setup.book.rules) this.#rules.set(rule.name, rule);
  }

  /** Whether it calls a function of the application's, which may need the request's body or its user. */
  get hasCallbacks(): boolean {
    const { identify, skip, book } = this.#setup;
    return identify !== undefined || skip !== undefined || book.rules.some((rule) => rule.hasCallbacks);
  }

  /** The same middleware with a route's rules added, in one decision. A rule without a name takes `route`. */
  with(rules: unknown, route: string): Engine<Req, Res> {
    const named = [rules].flat().map((rule, index) => {
      const name = `${route.slice(0, MAX_ROUTE_NAME_LENGTH)}${index > 0 ? ` ${index + 1}` : ''}`;
      return typeof rule === 'object' && rule !== null ? { name, ...rule } : rule;
    });
    return this.#derive([...this.#setup.book.rules, ...this.#setup.toRules(`${route}: rateLimit`, named)]);
  }

  /** The same middleware for a route that opts out of its rules. `refuse` still applies. */
  withoutRules(): Engine<Req, Res> {
    return this.#derive([]);
  }

  /** The same middleware with only the rules that need no callback, to which every caller is anonymous. */
  withoutCallbacks(): Engine<Req, Res> {
    const rules = this.#setup.book.rules.filter((rule) => !rule.hasCallbacks);
    return this.#derive(rules, { identify: undefined, skip: undefined });
  }

  /**
   * Decides a request and charges it. `earlier` is its `rateLimit` so far, from other middleware or this one.
   * What a callback throws is thrown, or rejected with, and nothing is charged.
   */
  check(request: Req, earlier?: unknown): Checked<Req, Res> {
    if (earlier === undefined) return this.#check(request);
    if (Check.repeats(earlier, this.#setup)) return undefined;
    return andThen(this.#check(request), (check) => {
      check?.stackOn(earlier);
      return check;
    });
  }

  async peek(rule: string, subject: Key | Subject<Req>): Promise<PeekDecision> {
    return (await this.#counters(rule, subject)).peek();
  }

  async reset(rule: string, subject: Key | Subject<Req>): Promise<void> {
    await (await this.#counters(rule, subject)).reset();
  }

  async block(rule: string, subject: Key | Subject<Req>, duration: Duration): Promise<void> {
    await (await this.#counters(rule, subject)).block(parseDuration('duration', duration));
  }

  on<Name extends keyof RateLimitEvents>(name: Name, listener: Listener<RateLimitEvents[Name]>): () => void {
    oneOf('event', name, [...OWN_EVENTS, ...STORE_EVENTS]);
    if (!STORE_EVENTS.includes(name)) return this.#events.on(name, listener);
    return this.store.on(name as keyof StoreEvents, listener as Listener<StoreEvents[keyof StoreEvents]>);
  }

  describe(): Description {
    return { name: this.#setup.name, rules: [...this.#rules.values()].map(describeRule) };
  }

  #derive(rules: readonly Rule<Req, Res>[], changes?: Partial<Setup<Req, Res>>): Engine<Req, Res> {
    return new Engine({ ...this.#setup, ...withRules(rules), ...changes }, this);
  }

  #check(request: Req): Checked<Req, Res> {
    const startedAt = this.#events.listening ? performance.now() : undefined;
    const visit = this.#visit(request);
    if (visit instanceof Promise) return visit.then((made) => this.#match(made, startedAt));
    return this.#match(visit, startedAt);
  }

  #visit(request: Req): MaybePromise<Visit<Req>> {
    const setup = this.#setup;
    if (setup.address === undefined) return new Visit(setup, request, undefined);
    return andThen(adopt(setup.address(request)), (address) => {
      if (typeof address === 'string' || isNothing(address)) return new Visit(setup, request, address || undefined);
      throw invalid('INVALID_OPTION', "address's result", address, 'Give the address as a string, or nothing.');
    });
  }

  #match(visit: Visit<Req>, startedAt: number | undefined): Checked<Req, Res> {
    const { book, isRefused, isExempt, identify, skip, reader } = this.#setup;
    if (isRefused?.(visit)) return this.#conclude(visit, [], undefined, startedAt);
    const matches = book.match(visit);
    if (matches.length === 0 || isExempt?.(visit)) return undefined;
    const asksFirst = identify !== undefined || skip !== undefined || reader.givenCaller !== undefined;
    return asksFirst ? this.#screen(visit, matches, startedAt) : this.#claim(visit, matches, startedAt);
  }

  /** Identifies the caller, and asks the `skip` beside `rules`. */
  #screen(visit: Visit<Req>, matches: readonly Match<Req, Res>[], startedAt: number | undefined): Checked<Req, Res> {
    const { skip } = this.#setup;
    return andThen(this.#identify(visit), () => {
      if (skip === undefined) return this.#claim(visit, matches, startedAt);
      return andThen(adopt(skip(visit.request, visit)), (skipped) =>
        skipped ? undefined : this.#claim(visit, matches, startedAt),
      );
    });
  }

  #identify(visit: Visit<Req>): MaybePromise<void> {
    if (visit.isPreflight) return undefined;
    const { identify, reader } = this.#setup;
    const caller = adopt(reader.givenCaller?.(visit.request) ?? identify?.(visit.request, visit));
    return caller instanceof Promise ? caller.then((found) => visit.setCaller(found)) : visit.setCaller(caller);
  }

  #claim(visit: Visit<Req>, matches: readonly Match<Req, Res>[], startedAt: number | undefined): Checked<Req, Res> {
    const hits = claimAll(visit, matches);
    return hits instanceof Promise
      ? hits.then((made) => this.#decide(visit, made, startedAt))
      : this.#decide(visit, hits, startedAt);
  }

  #decide(visit: Visit<Req>, hits: readonly Hit<Req, Res>[], startedAt: number | undefined): Checked<Req, Res> {
    if (hits.length === 0) return undefined;
    const outcome = decideAll(hits, true);
    if (outcome instanceof Promise) return outcome.then((made) => this.#conclude(visit, hits, made, startedAt));
    return this.#conclude(visit, hits, outcome, startedAt);
  }

  #conclude(
    visit: Visit<Req>,
    hits: readonly Hit<Req, Res>[],
    outcome: LimiterDecision | undefined,
    startedAt: number | undefined,
  ): Check<Req, Res> {
    const check = new Check(this.#setup, visit, hits, outcome);
    if (startedAt !== undefined)
      this.#announce(new CheckEvent(this.#setup, visit, hits, check, performance.now() - startedAt));
    return check;
  }

  #announce(event: CheckEvent<Req, Res>): void {
    this.#events.emit('decision', event);
    if (!event.decision.allowed) this.#events.emit('refusal', event);
    if (event.hasShadowRefusal) this.#events.emit('shadow', event);
  }

  async #counters(name: string, given: Key | Subject<Req>): Promise<Counters<Req, Res>> {
    const rule = this.#rules.get(name);
    if (rule === undefined) {
      throw invalid('UNKNOWN_RULE', 'rule', name, `Pass one of: ${[...this.#rules.keys()].map(show).join(', ')}.`);
    }
    const subject = toSubject(rule, given);
    if (subject.request === undefined) return Counters.of(rule, subject, this.#setup);
    const visit = await this.#visit(subject.request);
    await this.#identify(visit);
    const pattern = new RuleBook([rule]).match(visit)[0]?.pattern;
    return Counters.ofHit(await rule.claimAlways(visit, pattern));
  }
}
