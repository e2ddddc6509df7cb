import { anyTrue, type MaybePromise } from '../common/maybe-promise.js';
import { isConcurrency } from '../limits/concurrency.js';
import { areEqual, type Limit } from '../limits/limit.js';

// What a limiter asks of a store, and what the store answers. Calls are plain data.

/** What decides while the store cannot: the same limits in this process, everything passing, or nothing. */
export type StoreErrorPolicy = 'fallback' | 'allow' | 'deny';

/** The policies, from lenient to strict. */
export const POLICIES: readonly StoreErrorPolicy[] = ['allow', 'fallback', 'deny'];

/** The limits that a key must fit, under one limiter or rule. It is never changed, so a store can cache by it: see `base`. */
export interface LimitSet {
  /** The limiter's name. Sets with one name share blocks, and share counts where their limits' `stateId`s agree. */
  readonly name: string;
  readonly limits: readonly Limit[];
  /** Block times for the first, second, … offence. Empty for no lockout. */
  readonly lockoutMs: readonly number[];
  /** Charged when it fits, but never the cause of a refusal. */
  readonly shadow: boolean;
  /** Each charge will be adjusted when the response is known. Until then it causes no lockout. */
  readonly provisional: boolean;
  /** A shared store may admit a busy key's calls from quota that it has charged ahead. */
  readonly lease: boolean;
  /** Whether one of its limits is a concurrency limit. */
  readonly hasSlots: boolean;
  readonly onStoreError: StoreErrorPolicy;
  /** For a set that only counts: the usage at which its owner refuses. A shared store remembers such keys longest. */
  readonly spentAt?: number;
  /**
   * Given if this set was made for one call, as when each customer has their own quota. Nothing should be cached by
   * such a set. Its base lasts, and differs from it only in its limits' sizes, anchors and softness.
   */
  readonly base?: LimitSet;
}

/** The set by which to cache what does not depend on sizes, anchors or softness, such as the names of keys. */
export function baseOf(limitSet: LimitSet): LimitSet {
  return limitSet.base ?? limitSet;
}

/** Whether two sets are the same one, or were made for two calls with the same limits. */
export function isSameSet(one: LimitSet, other: LimitSet): boolean {
  return one === other || (one.base !== undefined && one.base === other.base && areEqual(one.limits, other.limits));
}

/** A limit set that only counts. */
export function plainLimitSet(name: string, limits: readonly Limit[], onStoreError: StoreErrorPolicy): LimitSet {
  const hasSlots = limits.some(isConcurrency);
  return { name, limits, lockoutMs: [], shadow: false, provisional: false, lease: false, hasSlots, onStoreError };
}

const singles = new WeakMap<LimitSet, readonly LimitSet[]>();

/** A limit set for each limit alone, with no lockout. */
export function singlesOf(limitSet: LimitSet): readonly LimitSet[] {
  const { base } = limitSet;
  if (base !== undefined)
    return singlesOf(base).map((single, index) => ({ ...single, limits: [limitSet.limits[index]], base: single }));
  let known = singles.get(limitSet);
  if (known === undefined) {
    const { name, limits, lockoutMs, onStoreError } = limitSet;
    const isSingle = limits.length === 1 && lockoutMs.length === 0;
    known = isSingle ? [limitSet] : limits.map((limit) => plainLimitSet(name, [limit], onStoreError));
    singles.set(limitSet, known);
  }
  return known;
}

/** One key's part in a decision. */
export interface Claim {
  readonly limitSet: LimitSet;
  readonly key: string;
  readonly cost: number;
  /** Identifies the slots that the claim takes, or holds, under its concurrency limits. A shared store sets it. */
  readonly slot?: number;
}

/** Answers each claim. `'consume'` also charges those that fit, if all but shadows do. */
export interface DecideCall {
  readonly op: 'consume' | 'peek';
  readonly claims: readonly Claim[];
}

/** Replaces the cost of a charged claim. Less is given back, and more is charged now, even past the limit. Slots stay as they are. */
export interface AdjustCall {
  readonly op: 'adjust';
  readonly claims: readonly [Claim];
  readonly cost: number;
  /** Identifies the charge under each limit. */
  readonly clearAt: readonly number[];
}

/**
 * Adds a charge that the fallback made in an outage, with its original date, even past the limit. The claim has one
 * limit. In the result, `charged` says whether the charge still counted, and `resetAfterMs` is the wait until it clears.
 */
export interface BackfillCall {
  readonly op: 'backfill';
  readonly claims: readonly [Claim];
  readonly clearAt: number;
}

/** Forgets the key's usage under the claim's limits, and its block and offences. */
export interface ResetCall {
  readonly op: 'reset';
  readonly claims: readonly [Claim];
}

/** Refuses the key under the limit set's name, unless it is already blocked for longer. */
export interface BlockCall {
  readonly op: 'block';
  readonly claims: readonly [Claim];
  readonly durationMs: number;
}

/**
 * `'renew'` holds the claim's slots for their `ttl` from now, and adds them if they are missing, even past the limit.
 * `'release'` removes them. The claim has a `slot`, and a single limit. Repeating either call does no harm.
 */
export interface SlotCall {
  readonly op: 'renew' | 'release';
  readonly claims: readonly [Claim];
}

/** One atomic step. `'consume'`, `'peek'` and `'backfill'` give a result for each claim, and the others give none. */
export type Call = DecideCall | AdjustCall | BackfillCall | ResetCall | BlockCall | SlotCall;

/** How one limit stands after a call. */
export interface LimitResult {
  /** The units that may be used. For a soft limit, that is far more than its size. */
  limit: number;
  /** `limit` less what is used. Below 0 in debt. */
  remaining: number;
  /** The wait until nothing is used. */
  resetAfterMs: number;
  /** 0 if the cost fitted, else the wait until it will, or Infinity. It takes no account of a block. */
  retryAfterMs: number;
  /**
   * The wait until one more unit is free, or 0 if nothing is used. A backend gives it for every limit of a claim that
   * did not pass with room to spare, and always for a sliding window or log.
   */
  nextUnitMs?: number;
}

/** A charge that the store itself must adjust, because it is not where `Store.adjust` would look. */
export interface Reservation {
  /** Replaces the charge with `cost`. Called at most once. */
  adjust(cost: number): MaybePromise<void>;
}

/** The slots that an admitted call holds. */
export interface HeldSlots {
  /** Gives them back. False if they were no longer held. It never rejects. */
  release(): MaybePromise<boolean>;
}

/** The slots of several limits as one. */
export function joinSlots(all: readonly HeldSlots[]): HeldSlots {
  return all.length === 1 ? all[0] : { release: () => anyTrue(all.map((slots) => slots.release())) };
}

/** A store's answer to one claim. */
export interface StoreResult {
  /** The store's time, in epoch milliseconds. */
  readonly at: number;
  /** Whether the claim was admitted, and must be adjusted to be undone. */
  readonly charged: boolean;
  /** How much longer the key is blocked, or 0. */
  readonly blockedMs: number;
  /** One for each limit of the claim. */
  readonly limits: readonly LimitResult[];
  /** The policy that decided, if the store could not. */
  readonly decidedBy?: StoreErrorPolicy;
  readonly reservation?: Reservation;
  /** Set by the store, not by its backend, if the claim now holds slots. */
  slots?: HeldSlots;
}

/** A block or a lockout that is in force. */
export interface Block {
  /** The name of the limit sets that it applies to. */
  readonly name: string;
  readonly key: string;
  /** How much longer it lasts. */
  readonly retryAfterMs: number;
}

/** Whether an admission of the claim holds slots. */
export function takesSlots({ limitSet, cost }: Claim): boolean {
  return limitSet.hasSlots && cost > 0;
}

/** Whether the result lets its own claim pass. */
export function fits({ blockedMs, limits }: StoreResult): boolean {
  return blockedMs === 0 && limits.every(({ retryAfterMs }) => retryAfterMs === 0);
}

/** Whether the results let the decision pass. A shadow never refuses it. */
export function admits(claims: readonly Claim[], results: readonly StoreResult[]): boolean {
  return results.every((result, index) => claims[index].limitSet.shadow || fits(result));
}

/** For each limit of a charged claim, the time that identifies the charge. */
export function clearTimes({ at, limits }: StoreResult): number[] {
  return limits.map(({ resetAfterMs }) => at + resetAfterMs);
}
