import type { Overview, RefusedClient, RuleSummary, ShedSummary, StoreSummary } from '../protocol.js';
import { listOf, plural } from '../words.js';
import { timeChart } from './chart.js';
import { badge, bar, button, byId, clientName, clipped, count, element, notice, render, share } from './dom.js';

const THIS_PROCESS = 'This process, last 10 minutes';
const LINES = [
  { label: 'Allowed', color: '--allowed' },
  { label: 'Refused', color: '--refused' },
  { label: 'Shed', color: '--caution' },
];
const BOTTLENECKS: Record<string, string> = { 'event-loop': 'a busy processor', route: 'a slow route' };

let draw: ReturnType<typeof timeChart> | undefined;

/** Shows the totals, the stores, the most refused clients, the chart and the rules. */
export function showOverview(overview: Overview): void {
  const { allowed, refused, shed, rules, clients, stores } = overview;
  const all = allowed + refused + (shed?.total ?? 0);
  render(byId('process'), overview.process);
  render(
    byId('outages'),
    ...stores.map(({ up, name, effects }) => !up && notice('refused', `${name} is down`, ...effects)),
  );
  for (const scope of document.querySelectorAll('[data-store-scope]')) render(scope, scopeOf(stores));
  render(
    byId('tiles'),
    tile('Allowed', count(allowed), '', 'requests', THIS_PROCESS),
    tile('Refused', count(refused), refused > 0 ? 'refused' : '', `${share(refused, all)} of requests`, THIS_PROCESS),
    shed && shedTile(shed),
    ...stores.map(storeTile),
  );
  render(
    byId('clients'),
    ...clients.map((client) => clientRow(client, overview)),
    clients.length === 0 && element('li', 'muted', 'Nobody has been refused.'),
  );
  render(byId('rules'), ...rules.map(ruleRow), rules.length === 0 && element('li', 'muted', 'There are no rules.'));
  byId('counted-twice').hidden = overview.middlewareCount === 1;
  drawTraffic(overview);
}

function drawTraffic({ timeline, shed }: Overview): void {
  const lines = shed ? LINES : LINES.slice(0, -1);
  draw ??= timeChart(byId('chart'), lines);
  // The present second is not over, and would show as a dip.
  const [seconds, ...columns] = timeline.map((column) => column.slice(0, -1));
  draw([seconds, ...columns.slice(0, lines.length)]);
}

/** Which processes the figures from these stores are for. */
function scopeOf(stores: readonly StoreSummary[]): string {
  if (stores.some(({ up }) => !up)) return 'Not shared while the store is down';
  if (stores.every(({ shared }) => shared)) return 'Shared by all processes';
  return stores.some(({ shared }) => shared) ? 'Shared, except for rules in memory' : 'This process only';
}

function tile(label: string, value: string, tone: string, note: string, scope: string): HTMLElement {
  return element('div', 'tile', label, element('strong', tone, value), note, element('small', '', scope));
}

function shedTile({ total, byPriority, byBottleneck }: ShedSummary): HTMLElement {
  const priorities = listOf(Object.entries(byPriority).map(([priority, shed]) => `${count(shed)} ${priority}`));
  const causes = listOf(Object.keys(byBottleneck).map((bottleneck) => BOTTLENECKS[bottleneck]));
  const note = total === 0 ? 'requests' : `Turned away because of ${causes}. By priority: ${priorities}.`;
  return tile('Shed under overload', count(total), total > 0 ? 'caution' : '', note, THIS_PROCESS);
}

function storeTile(store: StoreSummary): HTMLElement {
  const { name, up, usedBytes } = store;
  const used = usedBytes === undefined ? 'Size not known' : `${(usedBytes / 1e6).toFixed(1)} MB in use`;
  return tile(`Store: ${name}`, up ? 'Healthy' : 'Down', up ? 'allowed' : 'refused', used, scopeOf([store]));
}

function clientRow({ client, rule: id, refused, request, address }: RefusedClient, overview: Overview): HTMLElement {
  const rule = overview.rules.find((each) => each.id === id);
  const name = clientName(client);
  const cause = rule ? `${rule.shadow ? 'Would be refused' : 'Refused'} under ${rule.name}` : 'On the refuse list';
  const from = address === client ? '' : ` from ${address}`;
  return element(
    'li',
    'row',
    element('div', '', clipped(name, 'name'), element('div', 'hint', cause), clipped(request + from, 'muted')),
    element('div', 'figure', count(refused), bar(toneOf(rule), refused, (rule ?? overview).refused)),
    button('Look up', `Look up ${name}`, { action: 'lookup', query: client }),
  );
}

function ruleRow(rule: RuleSummary): HTMLElement {
  const { name, shadow, heldSlots, sentences, allowed, refused } = rule;
  const slots = heldSlots !== undefined && badge('muted', `${plural(heldSlots, 'slot')} held now`);
  const title = element('div', 'title', element('h3', '', name), shadow && badge('shadow', 'Shadow'), slots);
  const figures = element(
    'div',
    'figure',
    element('span', refused > 0 ? toneOf(rule) : '', `${count(refused)} ${shadow ? 'over limit' : 'refused'}`),
    bar(toneOf(rule), refused, allowed + refused),
    element('span', 'hint', `of ${count(allowed + refused)}`),
  );
  const lines = sentences.map((sentence) => element('p', 'muted', sentence));
  return element('li', 'row rule', element('div', '', title, ...lines), figures);
}

function toneOf(rule: RuleSummary | undefined): string {
  return rule?.shadow ? 'shadow' : 'refused';
}
