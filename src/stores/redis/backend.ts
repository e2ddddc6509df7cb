import { setImmediate } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Block, Claim } from '../call.js';
import {
  type Backend,
  type Batch,
  type BatchResult,
  type BlockQuery,
  CANCELLED,
  type Obstacle,
  ShardsChanged,
} from '../remote/backend.js';
import { encode } from './batch.js';
import { BLOCKS_SCRIPT, blocksIn, FIRST_CURSOR } from './blocks.js';
import type { Connection } from './connection.js';
import { faultFor, isCrossSlot, isReadOnly, isReply, isUnmetNeed, messageOf, RedisFault } from './faults.js';
import { type Finding, findingIn, MEMORY_SCRIPT, memoryIn, PROBE_SCRIPT, probeArguments } from './probe.js';
import { Reply } from './reply.js';
import { Scripts } from './script.js';
import { ShardMap, type ShardState, usesLog } from './shards.js';

const { nextTick } = process;

const MAX_IN_FLIGHT = 32;
/** How often a batch is sent again after a lost connection. Its receipt keeps it from being applied twice. */
const MAX_RESENDS = 2;
/** The wait before a batch is sent again while its slot moves to another node. */
const SLOT_MOVING_WAIT_MS = 10;

/** Runs each batch as one Lua script. */
export class RedisBackend implements Backend {
  readonly kind = 'redis';
  readonly label = 'Redis';
  readonly maxInFlight: number;
  readonly #scripts = new Scripts();
  readonly #shards: ShardMap;
  #onReady = (): void => {};

  constructor(
    private readonly connection: Connection,
    prefix: string,
  ) {
    this.maxInFlight = connection.driver.keepsOrder ? MAX_IN_FLIGHT : 1;
    this.#shards = new ShardMap(prefix, connection.driver.isCluster);
  }

  shardOf(claim: Claim): number {
    return this.#shards.idOf(claim);
  }

  obstacle(): Obstacle | undefined {
    return this.connection.obstacle();
  }

  onReady(listener: () => void): void {
    this.#onReady = (): void => {
      if (this.connection.driver.state() === 'ready') listener();
    };
  }

  async execute(batch: Batch, signal: AbortSignal): Promise<BatchResult> {
    // A cancelled batch may have been applied before its claims moved, and only its own shard has the receipt.
    if (batch.deadline !== CANCELLED && this.#shards.hasMoved(batch)) throw new ShardsChanged();
    const shard = this.#shards.get(batch.shard);
    shard.inFlight++;
    try {
      for (let resends = 0; ; signal.throwIfAborted()) {
        // Nothing is left in the client's offline queue, which would grow for as long as Redis is away.
        if (this.connection.driver.state() !== 'ready') await this.#ready(signal);
        let reply: Reply;
        try {
          reply = new Reply(await this.#send(batch, shard));
        } catch (error) {
          const message = messageOf(error);
          if (isReply(message)) await this.#mend(message, batch, shard);
          else if (resends++ === MAX_RESENDS) throw faultFor(message);
          // The next connection may lead to a server that does not have the scripts.
          else shard.scriptsSent.clear();
          continue;
        }
        this.connection.onAnswer(shard.slot);
        shard.hasBlocks = reply.hasBlocks;
        shard.serverTime = reply.time;
        if (reply.wantsAgain) continue;
        while (shard.pause !== undefined) await shard.pause;
        if (shard.inFlight > 1) pauseReplies(shard);
        const results = reply.applied ? batch.calls.map((call) => reply.resultsOf(call)) : undefined;
        return { time: reply.time, results };
      }
    } finally {
      shard.inFlight--;
    }
  }

  async probe(id: number, signal: AbortSignal): Promise<void> {
    const { connection } = this;
    const shard = this.#shards.get(id);
    signal.addEventListener('abort', () => connection.reconnector.onSymptom(shard.slot, 'silent'));
    await this.#ready(signal);
    const finding = await this.#examine(shard, shard.isForLogs);
    if (finding !== undefined) throw finding.fault;
    if (!signal.aborted) connection.reconnector.onRecovery(shard.slot);
  }

  async usedBytes(signal: AbortSignal): Promise<number> {
    const { driver } = this.connection;
    await this.#ready(signal);
    const asking = this.#shards.inUse().map(async ({ keyspace, slot }) => {
      const reply = await driver.eval(MEMORY_SCRIPT, [keyspace.probe], []).catch((error) => {
        throw faultFor(messageOf(error));
      });
      const { bytes, serverId } = memoryIn(reply);
      return [serverId || driver.nodeOf?.(slot), bytes] as const;
    });
    const byServer = new Map(await Promise.all(asking));
    return [...byServer.values()].reduce((sum, bytes) => sum + bytes, 0);
  }

  async *blocks(query: BlockQuery): AsyncIterable<Block[]> {
    try {
      for (const shard of this.#shards.inUse()) yield* this.#blocksOf(shard, query);
    } catch (error) {
      if (!(error instanceof ShardsChanged)) throw error;
      yield* this.blocks(query);
    }
  }

  async *#blocksOf(shard: ShardState, { names, time, signal }: BlockQuery): AsyncIterable<Block[]> {
    const { probe, logProbe } = shard.keyspace;
    let cursor = FIRST_CURSOR;
    do {
      await this.#ready(signal);
      // With two keys, a server in cluster mode shows itself here as it does to a batch.
      const reply = await this.connection.driver
        .eval(BLOCKS_SCRIPT, [probe, logProbe], [cursor, String(time ?? '')])
        .catch((error) => {
          const message = messageOf(error);
          throw isUnmetNeed(message)
            ? new RedisFault('the user may not list keys', "Add +scan to the Redis user's ACL.")
            : this.#errorFor(message, shard);
        });
      const page = blocksIn(reply, names);
      cursor = page.cursor;
      yield page.blocks;
    } while (cursor !== FIRST_CURSOR);
  }

  #ready(signal: AbortSignal): Promise<void> {
    // The client holds this store only until it has connected, so a store that nobody uses can be collected.
    if (this.connection.driver.state() !== 'ready') this.connection.afterConnecting(this.#onReady);
    return this.connection.ready(signal);
  }

  #send(batch: Batch, shard: ShardState): Promise<unknown> {
    const { driver } = this.connection;
    const { script, keys, args } = encode(batch, shard.keyspace, this.#scripts, shard.hasBlocks, shard.serverTime);
    if (shard.scriptsSent.has(script)) return driver.evalSha(script.sha, keys, args);
    // EVAL also caches the script, on the very node that needs it.
    shard.scriptsSent.add(script);
    return driver.eval(script.source, keys, args);
  }

  /** Acts on an error that Redis answered a batch with. Resolves if the batch should be sent again. */
  async #mend(message: string, batch: Batch, shard: ShardState): Promise<void> {
    if (message.startsWith('NOSCRIPT')) return shard.scriptsSent.clear();
    if (message.startsWith('TRYAGAIN')) return sleep(SLOT_MOVING_WAIT_MS);
    if (!isUnmetNeed(message)) throw this.#errorFor(message, shard);
    const finding = await this.#examine(shard, usesLog(batch));
    if (!finding?.onlyLog || shard.isForLogs) throw finding?.fault ?? faultFor(message);
    this.#shards.keepsLogsApart = true;
    throw new ShardsChanged();
  }

  /** Runs the probe script, and tells the connection how useful it is. */
  async #examine(shard: ShardState, withLog: boolean): Promise<Finding | undefined> {
    const { probe, logProbe } = shard.keyspace;
    const reply = await this.connection.driver
      .eval(PROBE_SCRIPT, [probe, logProbe], probeArguments(withLog))
      .catch((error) => {
        const message = messageOf(error);
        if (isReply(message)) this.#noteReply(message, shard);
        throw this.#errorFor(message, shard);
      });
    const finding = findingIn(reply);
    this.#noteReply(finding?.fault.message ?? '', shard);
    return finding;
  }

  #noteReply(message: string, { slot }: ShardState): void {
    if (isReadOnly(message)) this.connection.reconnector.onSymptom(slot, 'read-only');
    else this.connection.onAnswer(slot);
  }

  /** The error to throw for a message. A server in cluster mode shows itself here, by refusing keys with no hash tag. */
  #errorFor(message: string, shard: ShardState): Error {
    if (!isCrossSlot(message) || shard.slot !== undefined) return faultFor(message);
    this.#shards.usesTags = true;
    return new ShardsChanged();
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
