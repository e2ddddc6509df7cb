import type { Listener } from '../common/emitter.js';
import type { HeadgateError } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import type { Algorithm } from '../limits/limit.js';

/** What decides while the store cannot: the same limits in this process, everything passing, or nothing. */
export type StoreErrorPolicy = 'fallback' | 'allow' | 'deny';

/** The policies, from lenient to strict. */
export const POLICIES: readonly StoreErrorPolicy[] = ['allow', 'fallback', 'deny'];

/** What a limiter asks of a store for each key. Made once and never changed, so a store can cache by it. */
export interface LimitSet {
  /** The limiter's name. Plans with one name share blocks, and share state where their limits' `stateId`s agree. */
  readonly name: string;
  /** At least one for `decide`. */
  readonly limits: readonly Algorithm[];
  /** Block times for the first, second, … offence. Empty for no lockout. */
  readonly lockoutMs: readonly number[];
  /** Charged when it fits, but never the cause of a refusal. */
  readonly shadow: boolean;
  /** Each charge will be adjusted when its outcome is known. Until then it causes no lockout. */
  readonly provisional: boolean;
  readonly onStoreError: StoreErrorPolicy;
}

/** One key's part in a decision. */
export interface Claim {
  readonly limitSet: LimitSet;
  readonly key: string;
  readonly cost: number;
}

/** How one limit stands after a decision. */
export interface LimitResult {
  size: number;
  /** The size less what is used. Below 0 in debt. */
  room: number;
  /** The wait until nothing is used. */
  resetAfterMs: number;
  /** 0 if the cost fitted, else the wait until it will, or Infinity. Blocks aside. */
  waitMs: number;
}

/** A store's answer to one claim. */
export interface StoreResult {
  /** The store's time, in epoch milliseconds. */
  readonly at: number;
  /** Whether the claim was admitted and must be adjusted to be undone. */
  readonly charged: boolean;
  /** How much longer the key is blocked, or 0. */
  readonly blockedMs: number;
  /** One for each of the limitSet's limits. */
  readonly readings: readonly LimitResult[];
}

/** Decides for a limitSet with a single limit, and is itself the answer until the next call: nothing is allocated. */
export interface Shortcut extends Readonly<LimitResult> {
  readonly at: number;
  /** Returns false, having done nothing, when the call needs `Store.decide`. */
  decide(key: string, cost: number, charge: boolean): boolean;
}

/** What a store's listeners hear. The memory store has nothing to tell. */
export interface StoreEvents {
  /** The store stopped answering, or on Cluster the first part of it did. `onStoreError` decides meanwhile. */
  down: { error: HeadgateError };
  /** All of it answers again. */
  up: { downForMs: number };
  /** A command failed or timed out. */
  error: { error: HeadgateError };
}

/** How a store is doing, for metrics and health checks. */
export interface StoreStatus {
  readonly kind: 'memory' | 'redis';
  /** False while any part of the store is not answering. */
  readonly up: boolean;
  /** Keys held in this process's memory, one for each limit of a key. On Redis, the fallback's. */
  readonly keys: number;
}

/**
 * Keeps the counts, and owns the clock. Make one with `memoryStore` or `redisStore`, and share it between
 * limiters; applications need only `on`, `status` and `usedBytes`. A store that cannot be reached rejects
 * with `STORE_UNAVAILABLE`.
 */
export interface Store {
  /** Adds a listener, and returns the function that removes it. */
  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void;
  status(): StoreStatus;
  /** The memory in use: an estimate for the memory store, and the servers' own figure for Redis. */
  usedBytes(): Promise<number>;

  /**
   * Answers each claim, in one atomic step. With `charge`, and if all but shadows fit, it charges those that fit.
   * The claims are on one shard, and no two share state.
   */
  decide(claims: readonly Claim[], charge: boolean): MaybePromise<readonly StoreResult[]>;
  /** Makes a charged claim's cost `cost`. `clearAt` has each limit's `at + resetAfterMs` from its verdict. */
  adjust(claim: Claim, cost: number, clearAt: readonly number[]): MaybePromise<void>;
  /** Forgets the key's usage under the limitSet's limits, and its block and offences. */
  reset(limitSet: LimitSet, key: string): MaybePromise<void>;
  /** Refuses the key under the limitSet's name, unless it is already blocked for longer. */
  block(limitSet: LimitSet, key: string, durationMs: number): MaybePromise<void>;

  /** Only on a store that never returns a promise. */
  shortcut?(limitSet: LimitSet): Shortcut | undefined;
  /** Only on a store in several parts: claims are decided together where their keys' shards are equal. */
  shardOf?(key: string): number;
  /** With `shardOf`: whether one of the claims was last seen out of quota or blocked. */
  expectsRefusal?(claims: readonly Claim[]): boolean;
  /** With `shardOf`: `decide` without a charge, for a decision that is refused anyway. It may be a second old. */
  glance?(claims: readonly Claim[]): Promise<readonly StoreResult[]>;
  /** Only on a store that can fail: what decides in this process meanwhile. */
  readonly fallback?: Decider;
}

/** The part of a store that makes and undoes charges. */
export type Decider = Pick<Store, 'decide' | 'adjust'>;

/** Whether the verdict lets its own claim pass. */
export function fits({ blockedMs, readings }: StoreResult): boolean {
  return blockedMs === 0 && readings.every(({ waitMs }) => waitMs === 0);
}
