import type { ShownRule } from '../rules.js';
import { type NameUsage, usageOf } from './counters.js';
import { type FindClient, type Identity, identityUnder, toQuery } from './identity.js';
import type { Sightings } from './sightings.js';

/** What a look-up found under one rule. */
export interface RuleFinding {
  readonly rule: ShownRule;
  readonly identity: Identity;
  /** Empty if the rule counts by something that the text does not give. */
  readonly usages: readonly NameUsage[];
}

/** What a look-up found. */
export interface SearchResult {
  readonly title: string;
  /** False if nothing shows that the text is a client at all. It may be a typing mistake. */
  readonly isKnown: boolean;
  readonly rules: readonly RuleFinding[];
}

/**
 * Finds a client under every rule. The text is tried as a key, an id and an address. Once it is known to be one of
 * those, the guesses that found nothing are dropped, so that a secret key is never stored as an id by a block.
 */
export async function search(
  typed: string,
  rules: readonly ShownRule[],
  sightings: Sightings,
  findClient: FindClient | undefined,
): Promise<SearchResult> {
  const query = await toQuery(typed, rules, findClient);
  const tried = await Promise.all(
    rules.map(async (rule) => {
      const identity = identityUnder(rule, query);
      const usages = await Promise.all(identity.names.map((name) => usageOf(rule, identity, name, sightings)));
      return { rule, identity, usages };
    }),
  );
  const confirmed = tried.flatMap(({ usages }) => usages).filter(({ name, isActive }) => name.isCertain || isActive);
  const isKnown = confirmed.length > 0;
  const isKept = ({ name }: NameUsage): boolean =>
    !isKnown || confirmed.some((each) => each.name.client === name.client);
  return {
    title: tried.find(({ identity }) => identity.title !== undefined)?.identity.title ?? query.text,
    isKnown,
    rules: tried.map((finding) => ({ ...finding, usages: finding.usages.filter(isKept) })),
  };
}

/** Whether the rule counts by a key that the look-up could not find. */
export function lacksKey({ rule, usages }: RuleFinding): boolean {
  return rule.keyed && !usages.some(({ name, isActive }) => name.kind === 'key' && (name.isCertain || isActive));
}

/** Whether the rule has counters for routes that this process may not have seen. */
export function mayLackRoutes({ rule, identity }: RuleFinding): boolean {
  return (
    rule.per.includes('route') && identity.hasOwnRoutes && (rule.paths ?? ['*']).some((path) => path.endsWith('*'))
  );
}
