// Blocking, unblocking and resetting what a look-up found. Each says what it did, and what it could not do.

import { parseDuration } from '../../common/duration.js';
import { HeadgateError } from '../../common/errors.js';
import type { Subject } from '../../http/controls.js';
import { describeDuration } from '../../policy/describe.js';
import { HttpError } from '../../server/exchange.js';
import type { ChangeResult } from '../protocol.js';
import type { ShownRule } from '../rules.js';
import { listOf } from '../words.js';
import type { NameUsage } from './counters.js';
import { lacksKey, mayLackRoutes, type RuleFinding } from './search.js';

type Findings = readonly RuleFinding[];

/** A test of a rule, and the sentence about the rules that pass it. */
type Remark = [applies: (finding: RuleFinding) => boolean, sentence: (ruleNames: string) => string];

const isFound = ({ usages }: RuleFinding): boolean => usages.length > 0;
const isOnlyGuessed = ({ usages }: RuleFinding): boolean =>
  usages.length > 0 && usages.every(({ name, isActive }) => !name.isCertain && !isActive);
const hasUnknownLimit = ({ usages }: RuleFinding): boolean => usages.some(({ limitBasis }) => limitBasis === 'unknown');
const mayBeUnlimited = ({ usages }: RuleFinding): boolean =>
  usages.some(({ measurements }) => measurements.some(({ limits }) => limits.length === 0));

const NOT_FOUND: Remark = [
  (finding) => !isFound(finding),
  (names) => `Nothing changed under ${names}, where it is counted by another name.`,
];
const STILL_REFUSED: Remark = [
  ({ identity }) => identity.listedIn === 'refuse',
  () => 'The address is still on the refuse list.',
];

/** Refuses the client for a time. */
export async function block(findings: Findings, duration: string): Promise<ChangeResult> {
  const durationMs = parseDuration('duration', duration);
  await apply(
    findings,
    ({ subjects }) => subjects,
    ({ middleware, name }, subject) => middleware.block(name, subject, `${durationMs}ms`),
  );
  const notStopped = (what: string) => (names: string) => `Under ${names}, the block will not stop ${what}.`;
  return remarksOn(findings, [
    [isFound, (names) => `Blocked for ${describeDuration(durationMs)} under ${names}.`],
    [mayBeUnlimited, notStopped('a caller whose tier is unlimited')],
    [hasUnknownLimit, notStopped('a request that the application gives no limit')],
    [({ identity }) => identity.listedIn === 'exempt', notStopped('this address, because it is exempt')],
    [({ rule }) => rule.shadow, notStopped('anything, because a shadow rule only counts')],
    [(finding) => isFound(finding) && lacksKey(finding), notStopped('requests that are counted by another key')],
    [isOnlyGuessed, (names) => `Nobody was known by this text under ${names}, so it was blocked exactly as typed.`],
    [mayLackRoutes, notStopped('requests to routes that this process has not served yet')],
    NOT_FOUND,
  ]);
}

/** Lifts the client's blocks, and keeps its usage. */
export async function unblock(findings: Findings): Promise<ChangeResult> {
  await apply(
    findings,
    ({ name }) => [{ client: name.client }],
    ({ middleware, name }, subject) => middleware.unblock(name, subject),
  );
  return remarksOn(findings, [[isFound, (names) => `Unblocked under ${names}. Its usage was kept.`], STILL_REFUSED]);
}

/** Forgets the client's usage and its blocks. */
export async function reset(findings: Findings): Promise<ChangeResult> {
  await apply(
    findings,
    // A reset under any limit also clears the block, and the usage in every tier whose limit is fixed.
    ({ subjects, measurements, limitBasis }) => [
      ...subjects.map((subject) => ({ ...subject, limit: 'unlimited' as const })),
      ...(limitBasis === 'rule' ? [] : measurements.map(({ subject }) => subject)),
    ],
    ({ middleware, name }, subject) => middleware.reset(name, subject),
  );
  return remarksOn(findings, [
    [isFound, (names) => `Reset under ${names}.`],
    [hasUnknownLimit, (names) => `Under ${names}, usage may remain, because the page does not know the limit.`],
    STILL_REFUSED,
    NOT_FOUND,
  ]);
}

async function apply(
  findings: Findings,
  subjectsOf: (usage: NameUsage) => readonly Subject<never>[],
  change: (rule: ShownRule, subject: Subject<never>) => Promise<void>,
): Promise<void> {
  if (!findings.some(isFound)) throw new HttpError(400, 'Nothing was changed: no rule counts a client by this text.');
  try {
    await Promise.all(
      findings.flatMap(({ rule, usages }) => usages.flatMap(subjectsOf).map((subject) => change(rule, subject))),
    );
  } catch (error) {
    if (!(error instanceof HeadgateError) || error.code !== 'STORE_UNAVAILABLE') throw error;
    throw new HttpError(503, `The change was not completed. ${error.message}`);
  }
}

function remarksOn(findings: Findings, remarks: readonly Remark[]): ChangeResult {
  const sentences = remarks.flatMap(([applies, sentence]) => {
    const names = findings.filter(applies).map(({ rule }) => rule.label);
    return names.length === 0 ? [] : [sentence(listOf(names))];
  });
  return { sentences };
}
