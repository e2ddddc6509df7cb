import { listBlocks } from '../limiter/blocks.js';
import type { BlocksOptions } from '../limiter/types.js';
import type { Store } from '../stores/store.js';
import type { ClientBlock } from './controls.js';
import type { Rule } from './rules/rule.js';

/** A block on one counter of a rule. */
export interface RuleBlock extends ClientBlock {
  /** The counter's key in the store. */
  readonly key: string;
}

/** The blocks in force under some rules, the longest first. */
export async function ruleBlocks<Req, Res>(
  store: Store,
  rules: readonly Rule<Req, Res>[],
  options?: BlocksOptions,
): Promise<RuleBlock[]> {
  const byStoredName = new Map(rules.map((rule) => [rule.storedName, rule]));
  return (await listBlocks(store, [...byStoredName.keys()], options)).map(({ name, key, retryAfterMs }) => {
    const rule = byStoredName.get(name) as Rule<Req, Res>;
    return { rule: rule.name, client: rule.clientIn(key), key, retryAfterMs };
  });
}

/** One block for each client under each rule. A rule with `per` can block several of a client's counters. */
export function byClient(blocks: readonly RuleBlock[]): ClientBlock[] {
  const longest = new Map<string, ClientBlock>();
  for (const { rule, client, retryAfterMs } of blocks) {
    const id = JSON.stringify([rule, client]);
    if (!longest.has(id)) longest.set(id, { rule, client, retryAfterMs });
  }
  return [...longest.values()];
}
