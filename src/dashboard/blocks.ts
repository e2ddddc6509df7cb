import { HeadgateError } from '../common/errors.js';
import type { Controls } from '../http/controls.js';
import type { BlockList } from './protocol.js';
import type { ShownRule } from './rules.js';
import { listOf } from './words.js';

const MAX_LISTED = 1000;

/** The blocks under the rules. It reads through each store, so it is done only when somebody asks. */
export async function listBlocks(rules: readonly ShownRule[]): Promise<BlockList> {
  const middlewares = [...new Set(rules.map(({ middleware }) => middleware))];
  const lists = await Promise.all(middlewares.map((middleware) => blocksOf(middleware, rules)));
  return {
    blocks: lists.flatMap(({ blocks }) => blocks).sort((one, other) => other.remainingMs - one.remainingMs),
    problems: lists.flatMap(({ problems }) => problems),
  };
}

async function blocksOf(middleware: Controls, all: readonly ShownRule[]): Promise<BlockList> {
  const rules = all.filter((rule) => rule.middleware === middleware);
  const names = listOf(rules.map(({ label }) => label));
  try {
    const found = await middleware.blocks({ max: MAX_LISTED });
    const blocks = found.flatMap(({ rule, client, retryAfterMs }) =>
      rules
        .filter(({ name }) => name === rule)
        .map(({ id, label }) => ({ rule: id, ruleName: label, client, remainingMs: retryAfterMs })),
    );
    const isCut = found.length >= MAX_LISTED;
    return {
      blocks,
      problems: isCut ? [`The listing stopped at 1,000 blocks under ${names}. There may be more.`] : [],
    };
  } catch (error) {
    if (!(error instanceof HeadgateError)) throw error;
    return { blocks: [], problems: [`The blocks under ${names} could not be listed. ${error.message}`] };
  }
}
