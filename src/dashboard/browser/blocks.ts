import type { BlockList, ListedBlock } from '../protocol.js';
import { describeWait, plural } from '../words.js';
import { ask } from './api.js';
import type { Proposal } from './confirm.js';
import { button, byId, clientName, clipped, element, notice, render } from './dom.js';

const MAX_SHOWN = 100;

let listing: (BlockList & { at: number }) | undefined;
/** Numbers the listings, so that a slow answer never replaces a newer one. */
let latestListing = 0;
let isListing = false;

/** Asks for the blocks. The server reads through its store for this, so no timer calls it. */
export async function listBlocks(): Promise<void> {
  const number = ++latestListing;
  isListing = true;
  showBlocks();
  const list = await ask({ action: 'blocks' }).catch((error: Error) => ({ blocks: [], problems: [error.message] }));
  if (number !== latestListing) return;
  listing = { ...list, at: Date.now() };
  isListing = false;
  showBlocks();
}

/** Shows the last listing, with the time that each block has left now. */
export function showBlocks(): void {
  byId('list-blocks').onclick = isListing ? null : listBlocks;
  if (isListing) render(byId('listed-at'), 'Reading the store…');
  if (listing === undefined) return;
  const { problems, at } = listing;
  const ageMs = Date.now() - at;
  const blocks = listing.blocks.filter(({ remainingMs }) => remainingMs > ageMs);
  const hidden = blocks.length - MAX_SHOWN;
  if (!isListing) render(byId('listed-at'), `Listed ${describeWait(ageMs)} ago. Newer blocks are not shown.`);
  render(byId('block-problems'), problems.length > 0 && notice('caution', 'This list is not complete', ...problems));
  render(
    byId('blocks'),
    ...blocks.slice(0, MAX_SHOWN).map((block) => blockRow(block, ageMs)),
    hidden > 0 && element('li', 'muted', `And ${plural(hidden, 'shorter block')}. Look up a client to find its own.`),
    blocks.length + problems.length === 0 && element('li', 'muted', 'Nobody is blocked.'),
  );
}

function blockRow({ client, rule, ruleName, remainingMs }: ListedBlock, ageMs: number): HTMLElement {
  const title = clientName(client);
  const proposal: Proposal = { action: 'unblock', query: client, title, rule, ruleName };
  const detail = element('div', 'hint', `Under ${ruleName}, for another ${describeWait(remainingMs - ageMs)}`);
  return element(
    'li',
    'row',
    element('div', '', clipped(title, 'name'), detail),
    button('Look up', `Look up ${title}`, { action: 'lookup', query: client }),
    button('Unblock', `Unblock ${title} under ${ruleName}`, proposal),
  );
}
