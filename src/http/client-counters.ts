import { HeadgateError, invalid, show } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { decideOne } from '../limiter/decide.js';
import { binding } from '../limiter/decision.js';
import { textOf, toKey, toText } from '../limiter/input.js';
import type { PeekDecision, Subject } from './controls.js';
import { addressIn, parseAddress, UNKNOWN_ADDRESS } from './identity/address.js';
import { idClient, keyClient } from './identity/client-key.js';
import type { ContextSettings } from './request-context.js';
import { COUNTED_METHODS, countedMethod } from './rules/methods.js';
import { namedLimits } from './rules/part.js';
import { ANY_ROUTE, type Rule, type RuleClaim } from './rules/rule.js';
import { fixedLimits, type RuleLimits, type Tier } from './rules/tier.js';
import type { Id } from './types.js';

const WHO = ['key', 'id', 'address', 'client', 'request'] as const;

/** The subject of `peek`, `reset` or `block`, checked and in its long form. */
export function toSubject<Req, Res>(rule: Rule<Req, Res>, given: Id | Subject<Req>): Subject<Req> {
  if (!isLongForm(given)) {
    const text = toText('subject', given);
    if (rule.key !== undefined) return { key: text };
    return parseAddress(text) === undefined ? { id: text } : { address: text };
  }
  checkOptions('A subject', given, [...WHO, 'tier', 'method', 'route', 'limit']);
  if (WHO.filter((field) => given[field] !== undefined).length === 1) return given;
  throw invalid('INVALID_KEY', 'subject', given, `Pass an object with exactly one of: ${WHO.join(', ')}.`);
}

function isLongForm<Req>(given: Id | Subject<Req>): given is Subject<Req> {
  return typeof given === 'object' && textOf(given) === undefined;
}

/** One client's counters under one rule, for `peek`, `reset` and `block`. */
export class ClientCounters<Req, Res> {
  private constructor(
    private readonly rule: Rule<Req, Res>,
    readonly keys: readonly string[],
    private readonly tier: Tier<Req>,
    /** Undefined if the limit is a function and the subject does not say what it gives. */
    private readonly limits: RuleLimits | undefined,
    private readonly cost: number,
  ) {}

  /** The counter that a request is charged to. */
  static ofClaim<Req, Res>(claim: RuleClaim<Req, Res>): ClientCounters<Req, Res> {
    return new ClientCounters(claim.rule, [claim.key], claim.tier, claim, claim.cost);
  }

  /** The counters of a subject that is not a request. */
  static of<Req, Res>(
    rule: Rule<Req, Res>,
    subject: Subject<Req>,
    settings: ContextSettings<Req>,
  ): ClientCounters<Req, Res> {
    const client = clientOf(subject, settings);
    const methods = subject.method === undefined ? COUNTED_METHODS : [countedMethod(subject.method.toUpperCase())];
    const routes = subject.route === undefined ? routesOf(rule, settings) : [subject.route];
    const keys = new Set(methods.flatMap((method) => routes.map((route) => rule.storedKey(client, method, route))));
    const tier = rule.tierFor(client.startsWith('id:'), textOf(subject.tier));
    const limits = subject.limit === undefined ? fixedLimits(tier) : rule.limitsFor(subject.limit, 'limit');
    return new ClientCounters(rule, [...keys], tier, limits, typeof rule.cost === 'number' ? rule.cost : 1);
  }

  /** The state of the counter that is closest to its limit. */
  async peek(): Promise<PeekDecision> {
    const { rule, tier } = this;
    const limits = this.#knownLimits();
    const decision = binding(
      await Promise.all(this.keys.map((key) => decideOne(limits.limitSet, key, this.cost, false))),
    );
    return { ...decision, name: rule.name, tier: tier.name, limits: namedLimits(decision, limits.policyHeader) };
  }

  async reset(): Promise<void> {
    const { base, tiers } = this.rule;
    const all = new Set([this.#knownLimits(), ...[base, ...tiers.values()].flatMap((each) => fixedLimits(each) ?? [])]);
    await Promise.all([...all].flatMap(({ limitSet }) => this.keys.map((key) => limitSet.store.reset(limitSet, key))));
  }

  async block(durationMs: number): Promise<void> {
    // A block belongs to the rule's name, so any of its limit sets will do.
    const limitSet = this.limits?.limitSet ?? this.rule.limitSetFor('unlimited');
    await Promise.all(this.keys.map((key) => limitSet.store.block(limitSet, key, durationMs)));
  }

  #knownLimits(): RuleLimits {
    if (this.limits !== undefined) return this.limits;
    const message = `The limit of rule ${show(this.rule.name)} is a function. Pass the subject's \`limit\`, or a \`request\`.`;
    throw new HeadgateError('INVALID_OPTION', message, { option: 'limit' });
  }
}

/** The client that a subject names, unless it is a request. */
export function clientOf<Req>({ key, id, address, client }: Subject<Req>, settings: ContextSettings<Req>): string {
  if (key !== undefined) return keyClient(toText('key', key));
  if (id !== undefined) return idClient(toText('id', id));
  if (client !== undefined) return toText('client', client);
  const keyed = settings.keyAddress(addressIn(toKey(address)));
  if (keyed !== UNKNOWN_ADDRESS || address === UNKNOWN_ADDRESS) return keyed;
  throw invalid('INVALID_KEY', 'address', address, 'Pass an IPv4 or IPv6 address.');
}

/** Whether a client's counters under the rule can be named without knowing which routes it has called. */
export function hasKnownRoutes<Req, Res>({ per, scope }: Rule<Req, Res>, { reader }: ContextSettings<Req>): boolean {
  return !per.includes('route') || reader.route === undefined || scope.paths?.every(({ open }) => !open) === true;
}

function routesOf<Req, Res>(rule: Rule<Req, Res>, settings: ContextSettings<Req>): string[] {
  const { name, scope } = rule;
  if (hasKnownRoutes(rule, settings)) return scope.paths?.map(({ text }) => text) ?? [ANY_ROUTE];
  const message = `Rule ${show(name)} counts each of the framework's routes apart. Pass the subject's \`route\`, such as '/users/:id'.`;
  throw new HeadgateError('INVALID_OPTION', message, { option: 'route' });
}
