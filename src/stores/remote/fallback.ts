import type { MaybePromise } from '../../common/maybe-promise.js';
import type { Algorithm } from '../../limits/algorithm.js';
import {
  type AdjustCall,
  type Claim,
  clearTimes,
  type DecideCall,
  POLICIES,
  type Reservation,
  type SlotCall,
  type StoreErrorPolicy,
  type StoreResult,
  singlesOf,
} from '../call.js';
import { applyCall, type StateOf } from '../local/apply-call.js';
import { Counter } from '../local/counter.js';
import type { RowTable } from '../local/row-table.js';
import { statesIn } from '../memory/state.js';
import { type Backlog, type LateCharge, lateCharge, type Owed } from './backlog.js';
import type { Mirror } from './mirror.js';
import type { StoreClock } from './store-clock.js';

/** The wait that `'deny'` advises: about the time that it takes to find a store working again. */
const DENIED_FOR_MS = 1000;

/** The strictest policy among the claims. A shadow's policy counts only if all are shadows. */
export function strictestPolicy(claims: readonly Claim[]): StoreErrorPolicy {
  const enforced = claims.filter(({ limitSet }) => !limitSet.shadow);
  const voters = enforced.length > 0 ? enforced : claims;
  return POLICIES[Math.max(...voters.map(({ limitSet }) => POLICIES.indexOf(limitSet.onStoreError)))];
}

/**
 * A counter for one of several processes. Its costs arrive multiplied by their number, as if each of the others
 * admitted the same. That divides both what is left and what comes back with time.
 */
class ShareCounter extends Counter {
  constructor(
    algorithm: Algorithm,
    table: RowTable,
    private readonly processes: number,
    private readonly hasAdmitted: (key: string) => boolean,
  ) {
    super(algorithm, table);
  }

  // A share is never nothing: a key's first call needs room only for itself, and no call needs more than the limit.
  protected override roomNeeded(key: string, cost: number): number {
    const own = cost / this.processes;
    return own > this.limit || !this.hasAdmitted(key) ? own : Math.min(cost, this.limit);
  }
}

/** Decides in this process while the store cannot, and puts what it admits into the backlog. */
export class Fallback {
  readonly #stateOf: StateOf;

  /** `peek` asks the store about a claim, behind the calls that are already on their way. */
  constructor(
    private readonly mirror: Mirror,
    private readonly backlog: Backlog,
    private readonly processes: number,
    private readonly peek: (claim: Claim) => MaybePromise<unknown>,
  ) {
    this.#stateOf =
      processes === 1
        ? mirror.stateOf
        : statesIn(mirror.tables, (algorithm, table, _penalties, limitSet) => {
            const hasAdmitted = (key: string): boolean => backlog.has({ limitSet, key, cost: 0 });
            return new ShareCounter(algorithm, table, processes, hasAdmitted);
          });
  }

  /** Answers a call by `policy`. */
  decide({ op, claims }: DecideCall, policy: StoreErrorPolicy, clock: StoreClock): StoreResult[] {
    const now = clock.now();
    if (policy !== 'fallback') return claims.map((claim) => uncounted(claim, policy, now));
    const results = applyCall({ op, claims: claims.map((claim) => this.#multiplied(claim)) }, this.#stateOf, now);
    return results.map((result, index) => {
      const reservation = result.charged ? this.#reserve(claims[index], clearTimes(result), clock) : undefined;
      return {
        at: now,
        charged: result.charged,
        blockedMs: result.blockedMs,
        limits: result.limits,
        decidedBy: policy,
        reservation,
      };
    });
  }

  /** Adjusts a charge that the store made. Returns what the store is owed for that, unless it turns out to have heard. */
  adjust(call: AdjustCall, now: number): Owed[] {
    const [claim] = call.claims;
    const { limitSet, key } = claim;
    const extra = call.cost - claim.cost;
    if (extra <= 0) {
      applyCall(call, this.mirror.stateOf, now);
      return [call];
    }
    const singles = singlesOf(limitSet);
    const charges = this.mirror
      .stateOf(limitSet)
      .counters.flatMap((counter, index) =>
        counter.algorithm.holdsSlots
          ? []
          : lateCharge({ limitSet: singles[index], key, cost: extra }, counter.charge(key, extra, now)),
      );
    // A lockout must also hear that the first charge is no longer provisional.
    return limitSet.provisional && limitSet.lockoutMs.length > 0
      ? [{ ...call, cost: claim.cost }, ...charges]
      : charges;
  }

  /** Renews or releases a slot in the counts that it decides on. */
  changeSlot({ op, claims }: SlotCall, now: number): void {
    applyCall({ op, claims: [this.#multiplied(claims[0])] }, this.#stateOf, now);
  }

  #reserve(claim: Claim, clearAt: readonly number[], clock: StoreClock): Reservation {
    const { limitSet, key } = claim;
    const charges = claim.cost > 0 ? this.#owe(claim, clearAt, clock.now()) : [];
    return {
      adjust: (cost): MaybePromise<void> => {
        const now = clock.now();
        const extra = cost - claim.cost;
        const kept = Math.min(cost, claim.cost) * this.processes;
        applyCall({ op: 'adjust', claims: [this.#multiplied(claim)], cost: kept, clearAt }, this.#stateOf, now);
        if (extra < 0) return this.#refund(charges, -extra, now);
        if (extra === 0) return;
        const extraClearAt = this.#stateOf(limitSet).counters.map((each) =>
          each.algorithm.holdsSlots ? now : each.charge(key, extra * this.processes, now),
        );
        this.#owe({ limitSet, key, cost: extra }, extraClearAt, now);
      },
    };
  }

  /**
   * A charge that is on its way can be refunded only when the store has answered it. The refund waits for that answer,
   * so that the caller's next call does not arrive first.
   */
  async #refund(charges: readonly LateCharge[], units: number, now: number): Promise<void> {
    for (const charge of charges) this.backlog.refund(charge, units, now);
    const sent = charges.filter(({ stage }) => stage === 'sent');
    await Promise.all(sent.map(({ limitSet, key }) => this.peek({ limitSet, key, cost: 0 })));
  }

  /** Keeps a charge for each limit apart, since each expires and merges in its own way. Slots are not owed: they are renewed. */
  #owe({ limitSet, key, cost }: Claim, clearAt: readonly number[], now: number): LateCharge[] {
    const { counters } = this.#stateOf(limitSet);
    return singlesOf(limitSet).flatMap((single, index) =>
      single.hasSlots
        ? []
        : this.backlog.charge({ limitSet: single, key, cost }, clearAt[index], counters[index].algorithm, now),
    );
  }

  #multiplied(claim: Claim): Claim {
    return { limitSet: claim.limitSet, key: claim.key, cost: claim.cost * this.processes, slot: claim.slot };
  }
}

/** The result under `'allow'` or `'deny'`, which count nothing. Under `'deny'` there is no room at all. */
function uncounted({ limitSet }: Claim, policy: StoreErrorPolicy, at: number): StoreResult {
  const waitMs = policy === 'allow' ? 0 : DENIED_FOR_MS;
  const limits = limitSet.limits.map(({ size }) => ({
    limit: waitMs > 0 ? 0 : size,
    remaining: waitMs > 0 ? 0 : size,
    resetAfterMs: waitMs,
    retryAfterMs: waitMs,
  }));
  return { at, charged: false, blockedMs: 0, limits, decidedBy: policy };
}
