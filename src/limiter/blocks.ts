import { checkOptions, wholeNumber } from '../common/options.js';
import type { Block } from '../stores/call.js';
import type { Store } from '../stores/store.js';
import type { LimitSetFor } from './limit-set.js';
import type { BlocksOptions } from './types.js';

/** The most blocks that one listing gives. */
export const MAX_BLOCKS = 1e6;

/** A store in this process gives its pages without a pause, so a long listing must let other work run. */
const PAUSE_EVERY_MS = 4;

/** Lifts a key's block, and forgets its offences. That is all that a reset does under no limits. */
export async function unblock(limitSetFor: LimitSetFor, key: string): Promise<void> {
  const limitSet = limitSetFor('unlimited');
  await limitSet.store.reset(limitSet, key);
}

/** The blocks in force under some limiters' names, the longest first. */
export async function listBlocks(
  store: Store,
  names: readonly string[],
  options: BlocksOptions = {},
): Promise<Block[]> {
  checkOptions('blocks', options, ['max']);
  const max = wholeNumber('INVALID_OPTION', 'max', options.max ?? 1000, 1, MAX_BLOCKS);
  // By name and key, since a store that changes while it is read can give a block twice.
  const found = new Map<string, Block>();
  let pausedAt = performance.now();
  for await (const page of store.blocks(names)) {
    for (const block of page) if (found.size < max) found.set(JSON.stringify([block.name, block.key]), block);
    if (found.size >= max) break;
    if (performance.now() - pausedAt < PAUSE_EVERY_MS) continue;
    await new Promise((resolve) => setTimeout(resolve, 0));
    pausedAt = performance.now();
  }
  return [...found.values()].sort((one, other) => other.retryAfterMs - one.retryAfterMs);
}
