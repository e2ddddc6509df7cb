// The second step of a look-up: which limits apply to one name under one rule, and what the store says about them.

import type { PeekDecision, Subject } from '../../http/controls.js';
import type { LimitsDescription } from '../../http/rules/describe.js';
import { ANY_ROUTE } from '../../http/rules/rule.js';
import { type Limit, MAX_UNITS } from '../../limits/limit.js';
import { slidingWindow } from '../../limits/sliding-window.js';
import type { ShownRule } from '../rules.js';
import { type ClientName, entryOf, type Identity } from './identity.js';
import type { Sighting, Sightings } from './sightings.js';

/** Nothing is ever charged to this limit, so under it only a block can refuse a client. */
const NEVER_SPENT = slidingWindow({ limit: MAX_UNITS, window: '1s', name: 'block-check' });

/** Who says which tier or limit applies. `'rule'` means that there is only one possibility. */
export type Basis = 'rule' | 'application' | 'policy' | 'last-request' | 'unknown';

/** One counter, measured against one set of limits. */
export interface Measurement {
  /** The entry of the rule's `tiers`, or undefined for the rule's own limit. */
  readonly tier: string | undefined;
  readonly limits: readonly Limit[];
  readonly subject: Subject<never>;
  readonly decision: PeekDecision;
}

/** All that is counted under one name of a client, under one rule. */
export interface NameUsage {
  readonly name: ClientName;
  readonly tierBasis: Basis;
  readonly limitBasis: Basis;
  /** If the tier is unknown, there are measurements for every tier. If a limit is unknown, there is none for it. */
  readonly measurements: readonly Measurement[];
  /** The client's counters, without limits: one for each route if the rule counts routes apart. */
  readonly subjects: readonly Subject<never>[];
  readonly blockedMs: number;
  /** Whether this process had to answer without the store. */
  readonly degraded: boolean;
  /** Whether the name has usage or a block, or made a request to this process. */
  readonly isActive: boolean;
}

/** Reads a name's usage. It charges nothing. */
export async function usageOf(
  rule: ShownRule,
  identity: Identity,
  name: ClientName,
  sightings: Sightings,
): Promise<NameUsage> {
  const { client } = name;
  const seen = sightings.ofClient(rule, client);
  const routes = rule.per.includes('route')
    ? [...(rule.paths ?? [ANY_ROUTE]), ...sightings.routesOf(rule)]
    : [undefined];
  const subjects = [...new Set(routes)].map((route) => ({ client, route }));
  const { tiers, tierBasis } = possibleTiers(rule, identity, name, seen);

  let limitBasis: Basis = 'rule';
  const planned = tiers.flatMap((tier) => {
    const own = name.kind === 'preflight' ? 'function' : limitsOfTier(rule, tier);
    const limits = own === 'function' ? identity.limits : own;
    const last = seen.filter((each) => each.tier === tier);
    if (own === 'function' && limitBasis !== 'unknown') {
      limitBasis = limits ? 'application' : last.length > 0 ? 'last-request' : 'unknown';
    }
    if (limits !== undefined) return subjects.map((subject) => ({ tier, limits, subject }));
    return last.map(({ limits, method, route }) => ({ tier, limits, subject: { client, method, route } }));
  });

  const peek = (subject: Subject<never>): Promise<PeekDecision> => rule.middleware.peek(rule.name, subject);
  const [blockChecks, measurements] = await Promise.all([
    Promise.all(subjects.map((subject) => peek({ ...subject, limit: NEVER_SPENT }))),
    Promise.all(
      planned.map(async ({ tier, limits, subject: counter }) => {
        const subject = { ...counter, limit: limits.length === 0 ? ('unlimited' as const) : limits };
        return { tier, limits, subject, decision: await peek(subject) };
      }),
    ),
  ]);
  const blockedMs = Math.max(
    ...blockChecks.map(({ reason, retryAfterMs }) => (reason === 'blocked' ? retryAfterMs : 0)),
  );
  const degraded = blockChecks.some((decision) => decision.degraded);
  const isActive = seen.length > 0 || blockedMs > 0 || measurements.some(hasUsage);
  return { name, tierBasis, limitBasis, measurements, subjects, blockedMs, degraded, isActive };
}

/** Whether anything is counted. A store that is down under `'deny'` shows every limit as spent, which is no usage. */
export function hasUsage({ decision }: Measurement): boolean {
  return decision.reason !== 'store-error' && decision.limits.some(({ used }) => used > 0);
}

/** The entries of the rule's `tiers` that may apply to a name. Undefined stands for the rule's own limit. */
function possibleTiers(
  rule: ShownRule,
  { tier }: Identity,
  { kind }: ClientName,
  seen: readonly Sighting[],
): { tiers: (string | undefined)[]; tierBasis: Basis } {
  const listed = Object.keys(rule.tiers);
  const ofOtherCallers = listed.includes('default') ? 'default' : undefined;
  const isCaller = kind === 'id' || kind === 'key';
  if (listed.length === 0) return { tiers: [undefined], tierBasis: 'rule' };
  if (isCaller && tier !== undefined) {
    return { tiers: [listed.find((each) => each === tier.name) ?? ofOtherCallers], tierBasis: tier.source };
  }
  // A reload may have removed the tier that was seen.
  if (seen.length > 0 && (seen[0].tier === undefined ? isCaller : listed.includes(seen[0].tier))) {
    return { tiers: [seen[0].tier], tierBasis: 'last-request' };
  }
  if (!isCaller) return { tiers: [undefined], tierBasis: 'rule' };
  return { tiers: kind === 'id' && ofOtherCallers ? listed : [...listed, undefined], tierBasis: 'unknown' };
}

function limitsOfTier({ limit, tiers }: ShownRule, tier: string | undefined): LimitsDescription {
  return tier === undefined ? limit : (entryOf(tiers, tier) ?? limit);
}
