import type { ClientChange } from '../protocol.js';
import { byId, element, render } from './dom.js';

/** A change that a button offers, with the names that the visitor sees. */
export interface Proposal {
  action: ClientChange['action'];
  query: string;
  title: string;
  /** Without these, the change is for every rule. */
  rule?: string;
  ruleName?: string;
}

/** Each change's name on a button. */
export const VERBS = { unblock: 'Unblock', reset: 'Reset', block: 'Block' };

const EFFECTS = {
  unblock: 'This lifts its block and forgets its past lockouts. What it has used stays counted.',
  reset: "This sets its usage to zero, a month's quota included, and lifts any block. It cannot be undone.",
  block: 'Its requests will be refused until the block ends or is lifted. A longer block that it already has stays.',
};

const dialog = byId<HTMLDialogElement>('confirm');

/** Asks the visitor about a change. Gives the command if they agree. */
export function confirmChange({ action, query, title, rule, ruleName }: Proposal): Promise<ClientChange | undefined> {
  render(byId('confirm-title'), `${VERBS[action]} `, element('bdi', '', title), ` under ${ruleName ?? 'every rule'}?`);
  render(byId('confirm-text'), EFFECTS[action]);
  render(byId('proceed'), VERBS[action]);
  byId('duration-label').hidden = action !== 'block';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.oncancel = () => resolve(undefined);
    byId('cancel').onclick = () => {
      dialog.close();
      resolve(undefined);
    };
    byId('confirm-form').onsubmit = (event) => {
      event.preventDefault();
      dialog.close();
      const duration = byId<HTMLSelectElement>('duration').value;
      resolve(action === 'block' ? { action, query, rule, duration } : { action, query, rule });
    };
  });
}
