import type { Claim, LimitSet } from '../call.js';
import type { Batch } from '../remote/backend.js';
import { HASH_SLOTS, HASH_TAGS, Keyspace, shardOf } from './keys.js';
import type { Script } from './script.js';

/** What is known of one shard and of the server that holds it. */
export class ShardState {
  readonly scriptsSent = new Set<Script>();
  /** Assumed until Redis says, since a batch that leaves out penalties it needs is sent twice. */
  hasBlocks = true;
  serverTime = Date.now();
  inFlight = 0;
  pause: Promise<void> | undefined;

  /** `slot` is the hash slot of its keys, if they have a hash tag. */
  constructor(
    readonly keyspace: Keyspace,
    readonly slot: number | undefined,
    readonly isForLogs: boolean,
  ) {}
}

/** Shard 0 has no hash tag, and the next ones have one each. The same keyspaces follow again, for exact logs. */
const FIRST_FOR_LOGS = 1 + HASH_TAGS.length;

/** Says which shard a claim belongs to. Both of its switches are turned on by what Redis answers, and stay on. */
export class ShardMap {
  /** Whether exact logs have shards of their own, so that their lack of a permission stops no other limiter. */
  keepsLogsApart = false;
  readonly #states: ShardState[] = [];

  /** `usesTags` says whether keys go under hash tags. */
  constructor(
    private readonly prefix: string,
    public usesTags: boolean,
  ) {}

  idOf({ limitSet, key }: Claim): number {
    const id = this.usesTags ? 1 + shardOf(key) : 0;
    return this.keepsLogsApart && hasLog(limitSet) ? FIRST_FOR_LOGS + id : id;
  }

  get(id: number): ShardState {
    const tag = (id % FIRST_FOR_LOGS) - 1;
    this.#states[id] ??= new ShardState(
      new Keyspace(this.prefix, HASH_TAGS[tag]),
      HASH_SLOTS[tag],
      id >= FIRST_FOR_LOGS,
    );
    return this.#states[id];
  }

  /** One shard for each keyspace that is in use. */
  inUse(): ShardState[] {
    return this.usesTags ? HASH_TAGS.map((_, tag) => this.get(1 + tag)) : [this.get(0)];
  }

  /** Whether some of the batch's claims belong to another shard by now. */
  hasMoved(batch: Batch): boolean {
    const { slot, isForLogs } = this.get(batch.shard);
    return (this.usesTags && slot === undefined) || (this.keepsLogsApart && !isForLogs && usesLog(batch));
  }
}

/** Whether the batch needs the commands for sorted sets. */
export function usesLog({ calls }: Batch): boolean {
  return calls.some(({ claims }) => claims.some(({ limitSet }) => hasLog(limitSet)));
}

function hasLog({ limits }: LimitSet): boolean {
  return limits.some(({ algorithm }) => algorithm === 'sliding-window-log');
}
