import type { MaybePromise } from '../../../common/maybe-promise.js';
import { type Claim, clearTimes, type LimitResult, type Reservation, type StoreResult } from '../../call.js';
import type { Store } from '../../store.js';
import type { LeaseTerms } from './terms.js';

/** Units of one key that the store has charged ahead, and that this process may admit without asking. */
export class Lease {
  /** Until when units may be spent, on the clock of `askedAt`. */
  readonly endsAt: number;
  #isOpen = true;
  /** What each call reads of the grant. With many keys, reaching it through `results` was a quarter of a call's time. */
  readonly #grantedAt: number;
  readonly #figures: readonly number[];

  /**
   * `claims` and `results` are the store's grant, with one of each for each limit. `left` of the units in it may be
   * spent. The store made it no earlier than `askedAt`, so a lease that is timed from then never runs too long.
   */
  constructor(
    private readonly store: Pick<Store, 'adjust'>,
    private readonly terms: LeaseTerms,
    private readonly claims: readonly Claim[],
    private readonly results: readonly StoreResult[],
    public left: number,
    private readonly askedAt: number,
  ) {
    const spansMs = terms.parts.map(({ algorithm }, index) =>
      algorithm.leaseMs(results[index].limits[0].resetAfterMs, left),
    );
    this.#grantedAt = results[0].at;
    this.#figures = results.flatMap(({ limits }) => [limits[0].limit, limits[0].remaining, limits[0].resetAfterMs]);
    // The store rounds its time down to a millisecond.
    this.endsAt = askedAt + Math.min(terms.durationMs, ...spansMs) - 1;
  }

  /** Admits a claim that fits into what is left. */
  spend(claim: Claim, now: number): StoreResult {
    this.left -= claim.cost;
    const ageMs = Math.floor(now - this.askedAt);
    const figures = this.#figures;
    const limits = claim.limitSet.limits.map((_, index) => ({
      limit: figures[3 * index],
      remaining: figures[3 * index + 1] + this.left,
      resetAfterMs: figures[3 * index + 2] - ageMs,
      retryAfterMs: 0,
    }));
    return new LeasedResult(this, claim, this.#grantedAt + ageMs, limits);
  }

  /** Changes the cost of a claim that was admitted from this lease. */
  adjust({ limitSet, key, cost: spent }: Claim, cost: number): MaybePromise<void> {
    if (cost > spent)
      return this.store.adjust({ limitSet, key, cost: 0 }, cost - spent, this.results.flatMap(clearTimes));
    if (!this.#isOpen) return this.#giveBack(() => spent - cost);
    this.left += spent - cost;
    return undefined;
  }

  /** Gives the unused units back to the store. */
  end(): Promise<void> {
    const { left, terms } = this;
    this.#isOpen = false;
    this.left = 0;
    // Other leases rely on a bucket staying short of full until they end, so one lease's refill stays charged.
    return this.#giveBack((index) => left - terms.parts[index].algorithm.refillIn(terms.durationMs));
  }

  async #giveBack(unitsOf: (index: number) => number): Promise<void> {
    const refunds = this.claims.map(({ limitSet, key }, index) => {
      const cost = unitsOf(index);
      return cost > 0 && this.store.adjust({ limitSet, key, cost }, 0, clearTimes(this.results[index]));
    });
    await Promise.all(refunds);
  }
}

/** An admission from a lease. It is its own reservation, which saves an object for each call. */
class LeasedResult implements StoreResult, Reservation {
  readonly charged = true;
  readonly blockedMs = 0;

  constructor(
    private readonly lease: Lease,
    private readonly claim: Claim,
    readonly at: number,
    readonly limits: readonly LimitResult[],
  ) {}

  get reservation(): Reservation {
    return this;
  }

  adjust(cost: number): MaybePromise<void> {
    return this.lease.adjust(this.claim, cost);
  }
}
