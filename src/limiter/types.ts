import type { Duration } from '../common/duration.js';
import type { Listener } from '../common/emitter.js';
import type { LimitSpec } from '../limits/spec.js';
import type { StoreErrorPolicy } from '../stores/call.js';
import type { Store, StoreEvents } from '../stores/store.js';
import type { Decision, LimitStatus } from './decision.js';
import type { Key } from './input.js';

/** Options of `createLimiter`. */
export interface LimiterOptions {
  /** `'100/1m'`, a built limit such as `tokenBucket(…)`, `'unlimited'`, or an array of these. */
  limit: LimitSpec;
  /** Required with a `store`, where the same name means the same counters. */
  name?: string;
  /** Where counts are kept. By default, a memory store of the limiter's own. */
  store?: Store;
  /** What decides while the store cannot. `'fallback'` by default. */
  onStoreError?: StoreErrorPolicy;
  /** On a shared store, admits a busy key's calls from quota taken ahead, with no round trip. False by default. */
  lease?: boolean;
  /** The most calls to `wait` that may be waiting, over all keys. Further ones are refused. 100,000 by default. */
  maxQueue?: number;
}

/** Options of `consume` and `peek`. */
export interface CallOptions {
  /** A whole number from 0. 1 by default. */
  cost?: number;
  /** Replaces the limiter's limit for this call. */
  limit?: LimitSpec;
}

/** Options of `wait`. */
export interface WaitOptions extends CallOptions {
  /** The longest wait to accept. Without it there is none. */
  maxWait?: Duration;
  /** Ends the wait: the call rejects with the signal's reason, and is not charged. */
  signal?: AbortSignal;
}

/** What `attempt` gives: the decision, and the action's result if it ran. */
export type Attempt<Value> =
  | { readonly allowed: true; readonly decision: Decision; readonly value: Value }
  | { readonly allowed: false; readonly decision: Decision; readonly value?: undefined };

/** A decision, as listeners hear of it. */
export interface DecisionEvent {
  readonly decision: Decision;
  /** The key as the store holds it. */
  readonly key: string;
  /** How long the call took. For `wait`, that includes the waiting. */
  readonly durationMs: number;
  /** Whether the call was `wait`. */
  readonly waited: boolean;
}

/** A settlement, as listeners hear of it. */
export interface SettleEvent {
  /** The key as the store holds it. */
  readonly key: string;
  /** The true cost. */
  readonly cost: number;
  /** The key's limits, as they stand after the settlement. */
  readonly limits: readonly LimitStatus[];
  /** True if the store could not be asked, so that `limits` are this process's own estimate. */
  readonly degraded: boolean;
}

/** Options of `blocks`. */
export interface BlocksOptions {
  /** The most blocks to give, up to 1,000,000. 1,000 by default. */
  max?: number;
}

/** A block or a lockout that is in force. */
export interface KeyBlock {
  /** The key as the store holds it. */
  readonly key: string;
  /** How much longer it lasts. */
  readonly retryAfterMs: number;
}

/** What a limiter's listeners hear: its own decisions, `peek`'s aside, and its store's events. */
export interface LimiterEvents extends StoreEvents {
  decision: DecisionEvent;
  refusal: DecisionEvent;
  settle: SettleEvent;
}

/** Decides whether calls may pass. A refusal is a value; only a wrong argument throws or rejects. */
export interface Limiter {
  readonly name: string;
  readonly store: Store;

  /** Decides, and charges `cost` if the call is allowed. */
  consume(key: Key, options?: CallOptions): Promise<Decision>;
  /** `consume` without a promise. Only on the memory store. */
  consumeSync(key: Key, options?: CallOptions): Decision;
  /** Says whether `consume` would pass, with `remaining` as it stands. Charges nothing. */
  peek(key: Key, options?: CallOptions): Promise<Decision>;
  /** Consumes, and runs `action` if that was allowed. Slots are released when `action` ends. */
  attempt<Value>(key: Key, action: () => Value | Promise<Value>, options?: CallOptions): Promise<Attempt<Value>>;
  /** Resolves when admitted, in this process's arrival order, or with a refusal once that would take over `maxWait`. */
  wait(key: Key, options?: WaitOptions): Promise<Decision>;

  /** Gives back the slots that a decision holds, and leaves its rates charged. False if it held none. */
  release(decision: Decision): Promise<boolean>;
  /** Undoes a decision's charge, as far as it has not expired, and releases its slots. False if there was none left to undo. */
  refund(decision: Decision): Promise<boolean>;
  /**
   * Replaces a decision's charge with the true cost, once. Less is given back as by `refund`. More is charged
   * now, even past the limit: later calls wait out the debt. Of a `consumeAll`, it settles this limiter's part.
   * The slots that it holds stay as they are.
   */
  settle(decision: Decision, cost: number): Promise<boolean>;

  /** Forgets a key, blocks included. Pass the `limit` that its calls passed. Rejects while the store is unreachable. */
  reset(key: Key, options?: Pick<CallOptions, 'limit'>): Promise<void>;
  /** Refuses a key for a time; a longer block stays. Rejects while the store is unreachable. */
  block(key: Key, duration: Duration): Promise<void>;
  /** Lifts a key's block and forgets its offences. Its usage stays. Rejects while the store is unreachable. */
  unblock(key: Key): Promise<void>;
  /** The blocks in force under this limiter's name, whichever process made them, the longest first. */
  blocks(options?: BlocksOptions): Promise<KeyBlock[]>;

  /** Adds a listener, and returns the function that removes it. A listener that throws fails no call. */
  on<Name extends keyof LimiterEvents>(name: Name, listener: Listener<LimiterEvents[Name]>): () => void;
}
