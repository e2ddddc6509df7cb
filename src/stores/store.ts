import type { Listener } from '../common/emitter.js';
import type { HeadgateError } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import type { Block, Claim, HeldSlots, LimitResult, LimitSet, StoreResult } from './call.js';

/** What a store's listeners hear. The memory store has nothing to tell. */
export interface StoreEvents {
  /** `onStoreError` has begun to decide in place of the store, or of a part of it. */
  down: { error: HeadgateError };
  /** The store decides all calls again. */
  up: { downForMs: number };
  /** A command failed or timed out. */
  error: { error: HeadgateError };
}

/** The names of a store's events. */
export const STORE_EVENTS: readonly (keyof StoreEvents)[] = ['down', 'up', 'error'];

/** How a store is doing, for metrics and health checks. */
export interface StoreStatus {
  /** `'memory'`, `'redis'`, `'postgres'`, `'sqlite'`, or the `kind` of another backend. */
  readonly kind: string;
  /** False while `onStoreError` decides in place of any part of the store. */
  readonly up: boolean;
  /** Keys held in this process's memory, one for each limit of a key. On a shared store, the fallback's. */
  readonly keys: number;
}

/**
 * Keeps the counts, and owns the clock. Make one with a function such as `memoryStore` or `redisStore`, and share it
 * between limiters. Applications need only `on`, `status`, `usedBytes` and `close`.
 */
export interface Store {
  /** Adds a listener, and returns the function that removes it. */
  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void;
  status(): StoreStatus;
  /** The space in use: an estimate for the memory store, and the server's own figure for a shared one. */
  usedBytes(): Promise<number>;
  /** The slots that this process holds now, by the name of their limit set. */
  heldSlots(): ReadonlyMap<string, number>;
  /** Gives a shared store this process's slots back, and writes what it is still owed. Calling it is optional, and your client stays open. */
  close(): Promise<void>;

  /**
   * Answers each claim. With `charge`, and if all but shadows fit, it charges those that fit. No two claims share
   * state, and each has at least one limit. An outage does not make it reject: the claims' `onStoreError` decides.
   */
  decide(claims: readonly Claim[], charge: boolean): MaybePromise<readonly StoreResult[]>;
  /** Replaces the cost of a charged claim, now or after an outage. `clearAt` is from `clearTimes`. */
  adjust(claim: Claim, cost: number, clearAt: readonly number[]): MaybePromise<void>;
  /** Forgets the key's usage under the set's limits, and its block and offences. Rejects in an outage. */
  reset(limitSet: LimitSet, key: string): MaybePromise<void>;
  /** Refuses the key under the set's name, unless it is already blocked for longer. Rejects in an outage. */
  block(limitSet: LimitSet, key: string, durationMs: number): MaybePromise<void>;
  /** The blocks in force under some names, a page at a time. A page may be empty. Rejects in an outage. */
  blocks(names: readonly string[]): Iterable<readonly Block[]> | AsyncIterable<readonly Block[]>;
}

/** Decides on a limit set with a single limit. It allocates nothing: its own fields are the last call's result. */
export interface FastPath extends Readonly<LimitResult> {
  readonly at: number;
  /** The store's time. */
  now(): number;
  /** Whether `decide` would take the call at that time, and admit it. */
  admits(key: string, cost: number, now: number): boolean;
  /** Returns false, having done nothing, when the call needs `Store.decide`. */
  decide(key: string, cost: number, charge: boolean, now?: number): boolean;
  /** `Store.adjust`, for a cost that has changed by `extra`. */
  adjust(key: string, extra: number, clearAt: number, now: number): void;
  /** For a concurrency limit: the slots that have just been charged. */
  hold(key: string, units: number): HeldSlots;
}

/** A store in this process. It decides without a promise. */
export interface LocalStore extends Store {
  decide(claims: readonly Claim[], charge: boolean): readonly StoreResult[];
  /** The fast path for a limit set, if it can have one. */
  fastPath(limitSet: LimitSet): FastPath | undefined;
}

/** Whether the store decides without a promise. */
export function isLocal(store: Store): store is LocalStore {
  return 'fastPath' in store;
}
