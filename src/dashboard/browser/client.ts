import type { ClientChange, ClientReport, RuleStanding, UsageMeter, Verdict } from '../protocol.js';
import { ask } from './api.js';
import { type Proposal, VERBS } from './confirm.js';
import { badge, bar, button, byId, count, element, notice, render } from './dom.js';

const VERDICTS: Record<Verdict, [tone: string, text: string]> = {
  allowed: ['allowed', 'Allowed'],
  refused: ['refused', 'Refused'],
  blocked: ['refused', 'Blocked'],
  unknown: ['caution', 'Not known'],
};
const USAGE_TONES: Record<UsageMeter['state'], string> = { within: 'allowed', spent: 'refused', overage: 'caution' };

/** The query whose client is on show. What has been typed since does not change it. */
let shownQuery: string | undefined;
/** Numbers the look-ups, so that a slow answer never replaces a newer one. */
let latestLookUp = 0;
let isLookingUp = false;

/** Shows a client, in place of the one before. */
export function showClient(query: string): Promise<void> {
  if (query !== shownQuery) render(byId('client'), element('p', 'verdict muted', 'Looking…'));
  render(byId('outcome'));
  shownQuery = query;
  byId<HTMLInputElement>('query').value = query;
  byId('lookup').scrollIntoView();
  // Screen readers go on reading from here, and a phone puts its keyboard away.
  byId('result').focus({ preventScroll: true });
  return lookUp(query);
}

/** Brings the client on show up to date, unless that is already under way. */
export function refreshClient(): void {
  if (shownQuery !== undefined && !isLookingUp) void lookUp(shownQuery);
}

/** If it fails, the client's old figures are taken away. */
async function lookUp(query: string): Promise<void> {
  const number = ++latestLookUp;
  isLookingUp = true;
  const contents = await ask({ action: 'lookup', query }).then(
    (report) => reportView(query, report),
    (error: Error) => [notice('refused', 'The look-up failed', error.message)],
  );
  if (number !== latestLookUp) return;
  isLookingUp = false;
  render(byId('client'), ...contents);
}

/** Makes a change, and shows what it did above the client as it then stands. */
export async function changeClient(change: ClientChange): Promise<void> {
  const outcome = await ask(change).then(
    ({ sentences }) => notice('allowed', 'Done', ...sentences),
    (error: Error) => notice('refused', 'That did not work', error.message),
  );
  await showClient(change.query);
  if (shownQuery === change.query) render(byId('outcome'), outcome);
}

function reportView(query: string, { title, verdict, summary, notes, rules }: ClientReport): HTMLElement[] {
  const heading = element('div', 'title', element('h3', '', element('bdi', '', title)), badge(...VERDICTS[verdict]));
  const text = element(
    'div',
    '',
    heading,
    element('p', '', summary),
    ...notes.map((note) => element('p', 'hint', note)),
  );
  const standings = rules.map((rule) => standingRow(rule, { query, title, rule: rule.rule, ruleName: rule.name }));
  const forAll = rules.length > 1 && actions(rules, { query, title }, ' everywhere');
  return [element('div', 'verdict', text, forAll), element('ul', 'rows', ...standings)];
}

function standingRow(rule: RuleStanding, target: Omit<Proposal, 'action'>): HTMLElement {
  const { name, shadow, verdict, summary, notes, usage } = rule;
  const label = shadow ? badge('shadow', 'Shadow') : badge(...VERDICTS[verdict]);
  const title = element('div', 'title', element('h4', '', name), label);
  return element(
    'li',
    'standing',
    element('div', '', title, element('p', '', summary), element('p', 'hint', notes.join(' '))),
    element('div', '', ...usage.map(usageView)),
    actions([rule], target),
  );
}

function usageView({ label, used, limit, detail, state }: UsageMeter): HTMLElement {
  return element(
    'div',
    'usage',
    element('div', 'row', element('span', '', label), element('strong', 'num', `${count(used)} used`)),
    bar(USAGE_TONES[state], used, limit),
    element('span', 'hint', detail),
  );
}

function actions(rules: readonly RuleStanding[], target: Omit<Proposal, 'action'>, suffix = ''): HTMLElement {
  const offer = (action: Proposal['action']): HTMLElement => {
    const text = VERBS[action] + suffix;
    return button(text, target.ruleName ? `${text} under ${target.ruleName}` : text, { action, ...target });
  };
  const canChange = rules.some(({ changeable }) => changeable);
  const hasBlock = rules.some((rule) => rule.hasBlock);
  return element(
    'div',
    'actions',
    hasBlock && offer('unblock'),
    canChange && offer('reset'),
    canChange && offer('block'),
  );
}
