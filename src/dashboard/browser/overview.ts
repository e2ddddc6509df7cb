import type { RefusedClient, RuleState, State, StoreState } from '../protocol.js';
import { bar, byId, type Content, clipped, count, element, row, share } from './dom.js';
import { lookUp } from './support.js';

/** Shows the totals, the stores, the most refused clients and the rules. */
export function showOverview(state: State): void {
  const { allowed, refused, rules, clients, stores } = state;
  byId('tiles').replaceChildren(
    tile('Allowed', count(allowed), 'requests'),
    tile('Refused', count(refused), `${share(refused, allowed + refused)} of requests`, refused > 0 ? 'refused' : ''),
    ...stores.map(storeTile),
  );
  byId('rules').replaceChildren(...rules.map(ruleRow));
  byId('no-clients').hidden = clients.length > 0;
  byId('client-table').hidden = clients.length === 0;
  // Rows hold still for someone who is about to choose one.
  if (byId('clients').matches(':hover, :has(:focus-visible)')) return;
  byId('clients').replaceChildren(
    ...clients.flatMap((client) => rules.filter(({ id }) => id === client.rule).map((rule) => clientRow(client, rule))),
  );
}

function tile(label: string, value: string, note: string, tone = ''): HTMLElement {
  return element('div', 'tile', label, element('strong', tone, value), note);
}

function storeTile({ kind, up, keys, usedBytes }: StoreState): HTMLElement {
  const used = usedBytes === undefined ? 'memory use unknown' : `${(usedBytes / 1e6).toFixed(1)} MB in use`;
  const held = `${count(keys)} ${keys === 1 ? 'key' : 'keys'}`;
  if (kind === 'memory') return tile('Memory store', 'Healthy', `${held}, ${used}`, 'allowed');
  if (up) return tile('Redis', 'Healthy', used, 'allowed');
  return tile('Redis', 'Down', `onStoreError decides; ${held} held here`, 'refused');
}

function ruleName({ name, shadow }: RuleState): Content {
  return shadow ? element('span', '', `${name} `, element('span', 'badge shadow', 'shadow')) : name;
}

function toneOf({ shadow }: RuleState): string {
  return shadow ? 'shadow' : 'refused';
}

function ruleRow(rule: RuleState): HTMLElement {
  const { covers, limits, allowed, refused } = rule;
  const allows = element('div', '', ...limits.map((limit) => element('div', '', limit)));
  return row(ruleName(rule), covers, allows, allowed, refused, bar(toneOf(rule), refused, allowed + refused));
}

function clientRow({ client, tier, route, refused, request, address }: RefusedClient, rule: RuleState): HTMLElement {
  const button = element('button', '', 'Look up');
  button.onclick = () => lookUp({ rule: rule.id, by: 'client', value: client, tier, route });
  const portion = bar(toneOf(rule), refused, rule.refused);
  return row(
    clipped(client),
    ruleName(rule),
    clipped(request),
    clipped(address),
    refused,
    portion,
    element('div', 'num', button),
  );
}
