import type { Batch } from '../remote/backend.js';
import { keysOf } from './batch-keys.js';
import type { Keyspace } from './keys.js';
import { Runs } from './runs.js';
import type { Script, Scripts } from './script.js';
import { HEADER } from './wire.js';

/** A script call. */
export interface Command {
  readonly script: Script;
  readonly keys: string[];
  readonly args: string[];
}

/**
 * The command for a batch, as ./wire.ts describes it. `hasBlocks` and `serverTime` are from the shard's last reply.
 * If they are out of date, the script asks for the batch again.
 */
export function encode(
  batch: Batch,
  keyspace: Keyspace,
  scripts: Scripts,
  hasBlocks: boolean,
  serverTime: number,
): Command {
  const { calls, time, sequence, deadline } = batch;
  const withPenalties = hasBlocks || calls.some(({ op }) => op === 'reset' || op === 'block');
  const runs = new Runs(scripts, time ?? serverTime);
  for (const call of calls) runs.add(call);

  const { limitSets, values, validFrom = false, validUntil = false } = runs;
  const firstRun = HEADER.limitSets + limitSets.length;
  const header = `${time ?? false},${sequence},${deadline},${withPenalties},${validFrom},${validUntil},${firstRun}`;
  const args = [calls.length === 0 ? `[${header}]` : `[${header},${listOf(limitSets)},${listOf(values)}]`];

  const { keys, uses, slotIds } = keysOf(calls, keyspace, withPenalties);
  if (uses.length > keys.length) args.push(`[${uses}]`);
  if (slotIds !== undefined) args.push(...(args.length === 1 ? ['false'] : []), `[${slotIds}]`);
  keys.push(keyspace.receiptOf(batch.sender));
  return { script: runs.script, keys, args };
}

/** Finite numbers and booleans, with commas between them. `join` is slower, since it makes a string of each. */
function listOf(values: readonly (number | boolean)[]): string {
  return JSON.stringify(values).slice(1, -1);
}
