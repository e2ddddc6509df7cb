import { memoize } from '../common/cache.js';
import { digest } from '../common/text.js';
import type { CallerFinder } from '../http/identity/recognize.js';
import { readCredential } from '../http/reader.js';
import type { Caller, RuleOptions } from '../http/types.js';
import type { Policy } from './policy.js';
import type { PolicyFields } from './schema.js';

const DEFAULT_NAME = 'policy';
const CALLERS_HEADER = 'x-api-key';
const TOKEN_HEADER = 'x-service-token';

/** Makes the middleware's options. The file's `callers` become `identify`, and each rule's `key` becomes a function. */
export function toOptions({ $schema: _, name = DEFAULT_NAME, callers, rules, ...rest }: PolicyFields): Policy {
  return { name, ...rest, ...(callers && { identify: toIdentify(callers) }), rules: rules.map(toRule) };
}

/** The headers that say who a request is from. */
export function identityHeaders({ callers, exempt, rules }: PolicyFields): string[] {
  const names = [
    callers && (callers.header ?? CALLERS_HEADER),
    exempt?.tokens && (exempt.header ?? TOKEN_HEADER),
    ...rules.map(({ key }) => key?.header),
  ];
  return [...new Set(names)].filter((name) => name !== undefined);
}

function toRule({ key, ...rest }: PolicyFields['rules'][number]): RuleOptions {
  if (key === undefined) return rest;
  return { ...rest, key: (_request, { header }) => readCredential(key.header, header(key.header)) };
}

/** Keys are found by their digests, so an attacker learns nothing about a key by timing the lookup. */
function toIdentify({ header: name = CALLERS_HEADER, keys }: NonNullable<PolicyFields['callers']>): Policy['identify'] {
  const byDigest = new Map(keys.map(({ id, tier, sha256 }): [string, Caller] => [sha256, { id, tier }]));
  const digestOf = memoize(16_384, digest);
  const identify: Policy['identify'] = (_request, { header }) => {
    const key = readCredential(name, header(name));
    return key ? byDigest.get(digestOf(key)) : undefined;
  };
  const findCaller: CallerFinder['findCaller'] = (text) => {
    const withId = [...byDigest.values()].filter(({ id }) => String(id) === text);
    // If a caller's keys have different tiers, its id does not say which applies.
    return byDigest.get(digest(text)) ?? (withId.every(({ tier }) => tier === withId[0].tier) ? withId[0] : undefined);
  };
  return Object.assign(identify, { source: 'policy', findCaller } satisfies CallerFinder);
}
