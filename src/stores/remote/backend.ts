import type { Block, Call, Claim, StoreResult } from '../call.js';

/** How long a backend remembers a batch. After a longer outage, a batch whose reply was lost can count twice. */
export const RECEIPT_TTL_MS = 3_600_000;

/** A `deadline` that never passes. */
export const NO_DEADLINE = 2 ** 47;

/** A `deadline` that has always passed. A batch is sent again with it to learn whether it was applied. */
export const CANCELLED = -NO_DEADLINE;

/**
 * Calls for one shard, to be applied in order, in one atomic step, and at most once.
 *
 * A backend keeps a receipt for each `sender`: the latest `sequence`, and the result that it gave. With the store's
 * time and that receipt, it does the first of these that fits:
 *
 * 1. The receipt has this `sequence`: give the same `results` again, and change nothing.
 * 2. The receipt has a later one: give no `results`, and change nothing.
 * 3. The time is past `deadline`: give no `results`, and write only the receipt.
 * 4. Apply the calls, and write the receipt.
 */
export interface Batch {
  /** Letters, digits and `.`. A sender has one batch on its way at a time. */
  readonly sender: string;
  readonly sequence: number;
  /** In epoch milliseconds on the store's clock. */
  readonly deadline: number;
  /** The time to use in place of the store's own, if the store was given a `clock`. */
  readonly time: number | undefined;
  readonly shard: number;
  readonly calls: readonly Call[];
}

/** A backend's answer to a batch. */
export interface BatchResult {
  /** The store's time now, in epoch milliseconds. For a repeated batch, it is later than the results' own `at`. */
  readonly time: number;
  /** For each call, its results. Undefined if the batch was not applied, and so never will be. */
  readonly results: readonly (readonly StoreResult[])[] | undefined;
}

/** Why a backend cannot send anything at the moment. */
export interface Obstacle {
  /** A phrase for the log, such as `'the client is not connected'`. */
  readonly reason: string;
  /** It has never been connected, and is trying. Calls wait four timeouts for that, and one for a reconnect. */
  readonly starting: boolean;
}

/** Which blocks to list. */
export interface BlockQuery {
  readonly names: readonly string[];
  /** The time to use in place of the store's own, if the store was given a `clock`. */
  readonly time: number | undefined;
  /** Fires when nobody waits for the next page any more. */
  readonly signal: AbortSignal;
}

/** The part of a shared store that knows the database. Only `kind` and `execute` are required. */
export interface Backend {
  /** Names the store in `status()` and in metrics, such as `'redis'`. */
  readonly kind: string;
  /** Names the store in errors and in the log, such as `'Redis'`. `kind` by default. */
  readonly label?: string;
  /** How many batches may be on their way to one shard. 1 by default. Give more only if they arrive in order. */
  readonly maxInFlight?: number;

  /**
   * Applies a batch. It may send the same batch more than once, such as after a reconnect. `signal` fires when nobody
   * waits for the answer any more. Any rejection but a {@link ShardsChanged} starts an outage of the shard. If the
   * cause will not pass by itself, give the error a `remedy`: a sentence for the log.
   */
  execute(batch: Batch, signal: AbortSignal): Promise<BatchResult>;

  /** A whole number from 0. A batch holds claims of one shard, and each shard fails on its own. 0 by default. */
  shardOf?(claim: Claim): number;
  /** Resolves only if batches for the shard would succeed now. By default an empty batch is tried. */
  probe?(shard: number, signal: AbortSignal): Promise<void>;
  /** Says why nothing can be sent, or gives undefined. */
  obstacle?(): Obstacle | undefined;
  /** Calls `listener` whenever a connection becomes ready, which ends an outage sooner. */
  onReady?(listener: () => void): void;
  /** The blocks in force, in pages. Each page must be quick to read, and may be empty. */
  blocks?(query: BlockQuery): AsyncIterable<readonly Block[]>;
  /** The space that the store uses. */
  usedBytes?(signal: AbortSignal): Promise<number>;
  /**
   * For a platform such as Cloudflare Workers, where timers and I/O belong to a request and are dropped when it ends.
   * It keeps the current request running until `work` is done. If a backend has this, each request sends its own
   * batches and probes, and never waits for another's. So `execute` is called concurrently.
   */
  waitUntil?(work: Promise<void>): void;
  /** Stops the backend's own timers. It leaves the user's client open. */
  close?(): void | Promise<void>;
}

/**
 * Thrown for a batch that was not applied, because `shardOf` now puts some of its claims in other shards.
 * The calls are then sent where they belong.
 */
export class ShardsChanged extends Error {
  override readonly name = 'ShardsChanged';
}
