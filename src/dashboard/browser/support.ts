import ms from 'ms';
import type { ClientState, Command, RuleState, Target } from '../protocol.js';
import { ask } from './api.js';
import { bar, byId, clipped, count, element, row } from './dom.js';

const ruleField = byId<HTMLSelectElement>('rule');
const tierField = byId<HTMLSelectElement>('tier');
const routeField = byId<HTMLInputElement>('route');
const byField = byId<HTMLSelectElement>('by');
const valueField = byId<HTMLInputElement>('value');

/** The client on show. Reset and block act on it, whatever has been typed since. */
let shown: Target;
let latest: Command;
let shadowIds: string[] = [];

/** Keeps the form's choices in step with the policy. */
export function offerRules(rules: readonly RuleState[]): void {
  offer(
    ruleField,
    rules.map(({ id, name }) => new Option(name, id)),
  );
  shadowIds = rules.filter(({ shadow }) => shadow).map(({ id }) => id);
  const tiers = new Set(rules.flatMap((rule) => rule.tiers));
  offer(tierField, [new Option('None', ''), ...[...tiers].map((tier) => new Option(tier, tier))]);
  byId('tier-label').hidden = tiers.size === 0;
  byId('route-label').hidden = !rules.some(({ perRoute }) => perRoute);
}

function offer(field: HTMLSelectElement, options: HTMLOptionElement[]): void {
  // Replacing them would close an open list, and drop the choice.
  const values = (list: HTMLOptionElement[]): string => JSON.stringify(list.map(({ value }) => value));
  if (values([...field.options]) !== values(options)) field.replaceChildren(...options);
}

/** Shows where a client stands. */
export function lookUp(target: Target): void {
  ruleField.value = target.rule;
  tierField.value = target.tier ?? '';
  routeField.value = target.route ?? '';
  byField.value = target.by;
  valueField.value = target.value;
  void run({ ...target, action: 'peek' });
}

async function run(command: Command & Target): Promise<void> {
  latest = command;
  const answer = await ask<ClientState>(command).catch((error: Error) => error);
  if (command !== latest) return;
  const failed = answer instanceof Error;
  byId('problem').textContent = failed ? answer.message : '';
  byId('problem').hidden = !failed;
  byId('client').hidden = failed;
  if (!failed) showClient(command, answer);
  byId('support').scrollIntoView({ block: 'nearest' });
}

function showClient({ rule, by, value, tier, route }: Target, client: ClientState): void {
  shown = { rule, by, value, tier, route };
  byId('who').replaceChildren(clipped(value));
  byId('standing').replaceChildren(
    ...standing(client),
    shadowIds.includes(rule) ? ' This rule is a shadow, and enforces nothing.' : '',
  );
  byId('limits').replaceChildren(
    ...client.limits.map(({ name, limit, remaining, windowMs, resetAfterMs }) =>
      row(
        `${name}, over ${span(windowMs)}`,
        `${count(remaining)} of ${count(limit)}`,
        bar('allowed', remaining, limit),
        resetAfterMs > 0 ? `in ${span(resetAfterMs)}` : 'now',
      ),
    ),
  );
}

function standing({ allowed, reason, degraded, retryAfterMs }: ClientState): (HTMLElement | string)[] {
  const caveat = degraded ? ' The store is down, so this is what onStoreError would decide.' : '';
  if (allowed) return [element('span', 'badge allowed', 'Allowed'), ` Its next request would pass.${caveat}`];
  const wait = retryAfterMs === null ? 'No wait helps.' : `It can try again in ${span(retryAfterMs)}.`;
  return [element('span', 'badge refused', reason === 'blocked' ? 'Blocked' : 'Refused'), ` ${wait}${caveat}`];
}

function span(durationMs: number): string {
  return ms(durationMs, { long: true });
}

byId('look-up').onsubmit = (event) => {
  event.preventDefault();
  const by = byField.value as Target['by'];
  // A listed client is exact, even where its id ends in a space.
  const value = by === 'client' ? valueField.value : valueField.value.trim();
  const [tier, route] = [tierField, routeField].map((field) => field.value || undefined);
  lookUp({ rule: ruleField.value, by, value, tier, route });
};
byId('reset').onclick = () => run({ ...shown, action: 'reset' });
byId('block').onclick = () => run({ ...shown, action: 'block', duration: byId<HTMLSelectElement>('duration').value });
