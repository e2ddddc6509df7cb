import { outsideRequest } from '../../common/async-context.js';
import { timerDelay } from '../../common/clock.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { algorithmOf } from '../../limits/algorithms.js';
import { isConcurrency, SLOT_WAIT_MS } from '../../limits/concurrency.js';
import { decideOne } from '../decide.js';
import type { LimitStatus } from '../decision.js';
import type { BoundLimitSet } from '../limit-set.js';
import { LimiterDecision } from '../limiter-decision.js';
import { type Waiter, Waiters } from './waiters.js';

/** Why a queue is asleep: the refusal that its first waiter got. */
interface Hold {
  readonly refusal: LimiterDecision;
  readonly limits: readonly LimitStatus[];
  /** The index of the limit with the longest wait. */
  readonly pacer: number;
  readonly cost: number;
  /** When the first waiter can pass, by `Date.now()`. If it lacks a slot, that is only the earliest time. */
  readonly until: number;
  /** Whether the only thing that it is sure to wait for is a slot, which can come free at any moment. */
  readonly awaitsSlot: boolean;
}

/** The most waiters that ask the store at once. */
const MAX_AT_ONCE = 256;

/** A release through this limiter wakes a queue at once. To notice any other, it asks the store this often. */
const SLOT_POLL_MS = 100;

/** The waiters on one key. Only the front asks the store, and one timer wakes it when it can pass. */
export class WaitQueue {
  readonly #waiters = new Waiters();
  /** Set while asleep. */
  #hold: Hold | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #serving = false;
  /** Quota may have come back since the store was last asked, so its refusal is nothing to sleep on. */
  #stale = false;

  constructor(
    readonly limitSet: BoundLimitSet,
    readonly key: string,
    private readonly onEmpty: (queue: WaitQueue) => void,
  ) {}

  join(waiter: Waiter): void {
    this.#waiters.add(waiter);
    if (this.#hold !== undefined) this.#screen(this.#hold);
    else if (!this.#serving) this.wake();
    if (this.#hold?.awaitsSlot && !this.#serving && waiter === this.#waiters.mostUrgent) this.#sleep(this.#hold);
  }

  /** Rejects a waiter, who is then not charged. */
  abort(waiter: Waiter, reason: unknown): void {
    // The next may cost less, and pass now.
    if (waiter === this.#waiters.first) this.wake();
    if (this.#waiters.delete(waiter)) waiter.reject(reason);
  }

  /** Asks the store again, as after a refund or a reset. */
  wake(): void {
    this.#stale = true;
    if (this.#serving) return;
    this.#serving = true;
    this.#hold = undefined;
    clearTimeout(this.#timer);
    // Not at once: the other waiters on a signal that has just fired must leave first.
    void Promise.resolve().then(() => this.#serve());
  }

  /** The refusal for a call that finds no place in the queue. */
  turnAway(cost: number): LimiterDecision {
    const hold = this.#hold;
    const time = hold && this.#earliestTime(hold, this.#waiters.screenedCost + cost);
    return this.#refusal(hold, cost, time ?? Date.now() + this.limitSet.limits[0].windowMs);
  }

  async #serve(): Promise<void> {
    let room = 0;
    while (this.#hold === undefined && this.#waiters.first !== undefined) {
      const group = this.#waiters.front(room, MAX_AT_ONCE);
      this.#stale = false;
      try {
        // Most groups are one waiter, for whom `Promise.all` would cost as much as the rest of the queue.
        const decisions =
          group.length === 1 ? [await this.#ask(group[0])] : await Promise.all(group.map((each) => this.#ask(each)));
        this.#deliver(group, decisions);
        room = decisions[decisions.length - 1].remaining;
      } catch (error) {
        for (const waiter of group) this.abort(waiter, error);
      }
    }
    this.#serving = false;
    if (this.#hold === undefined) this.onEmpty(this);
    else this.#sleep(this.#hold);
  }

  #ask({ cost }: Waiter): MaybePromise<LimiterDecision> {
    return decideOne(this.limitSet, this.key, cost, true);
  }

  #sleep({ until, awaitsSlot }: Hold): void {
    const deadline = this.#waiters.mostUrgent?.deadline ?? Infinity;
    // Timers run a little late, and a full bucket loses that time for good. So a longer sleep ends 1 ms early.
    const wakeAt = awaitsSlot ? Math.min(until + SLOT_POLL_MS, deadline) : until - 1;
    clearTimeout(this.#timer);
    this.#timer = outsideRequest(() => setTimeout(() => this.wake(), timerDelay(Math.max(1, wakeAt - Date.now()))));
  }

  /** Answers a group up to its first refusal. Whoever was charged but has left, or would overtake, is refunded. */
  #deliver(group: readonly Waiter[], decisions: readonly LimiterDecision[]): void {
    let refused: [Waiter, LimiterDecision] | undefined;
    for (const [index, waiter] of group.entries()) {
      const decision = decisions[index];
      if (waiter === this.#waiters.first) {
        if (decision.allowed || decision.retryAfterMs === Infinity) this.#answer(waiter, decision);
        else refused = [waiter, decision];
      } else if (decision.allowed) {
        void decision.refund();
        this.#stale = true;
      }
    }
    if (refused !== undefined) this.#holdFor(...refused);
  }

  /** Refuses everyone whose deadline comes before the store is next asked, and sleeps if the refusal still stands. */
  #holdFor(first: Waiter, refusal: LimiterDecision): void {
    const hold = this.#holdOf(refusal, first.cost);
    const nextAskAt = this.#stale ? Date.now() : hold.until;
    const refuseWhileLate = (next: () => Waiter | undefined, minCost: number): void => {
      for (let waiter = next(); waiter && waiter.deadline < nextAskAt && waiter.cost >= minCost; waiter = next()) {
        this.#answer(waiter, waiter === first ? refusal : this.#refusal(hold, waiter.cost, hold.until));
      }
    };

    // The refusal says nothing of a cheaper call that comes to the front, which asks the store for itself.
    refuseWhileLate(() => this.#waiters.first, hold.cost);
    if (this.#waiters.first?.cost !== hold.cost) return;
    refuseWhileLate(() => this.#waiters.mostUrgent, 0);
    if (this.#stale) return;
    this.#screen(hold);
    this.#hold = hold;
  }

  #holdOf(refusal: LimiterDecision, cost: number): Hold {
    const { limits, reason } = refusal;
    const isHint = (index: number): boolean => reason === 'limit' && isConcurrency(this.limitSet.limits[index]);
    const waits = limits.map(({ retryAfterMs }, index) => (isHint(index) ? 0 : retryAfterMs));
    const waitMs = Math.max(...waits);
    const awaitsSlot = waitMs === 0;
    const pacer = awaitsSlot ? limits.findIndex(({ allowed }) => !allowed) : waits.indexOf(waitMs);
    return { refusal, limits, pacer, cost, until: Date.now() + Math.max(1, waitMs), awaitsSlot };
  }

  /** Refuses newcomers at once if the waiters ahead of them are sure to take too long. */
  #screen(hold: Hold): void {
    const waiters = this.#waiters;
    for (let waiter = waiters.screenNext(); waiter !== undefined; waiter = waiters.screenNext()) {
      const time = this.#earliestTime(hold, waiters.screenedCost);
      if (time > waiter.deadline) this.#answer(waiter, this.#refusal(hold, waiter.cost, time));
    }
  }

  /** The earliest time by which `units` can have been admitted. Other callers can only make it later. */
  #earliestTime({ refusal, pacer, cost, until }: Hold, units: number): number {
    return refusal.reason === 'limit' ? until + algorithmOf(this.limitSet.limits[pacer]).minSpanMs(units, cost) : until;
  }

  /** A refusal that the store was not asked for: it is the first waiter's, with a wait that lasts until `time`. */
  #refusal(hold: Hold | undefined, cost: number, time: number): LimiterDecision {
    const at = Date.now();
    const limits = this.limitSet.limits.map((limit, index) => {
      const leastWaitMs = isConcurrency(limit) ? SLOT_WAIT_MS : 1;
      const { remaining = 0, used = limit.size, resetAfterMs = 0 } = hold?.limits[index] ?? {};
      const waitMs = index === (hold?.pacer ?? 0) ? Math.max(leastWaitMs, Math.ceil(time - at)) : 0;
      const left = waitMs > 0 ? 0 : remaining;
      return {
        limit: used + left,
        remaining: left,
        resetAfterMs: Math.max(resetAfterMs, waitMs),
        retryAfterMs: waitMs,
      };
    });
    const decision = LimiterDecision.of(
      { limitSet: this.limitSet, key: this.key, cost },
      { at, charged: false, blockedMs: 0, limits },
    );
    decision.reason = hold?.refusal.reason ?? 'limit';
    decision.degraded = hold?.refusal.degraded ?? false;
    return decision;
  }

  #answer(waiter: Waiter, decision: LimiterDecision): void {
    this.#waiters.delete(waiter);
    waiter.resolve(decision);
  }
}
