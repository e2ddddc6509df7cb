import type { Clock } from '../../../common/clock.js';
import { andThen, type MaybePromise } from '../../../common/maybe-promise.js';
import { detach } from '../../../common/text.js';
import { admits, baseOf, type Claim, isSameSet, type LimitSet, type StoreResult } from '../../call.js';
import type { Store } from '../../store.js';
import { pollUntil, type Timers } from '../timers.js';
import { Lease } from './lease.js';
import { type LeaseTerms, termsOf } from './terms.js';

type Claims = readonly Claim[];
type Results = readonly StoreResult[];

/** What leases need of their store. */
export interface LeaseContext extends Pick<Store, 'adjust'> {
  readonly timers: Timers;
  /** The user's clock, if there is one. */
  readonly clock: Clock | undefined;
  /** Asks the store itself to charge the claims. */
  consume(claims: Claims): MaybePromise<Results>;
  /** The units that each limit of the claim had used when last seen, or undefined while its shard is down. */
  lastUsed(claim: Claim): readonly number[] | undefined;
}

/** How busy one key is in this process, and its lease. */
interface Demand {
  readonly limitSet: LimitSet;
  /** The calls, and their units, since `since`. */
  calls: number;
  units: number;
  since: number;
  lease: Lease | undefined;
  /** The request for a lease, while it is on its way. */
  asking: Promise<void> | undefined;
}

/** The keys that have had calls lately, under one limit set and those whose base it is. */
interface Account {
  readonly terms: LeaseTerms;
  readonly keys: Map<string, Demand>;
  /** Cancels the next sweep. */
  stopSweeping(): void;
  /** When the request that runs the sweeps began to, by the timers. */
  sweepingSince: number;
  /** Whether a key had a lease at the last sweep, or has got one since. */
  hasLeases: boolean;
}

/** A lease is worth its own charge and refund only if it serves this many calls. */
const MIN_CALLS = 4;
/** It is sized to run out a little before its time, so that a steady key leaves nothing to give back. */
const SHARE_OF_PACE = 0.75;
/** A short burst is no pace, so each lease is at most this many times the demand that led to it. */
const MAX_GROWTH = 8;
const SHARE_OF_WHAT_IS_LEFT = 1 / 16;
/** Further keys are asked about each time, until quiet ones have been forgotten. */
const MAX_KEYS = 100_000;
/** Where timers belong to requests, one is relied on for this long: to run the sweeps, or to bring a lease. */
const RELY_ON_REQUEST_MS = 1000;

/**
 * Admits the calls of busy keys from quota that was charged ahead. No call waits for a lease: while one is being asked
 * for, calls go to the store as usual.
 */
export class Leases {
  readonly #accounts = new Map<LimitSet, Account>();
  #keys = 0;
  #isClosed = false;
  readonly #now: Clock;

  constructor(private readonly context: LeaseContext) {
    this.#now = context.clock ?? context.timers.now;
  }

  /** Decides and charges claims of which some may be leased. */
  consume(claims: Claims): MaybePromise<Results> {
    const now = this.#now();
    if (claims.length === 1) {
      const result = this.#spend(claims[0], now);
      return result === undefined ? this.context.consume(claims) : [result];
    }
    const leased = claims.map((claim) => (claim.limitSet.lease ? this.#spend(claim, now) : undefined));
    const rest = claims.filter((_, index) => leased[index] === undefined);
    return andThen(rest.length === 0 ? [] : this.context.consume(rest), (results) => {
      const admitted = admits(rest, results);
      let next = 0;
      return leased.map((result, index) => {
        if (result === undefined) return results[next++];
        return admitted ? result : unspent(claims[index], result);
      });
    });
  }

  /** Ends the leases of one key under a limiter's name. Gives a promise only if it must wait for one to arrive. */
  endKey(name: string, key: string): MaybePromise<unknown> {
    const demands = [...this.#accounts].flatMap(
      ([limitSet, { keys }]) => (limitSet.name === name && keys.get(key)) || [],
    );
    return this.#end(demands);
  }

  /** Ends all leases, and takes no more. Their unused units are on their way back when it resolves. */
  async endAll(): Promise<void> {
    this.#isClosed = true;
    await this.#end([...this.#accounts.values()].flatMap(({ keys }) => [...keys.values()]));
  }

  #end(demands: readonly Demand[]): MaybePromise<unknown> {
    for (const demand of demands) endLease(demand);
    const arriving = demands.flatMap((demand) => this.#arrivalOf(demand)?.then(() => endLease(demand)) ?? []);
    return arriving.length > 0 ? Promise.all(arriving) : undefined;
  }

  /** Resolves when the lease that is being asked for has arrived, or is no longer expected. */
  #arrivalOf(demand: Demand): Promise<void> | undefined {
    const { timers } = this.context;
    const { asking } = demand;
    if (asking === undefined || !timers.perRequest) return asking;
    const giveUpAt = timers.now() + RELY_ON_REQUEST_MS;
    return pollUntil(timers, () => {
      if (demand.asking === asking && timers.now() >= giveUpAt) demand.asking = undefined;
      return demand.asking !== asking;
    });
  }

  /** Admits the claim from its key's lease, if it can. If not, it may ask for a lease for the calls to come. */
  #spend(claim: Claim, now: number): StoreResult | undefined {
    const { limitSet } = claim;
    const base = baseOf(limitSet);
    const account = this.#accounts.get(base) ?? this.#open(base);
    const { terms, keys } = account;
    if (this.context.timers.perRequest) this.#takeOverSweeps(base, account);
    const demand = keys.get(claim.key);
    if (demand === undefined) {
      if (this.#keys >= MAX_KEYS || terms.durationMs <= 1) return undefined;
      keys.set(detach(claim.key), {
        limitSet,
        calls: 1,
        units: claim.cost,
        since: now,
        lease: undefined,
        asking: undefined,
      });
      this.#keys++;
      return undefined;
    }
    // The key's limits have changed. It gets a new demand once the old one has been swept away.
    if (!isSameSet(demand.limitSet, limitSet)) return undefined;
    demand.calls++;
    demand.units += claim.cost;
    const { lease } = demand;
    if (lease !== undefined && now < lease.endsAt && claim.cost <= lease.left) return lease.spend(claim, now);
    endLease(demand);
    if (demand.asking === undefined && demand.calls >= MIN_CALLS)
      this.#ask(claim, limitSet === base ? terms : termsOf(limitSet), demand, now);
    return undefined;
  }

  #ask(claim: Claim, terms: LeaseTerms, demand: Demand, now: number): void {
    const used = this.context.lastUsed(claim);
    if (used === undefined || this.#isClosed) return;
    const { durationMs, parts } = terms;
    const growth = Math.min(MAX_GROWTH, (SHARE_OF_PACE * durationMs) / Math.max(0, now - demand.since));
    const room = Math.min(...parts.map(({ algorithm }, index) => algorithm.capacity - used[index])) - claim.cost;
    const units = Math.floor(Math.min(demand.units * growth, room * SHARE_OF_WHAT_IS_LEFT));
    if (units < Math.max(1, (MIN_CALLS * demand.units) / demand.calls)) return;

    const key = detach(claim.key);
    // A bucket that fills up during a lease would give the leased units out a second time. So the refill is taken too.
    const claims = parts.map(({ algorithm, limitSet }, index) => ({
      limitSet,
      key,
      cost: units + Math.max(0, algorithm.refillIn(durationMs) - used[index]),
    }));
    demand.calls = demand.units = 0;
    demand.since = now;
    // It follows the call that prompted it, so that the lease's `remaining` takes that call into account.
    const granting = Promise.resolve().then(() => this.context.consume(claims));
    const asking = granting.then((results) => {
      const lease = results[0].charged ? new Lease(this.context, terms, claims, results, units, now) : undefined;
      // A lease that is no longer expected goes straight back.
      if (demand.asking === asking) Object.assign(demand, { lease, asking: undefined });
      else void lease?.end();
      if (demand.lease !== undefined) this.#stayAlive(baseOf(claim.limitSet));
    });
    demand.asking = asking;
  }

  /** Keeps the process alive until the sweeps have given the limit set's leases back. */
  #stayAlive(limitSet: LimitSet): void {
    const account = this.#accounts.get(limitSet);
    if (account === undefined || account.hasLeases) return;
    account.hasLeases = true;
    this.#sweepLater(limitSet, account);
  }

  #open(limitSet: LimitSet): Account {
    const sweepingSince = this.context.timers.now();
    const account = {
      terms: termsOf(limitSet),
      keys: new Map<string, Demand>(),
      stopSweeping(): void {},
      sweepingSince,
      hasLeases: false,
    };
    this.#accounts.set(limitSet, account);
    this.#sweepLater(limitSet, account);
    return account;
  }

  /** Moves the sweeps to the current request, because the one that ran them may have been dropped. */
  #takeOverSweeps(limitSet: LimitSet, account: Account): void {
    const now = this.context.timers.now();
    if (now - account.sweepingSince < RELY_ON_REQUEST_MS) return;
    account.sweepingSince = now;
    this.#sweepLater(limitSet, account);
  }

  /** Ends the leases whose time is up, and forgets quiet keys. */
  #sweepLater(limitSet: LimitSet, account: Account): void {
    const { terms, keys } = account;
    const sweep = (): void => {
      const now = this.#now();
      account.hasLeases = false;
      for (const [key, demand] of keys) {
        if (this.context.timers.perRequest && now - demand.since > RELY_ON_REQUEST_MS) demand.asking = undefined;
        const isHeld = demand.lease !== undefined && now < demand.lease.endsAt;
        account.hasLeases ||= isHeld;
        if (isHeld || demand.asking !== undefined) continue;
        endLease(demand);
        if (now - demand.since < 2 * terms.durationMs) continue;
        keys.delete(key);
        this.#keys--;
      }
      if (keys.size > 0) this.#sweepLater(limitSet, account);
      else this.#accounts.delete(limitSet);
    };
    // The user's clock may stand still, and a lease would then never end.
    const keepsProcessAlive = account.hasLeases && this.context.clock === undefined;
    account.stopSweeping();
    account.stopSweeping = this.context.timers.after(Math.max(1, terms.durationMs / 4), sweep, keepsProcessAlive);
  }
}

function endLease(demand: Demand): void {
  void demand.lease?.end();
  demand.lease = undefined;
}

/** Gives a leased admission back, because another claim refused the decision. */
function unspent({ cost }: Claim, { at, limits, reservation }: StoreResult): StoreResult {
  void reservation?.adjust(0);
  return {
    at,
    charged: false,
    blockedMs: 0,
    limits: limits.map((each) => ({ ...each, remaining: each.remaining + cost })),
  };
}
