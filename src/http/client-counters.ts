import { HeadgateError, invalid, show } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { decideOne } from '../limiter/decide.js';
import { binding } from '../limiter/decision.js';
import { type Key, toKey } from '../limiter/input.js';
import type { PeekDecision, Subject } from './controls.js';
import { parseAddress, UNKNOWN_ADDRESS } from './identity/address.js';
import { idClient, keyClient, toText } from './identity/client-key.js';
import type { Site } from './request-context.js';
import { limitsOf } from './response/limit-headers.js';
import type { Terms } from './response/policy-header.js';
import { COUNTED_METHODS, countedMethod } from './rules/methods.js';
import { type Allowance, ANY_ROUTE, type Hit, type Rule } from './rules/rule.js';

const WHO = ['key', 'id', 'address', 'client', 'request'] as const;

/** The subject of `peek`, `reset` or `block`, checked and in its long form. */
export function toSubject<Req, Res>(rule: Rule<Req, Res>, given: Key | Subject<Req>): Subject<Req> {
  if (typeof given !== 'object') {
    const text = toText('subject', given);
    if (rule.key !== undefined) return { key: text };
    return parseAddress(text) === undefined ? { id: text } : { address: text };
  }
  checkOptions('A subject', given, [...WHO, 'tier', 'method', 'route', 'limit']);
  if (WHO.filter((field) => given[field] !== undefined).length === 1) return given;
  throw invalid('INVALID_KEY', 'subject', given, `Pass an object with exactly one of: ${WHO.join(', ')}.`);
}

/** One client's counters under one rule, as a support desk sees them. */
export class Counters<Req, Res> {
  private constructor(
    private readonly rule: Rule<Req, Res>,
    private readonly keys: readonly string[],
    private readonly allowance: Allowance<Req>,
    /** Known unless the limit is a function that nobody has given the result of. */
    private readonly terms: Terms | undefined,
    private readonly cost: number,
  ) {}

  /** The counter that a request is charged to. */
  static ofHit<Req, Res>({ rule, key, allowance, terms, cost }: Hit<Req, Res>): Counters<Req, Res> {
    return new Counters(rule, [key], allowance, terms, cost);
  }

  /** The counters of a subject that is not a request. */
  static of<Req, Res>(rule: Rule<Req, Res>, subject: Subject<Req>, site: Site<Req>): Counters<Req, Res> {
    const client = clientOf(subject, site);
    const methods = subject.method === undefined ? COUNTED_METHODS : [countedMethod(subject.method.toUpperCase())];
    const routes = subject.route === undefined ? routesOf(rule, site) : [subject.route];
    const keys = new Set(methods.flatMap((method) => routes.map((route) => rule.storedKey(client, method, route))));
    const allowance = rule.allowanceFor(client.startsWith('id:'), subject.tier);
    const terms = subject.limit === undefined ? fixedTerms(allowance) : rule.termsFor(subject.limit, 'limit');
    return new Counters(rule, [...keys], allowance, terms, typeof rule.cost === 'number' ? rule.cost : 1);
  }

  /** How the most spent of them stands. */
  async peek(): Promise<PeekDecision> {
    const { rule, allowance } = this;
    const terms = this.#knownTerms();
    const part = binding(await Promise.all(this.keys.map((key) => decideOne(terms.limitSet, key, this.cost, false))));
    return { ...part, name: rule.name, tier: allowance.tier, limits: limitsOf({ hit: { terms, allowance }, part }) };
  }

  async reset(): Promise<void> {
    const { base, tiers } = this.rule;
    const all = new Set([this.#knownTerms(), ...[base, ...tiers.values()].flatMap((each) => fixedTerms(each) ?? [])]);
    await Promise.all([...all].flatMap(({ limitSet }) => this.keys.map((key) => limitSet.store.reset(limitSet, key))));
  }

  async block(durationMs: number): Promise<void> {
    // A block belongs to the rule's name, so any of its limit sets will do.
    const limitSet = this.terms?.limitSet ?? this.rule.limitSetFor('unlimited');
    await Promise.all(this.keys.map((key) => limitSet.store.block(limitSet, key, durationMs)));
  }

  #knownTerms(): Terms {
    if (this.terms !== undefined) return this.terms;
    const message = `The limit of rule ${show(this.rule.name)} is a function. Pass the subject's \`limit\`, or a \`request\`.`;
    throw new HeadgateError('INVALID_OPTION', message, { option: 'limit' });
  }
}

function fixedTerms<Req>({ terms }: Allowance<Req>): Terms | undefined {
  return typeof terms === 'function' ? undefined : terms;
}

function clientOf<Req>({ key, id, address, client }: Subject<Req>, site: Site<Req>): string {
  if (key !== undefined) return keyClient(toText('key', key));
  if (id !== undefined) return idClient(toText('id', id));
  if (client !== undefined) return toText('client', client);
  // An IPv6 client is shown as its network, which is as good as any address in it.
  const keyed = site.keyAddress(toKey(address).replace(/(:[\da-f]*)\/\d+$/i, '$1'));
  if (keyed !== UNKNOWN_ADDRESS || address === UNKNOWN_ADDRESS) return keyed;
  throw invalid('INVALID_KEY', 'address', address, 'Pass an IPv4 or IPv6 address.');
}

function routesOf<Req, Res>({ name, per, scope }: Rule<Req, Res>, { reader }: Site<Req>): string[] {
  const listed = reader.route === undefined || scope.paths?.every(({ open }) => !open);
  if (listed || !per.includes('route')) return scope.paths?.map(({ text }) => text) ?? [ANY_ROUTE];
  const message = `Rule ${show(name)} counts each of the framework's routes apart. Pass the subject's \`route\`, such as '/users/:id'.`;
  throw new HeadgateError('INVALID_OPTION', message, { option: 'route' });
}
