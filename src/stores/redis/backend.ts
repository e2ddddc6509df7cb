import { setImmediate, setTimeout } from 'node:timers';
import type { Claim } from '../call.js';
import type { Backend, Batch, BatchResult, Obstacle } from '../remote/backend.js';
import { encode } from './batch.js';
import type { Connection } from './connection.js';
import { HASH_TAGS, Keyspace, shardOf } from './keys.js';
import { Reply } from './reply.js';
import { MEMORY_SCRIPT, PROBE_SCRIPT, type Script, Scripts } from './script.js';

const { nextTick } = process;
const RETRY_MS = 10;

/** What is known of the server that holds one shard. */
class ShardState {
  readonly scriptsSent = new Set<Script>();
  /** Assumed until Redis says, since a batch that leaves out penalties it needs is sent twice. */
  hasBlocks = true;
  serverTime = Date.now();
  inFlight = 0;
  pause: Promise<void> | undefined;

  constructor(readonly keyspace: Keyspace) {}
}

/** Runs each batch as one Lua script. */
export class RedisBackend implements Backend {
  readonly kind = 'redis';
  readonly label = 'Redis';
  readonly maxInFlight = 32;
  readonly #scripts = new Scripts();
  readonly #shards: ShardState[];

  constructor(
    private readonly connection: Connection,
    prefix: string,
  ) {
    this.#shards = (connection.sharded ? HASH_TAGS : [undefined]).map(
      (tag) => new ShardState(new Keyspace(prefix, tag)),
    );
  }

  shardOf({ key }: Claim): number {
    return this.connection.sharded ? shardOf(key) : 0;
  }

  obstacle(): Obstacle | undefined {
    return this.connection.obstacle();
  }

  async execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    const { connection } = this;
    const shard = this.#shards[batch.shard];
    shard.inFlight++;
    try {
      for (;;) {
        signal.throwIfAborted();
        try {
          if (connection.obstacle() !== undefined) throw new Error('TRYAGAIN');
          const { script, keys, args } = encode(
            batch,
            shard.keyspace,
            this.#scripts,
            shard.hasBlocks,
            shard.serverTime,
          );
          // EVAL also caches the script, on the very node that needs it.
          const sending = shard.scriptsSent.has(script)
            ? connection.evalSha(script.sha, keys, args)
            : connection.eval(script.source, keys, args);
          shard.scriptsSent.add(script);
          const reply = new Reply(await sending);
          shard.hasBlocks = reply.hasBlocks;
          shard.serverTime = reply.time;
          if (reply.wantsAgain) continue;
          while (shard.pause !== undefined) await shard.pause;
          if (shard.inFlight > 1) pauseReplies(shard);
          return {
            time: reply.time,
            results: reply.applied ? batch.calls.map((call) => reply.resultsOf(call)) : undefined,
          };
        } catch (error) {
          const message = String((error as Error | undefined)?.message);
          if (message.startsWith('NOSCRIPT')) shard.scriptsSent.clear();
          else if (message.startsWith('TRYAGAIN')) await new Promise((done) => setTimeout(done, RETRY_MS));
          else throw error;
        }
      }
    } finally {
      shard.inFlight--;
    }
  }

  async probe(shard: number, signal: AbortSignal): Promise<void> {
    const obstacle = this.connection.obstacle();
    if (obstacle !== undefined) throw new Error(obstacle.reason);
    const { keyspace } = this.#shards[shard];
    signal.addEventListener('abort', () => this.connection.reroute?.());
    // Two keys, as every batch has: Cluster refuses those while their slot is moving, and would answer for one.
    await this.connection.eval(PROBE_SCRIPT, [keyspace.probe, keyspace.blocksMarker], []);
  }

  async usedBytes(): Promise<number> {
    const obstacle = this.connection.obstacle();
    if (obstacle !== undefined) throw new Error(obstacle.reason);
    const asking = this.#shards.map(({ keyspace }) => this.connection.eval(MEMORY_SCRIPT, [keyspace.probe], []));
    const byServer = new Map((await Promise.all(asking)) as [id: string, bytes: number][]);
    return [...byServer.values()].reduce((sum, bytes) => sum + Number(bytes), 0);
  }
}

/**
 * Holds further replies until the calls that this one leads to have been written, which node-redis does at
 * `setImmediate`. Otherwise all batches travel together, and Node and Redis take turns instead of working at once.
 */
function pauseReplies(shard: ShardState): void {
  shard.pause = new Promise((resume) => {
    nextTick(setImmediate, () => {
      shard.pause = undefined;
      resume();
    });
  });
}
