import { detach } from '../../common/text.js';
import type { Algorithm } from '../../limits/algorithm.js';
import { areEqual } from '../../limits/limit.js';
import {
  type AdjustCall,
  type Call,
  type Claim,
  clearTimes,
  type LimitSet,
  type SlotCall,
  type StoreResult,
} from '../call.js';

/** Units that this process admitted under one limit, and that the store must still be charged. */
export interface LateCharge {
  readonly op: 'backfill';
  /** It has a single limit. */
  readonly limitSet: LimitSet;
  readonly key: string;
  units: number;
  clearAt: number;
  /** `'gone'` means that it will never count in the store: it expired, or the backlog was full. */
  stage: 'waiting' | 'sent' | 'written' | 'gone';
  /** Units given back while it was on its way. */
  refunded: number;
}

/** Something that this process owes the store. */
export type Owed = LateCharge | AdjustCall | SlotCall;

/** What one key owes under one limit set, oldest first. */
interface Account {
  readonly limitSet: LimitSet;
  entries: Owed[];
}

/** What a backlog needs of its store. */
export interface BacklogContext {
  shardOf(claim: Claim): number;
  /** Hears that something is waiting for `shard`. */
  onOwed(shard: number, claim: Claim): void;
  log(line: string): void;
}

/** The most entries kept, of about 100 bytes each, or 500 for a key's first. */
const MAX_BACKLOG = 400_000;

/** Looking through a full backlog for expired entries takes milliseconds, so it is done this rarely. */
const PRUNE_EVERY_MS = 5000;

/** The call that pays what is owed. */
export function callFor(owed: Owed): Call {
  return owed.op !== 'backfill' ? owed : { op: 'backfill', claims: [claimOf(owed)], clearAt: owed.clearAt };
}

function claimOf(owed: Owed): Claim {
  return owed.op !== 'backfill' ? owed.claims[0] : { limitSet: owed.limitSet, key: owed.key, cost: owed.units };
}

/** The charges, refunds, settlements and releases that could not be written to the store yet. */
export class Backlog {
  /** The entries that are waiting. */
  size = 0;
  /** By shard, and then by key. */
  readonly #shards = new Map<number, Map<string, Account[]>>();
  #prunedAt = -Infinity;
  #dropped = { entries: 0, units: 0 };

  constructor(
    private readonly context: BacklogContext,
    private readonly maxSize = MAX_BACKLOG,
  ) {}

  /** Whether anything is waiting for the claim's key, under its limiter. */
  has(claim: Claim): boolean {
    return this.#accountsOf(claim)?.some(({ limitSet }) => limitSet.name === claim.limitSet.name) ?? false;
  }

  /** Keeps a charge, as part of the key's last one if `algorithm` allows. Returns the entry that holds it. */
  charge(claim: Claim, clearAt: number, algorithm: Algorithm, now: number): LateCharge {
    const { limitSet, cost } = claim;
    const account = this.#accountsOf(claim)?.find((each) => isFor(each, limitSet));
    const last = account?.entries.at(-1);
    if (last?.op === 'backfill' && last.clearAt > now && last.clearAt <= clearAt) {
      if (algorithm.canMerge(last.clearAt, clearAt, last.units + cost)) {
        last.units += cost;
        last.clearAt = clearAt;
        return last;
      }
    }
    // An account is pruned once half of it has expired, so that the work is constant for each hit.
    if (account !== undefined && isSpent(account.entries[account.entries.length >> 1], now)) this.#prune(account, now);
    const charge = lateCharge(claim, clearAt);
    this.add(charge, now);
    return charge;
  }

  /** Keeps something that is owed, or puts back something that was sent and not applied. */
  add(owed: Owed, now: number): void {
    if (owed.op === 'backfill') {
      owed.units -= owed.refunded;
      owed.refunded = 0;
      owed.stage = 'waiting';
    }
    if (this.size >= this.maxSize) this.#pruneAll(now);
    if (this.size >= this.maxSize) {
      this.#drop(owed);
      return;
    }
    const claim = claimOf(owed);
    const shard = this.context.shardOf(claim);
    const keys = this.#shards.get(shard) ?? new Map<string, Account[]>();
    const accounts = keys.get(claim.key);
    const account = accounts?.find((each) => isFor(each, claim.limitSet));
    if (account !== undefined) account.entries.push(owed);
    else if (accounts !== undefined) accounts.push({ limitSet: claim.limitSet, entries: [owed] });
    else keys.set(detach(claim.key), [{ limitSet: claim.limitSet, entries: [owed] }]);
    this.#shards.set(shard, keys);
    this.size++;
    this.context.onOwed(shard, claim);
  }

  /** Gives back `units` of a charge, wherever it is by now. */
  refund(charge: LateCharge, units: number, now: number): void {
    const { limitSet, key, stage, clearAt } = charge;
    if (stage === 'waiting') charge.units -= units;
    if (stage === 'sent') charge.refunded += units;
    if (stage === 'written')
      this.add({ op: 'adjust', claims: [{ limitSet, key, cost: units }], cost: 0, clearAt: [clearAt] }, now);
  }

  /** Notes the store's answer to something that was sent. */
  written(owed: Owed, results: readonly StoreResult[], now: number): void {
    if (owed.op !== 'backfill') return;
    owed.stage = results[0].charged ? 'written' : 'gone';
    [owed.clearAt] = clearTimes(results[0]);
    if (owed.refunded > 0) this.refund(owed, owed.refunded, now);
  }

  /** Hands over all that is waiting for one key. */
  takeKey(shard: number, key: string, now: number): Owed[] {
    const keys = this.#shards.get(shard);
    return keys?.has(key) ? this.#take(keys, key, Infinity, now) : [];
  }

  /** Hands over up to `most` entries of a shard, or none if it has none. */
  take(shard: number, most: number, now: number): Owed[] {
    const taken: Owed[] = [];
    const keys = this.#shards.get(shard);
    for (const key of keys?.keys() ?? []) {
      taken.push(...this.#take(keys as Map<string, Account[]>, key, most - taken.length, now));
      if (taken.length >= most) break;
    }
    return taken;
  }

  /** Logs how much did not fit since the last report, if anything did not. */
  reportDropped(): void {
    const { entries, units } = this.#dropped;
    this.#dropped = { entries: 0, units: 0 };
    if (entries > 0)
      this.context.log(`${entries} charges and refunds of ${units} units in all were dropped in the outage.`);
  }

  #accountsOf(claim: Claim): Account[] | undefined {
    return this.size === 0 ? undefined : this.#shards.get(this.context.shardOf(claim))?.get(claim.key);
  }

  #take(keys: Map<string, Account[]>, key: string, most: number, now: number): Owed[] {
    const accounts = keys.get(key) as Account[];
    const taken: Owed[] = [];
    while (accounts.length > 0 && taken.length < most) {
      for (const owed of accounts[0].entries.splice(0, most - taken.length)) {
        const spent = isSpent(owed, now);
        this.size--;
        if (owed.op === 'backfill') owed.stage = spent ? 'gone' : 'sent';
        if (!spent) taken.push(owed);
      }
      if (accounts[0].entries.length === 0) accounts.shift();
    }
    if (accounts.length === 0) keys.delete(key);
    return taken;
  }

  #prune(account: Account, now: number): void {
    const kept = account.entries.filter((owed) => !isSpent(owed, now));
    this.size -= account.entries.length - kept.length;
    account.entries = kept;
  }

  #pruneAll(now: number): void {
    if (Math.abs(now - this.#prunedAt) < PRUNE_EVERY_MS) return;
    this.#prunedAt = now;
    for (const keys of this.#shards.values()) {
      for (const [key, accounts] of keys) {
        for (const account of accounts) this.#prune(account, now);
        if (accounts.every(({ entries }) => entries.length === 0)) keys.delete(key);
      }
    }
  }

  #drop(owed: Owed): void {
    if (owed.op === 'backfill') owed.stage = 'gone';
    this.#dropped.units += Math.abs(claimOf(owed).cost - (owed.op === 'adjust' ? owed.cost : 0));
    if (++this.#dropped.entries > 1) return;
    this.context.log(
      `${this.maxSize} charges are waiting for the store, which is the most that are kept. Further ones are dropped.`,
    );
  }
}

/** A charge that has not yet been given to a backlog. */
export function lateCharge({ limitSet, key, cost }: Claim, clearAt: number): LateCharge {
  return { op: 'backfill', limitSet, key: detach(key), units: cost, clearAt, stage: 'waiting', refunded: 0 };
}

/** A customer's own limit set can be made anew for each call, so it is the limits that are compared. */
function isFor(account: Account, { name, limits }: LimitSet): boolean {
  return account.limitSet.name === name && areEqual(account.limitSet.limits, limits);
}

/** Whether writing it would change nothing. */
function isSpent(owed: Owed | undefined, now: number): boolean {
  return owed?.op === 'backfill' && (owed.units === 0 || owed.clearAt <= now);
}
