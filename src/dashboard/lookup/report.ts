// The last step of a look-up: what was found, in words. A verdict is "allowed" only if nothing about it is a guess.

import { binding } from '../../limiter/decision.js';
import { isLocal } from '../../stores/store.js';
import type { ClientReport, RuleStanding, Verdict } from '../protocol.js';
import { storeName } from '../stores.js';
import { describeWait, listOf } from '../words.js';
import type { Basis, NameUsage } from './counters.js';
import { lacksKey, mayLackRoutes, type RuleFinding, type SearchResult } from './search.js';
import { describeUsage } from './usage.js';

interface Judgement {
  readonly verdict: Verdict;
  readonly summary: string;
}

const WORST_FIRST: readonly Verdict[] = ['blocked', 'refused', 'unknown', 'allowed'];

const COUNTED_BY = { key: 'its key', id: 'its id', address: 'its address', preflight: 'its address, as a preflight' };

const SOURCES: Partial<Record<Basis, string>> = {
  application: 'as the application says',
  policy: 'as the policy says',
  'last-request': 'as on its last request to this process',
};

const allowed = (summary: string): Judgement => ({ verdict: 'allowed', summary });
const refused = (summary: string): Judgement => ({ verdict: 'refused', summary });
const unknown = (summary: string): Judgement => ({ verdict: 'unknown', summary });

/** Puts what a look-up found into words. */
export function reportOn({ title, isKnown, rules: findings }: SearchResult): ClientReport {
  const rules = findings.map((finding) => standingOf(finding, isKnown));
  const isAddress = findings.some(
    ({ identity, usages }) => identity.hasCallers && usages.some(({ name }) => name.kind === 'address'),
  );
  const notes = isAddress ? ['A known caller at this address is counted by its id instead. Look that up too.'] : [];
  return { title, ...judgeAll(rules, isKnown), notes, rules };
}

function judgeAll(rules: readonly RuleStanding[], isKnown: boolean): Judgement {
  const enforced = rules.filter(({ shadow }) => !shadow);
  const namesWith = (verdict: Verdict): string =>
    listOf(enforced.filter((rule) => rule.verdict === verdict).map(({ name }) => name));
  const [blocking, refusing, unsure] = WORST_FIRST.map(namesWith);
  if (blocking || refusing) {
    const summary = [blocking && `It is blocked under ${blocking}.`, refusing && `It is refused under ${refusing}.`];
    return { verdict: blocking ? 'blocked' : 'refused', summary: summary.filter(Boolean).join(' ') };
  }
  if (!isKnown) return unknown('Nothing was found under this exact text. Check its spelling and its capital letters.');
  if (unsure) return unknown(`No refusal was found, but the page cannot tell for ${unsure}.`);
  return allowed('No rule would refuse its next request.');
}

function standingOf(finding: RuleFinding, isKnown: boolean): RuleStanding {
  const { rule, usages } = finding;
  const active = usages.filter(({ isActive }) => isActive);
  // Of names that have used nothing, one is enough to show the limits.
  const shown = active.length > 0 ? active : usages.slice(0, lacksKey(finding) || !isKnown ? 0 : 1);
  const { verdict, summary } = judgeRule(finding, shown);
  return {
    rule: rule.id,
    name: rule.label,
    shadow: rule.shadow,
    verdict,
    summary: rule.shadow && verdict !== 'unknown' ? asShadow(verdict) : summary,
    notes: [...new Set([...shown.flatMap(basisOf), ...cautionsOf(finding)])],
    usage: shown.flatMap(describeUsage),
    changeable: usages.length > 0,
    hasBlock: usages.some(({ blockedMs }) => blockedMs > 0),
  };
}

function asShadow(verdict: Verdict): string {
  return `If this rule were enforced, its next request would ${verdict === 'allowed' ? 'pass' : 'be refused'}.`;
}

function judgeRule(finding: RuleFinding, shown: readonly NameUsage[]): Judgement {
  const { identity, usages } = finding;
  if (identity.listedIn === 'refuse')
    return refused('The address is on the refuse list. Only a change of that list lets it in.');
  if (identity.listedIn === 'exempt') return allowed('The address is exempt, so no limit and no block applies to it.');
  const judgements = shown.map(judgeName);
  const worst = WORST_FIRST.flatMap((verdict) => judgements.filter((each) => each.verdict === verdict)).at(0);
  if (worst !== undefined && worst.verdict !== 'allowed') return worst;
  if (identity.listedIn === 'unknown')
    return unknown('A part of this network may be on the refuse list. Type a whole address.');
  if (lacksKey(finding))
    return unknown('This rule counts by a key, such as an API key or an email address. Look that up.');
  if (worst !== undefined) return worst;
  if (usages.length > 0) return unknown('Nothing was found under this text.');
  return unknown(`This rule counts by ${identity.hasCallers ? 'id or by ' : ''}address. Look that up.`);
}

function judgeName({ measurements, blockedMs, tierBasis, limitBasis, degraded }: NameUsage): Judgement {
  const decisions = measurements.map(({ decision }) => decision);
  const isUnlimited = limitBasis !== 'unknown' && measurements.every(({ limits }) => limits.length === 0);
  if (isUnlimited)
    return allowed(blockedMs > 0 ? 'It has a block, but that does not stop an unlimited caller.' : 'It is unlimited.');
  if (blockedMs > 0) return { verdict: 'blocked', summary: `The block ends in ${describeWait(blockedMs)}.` };
  if (limitBasis === 'unknown') {
    return unknown('The application chooses its limit for each request, and has not told this page which.');
  }
  if (tierBasis === 'unknown' && decisions.some((decision) => decision.allowed)) {
    return unknown('Its tier is not known here, so its usage is shown against each tier.');
  }
  const { allowed: fits, reason, retryAfterMs, limits } = binding(decisions);
  if (fits) return degraded ? unknown('Its true usage cannot be read.') : allowed('Its next request would pass.');
  if (reason === 'store-error') return refused('This rule refuses everybody while the store is down.');
  if (retryAfterMs === Infinity) return refused('Its limit is too small for one request, so waiting does not help.');
  if (limits.every((limit) => limit.allowed || limit.windowMs === 0)) return refused('All of its slots are in use.');
  return refused(`It can try again in ${tierBasis === 'unknown' ? 'at most ' : ''}${describeWait(retryAfterMs)}.`);
}

/** What a name's figures are based on. */
function basisOf({ name, measurements, tierBasis, limitBasis, blockedMs }: NameUsage): string[] {
  const tier = measurements.at(0)?.tier;
  const mayBeUnlimited = tierBasis === 'unknown' && measurements.some(({ limits }) => limits.length === 0);
  return [
    `Counted by ${COUNTED_BY[name.kind]}.`,
    SOURCES[tierBasis] &&
      `${tier === undefined ? 'No tier of this rule applies' : `Tier ${tier}`}, ${SOURCES[tierBasis]}.`,
    SOURCES[limitBasis] && `The limit is ${SOURCES[limitBasis]}.`,
    mayBeUnlimited && blockedMs > 0 && 'Its tier is not known here. If that is unlimited, the block does not stop it.',
    measurements.some(({ limits }) => limits.some(({ soft }) => soft)) && 'A soft limit never refuses.',
  ].filter((note) => typeof note === 'string');
}

function cautionsOf(finding: RuleFinding): string[] {
  const { rule, usages } = finding;
  const { store } = rule.middleware;
  if (usages.length === 0) return [];
  return [
    rule.shadow && 'A shadow rule only counts, and refuses nobody.',
    rule.cost === 'function' && 'Requests differ in cost, so a large one can be refused while some is left.',
    mayLackRoutes(finding) && 'Each route is counted apart. Only the routes that this process has served are checked.',
    isLocal(store) && 'These counts are in this process only.',
    usages.some(({ degraded }) => degraded) && `${storeName(store)} is down, so this is only what this process knows.`,
  ].filter((note) => note !== false);
}
