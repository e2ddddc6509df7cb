import { timerDelay } from '../../common/clock.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { isConcurrency } from '../../limits/concurrency.js';
import type { ConcurrencyLimit } from '../../limits/limit.js';
import {
  type Claim,
  type HeldSlots,
  joinSlots,
  type LimitSet,
  type SlotCall,
  type StoreResult,
  singlesOf,
  takesSlots,
} from '../call.js';
import { DroppedSlots } from '../dropped-slots.js';
import type { Timers } from './timers.js';

type Results = readonly StoreResult[];

/** What a slot holder needs of its store. */
export interface SlotHolderContext {
  readonly timers: Timers;
  /** Whether the claim's shard is down. */
  isDown(claim: Claim): boolean;
  /** Sends the call to the store. It never rejects: a release that cannot be written waits in the backlog. */
  send(call: SlotCall): Promise<unknown>;
  /** Applies the call only to the counts that the fallback decides on. */
  tellFallback(call: SlotCall): void;
}

/** The slots that one call holds under one limit. */
interface Hold {
  /** It has that limit alone. */
  readonly claim: Claim;
  readonly renewEveryMs: number;
  /** By the timers. */
  renewAt: number;
  /** False while only the fallback has heard of it. */
  mayBeStored: boolean;
}

/** A slot is renewed after a third of its `ttl`, so it outlives one renewal that fails. */
const RENEWALS_A_TTL = 3;

/** For a claim that has a slot id, a claim under each of its concurrency limits alone. */
export function slotClaimsOf({ limitSet, key, cost, slot }: Claim): Claim[] {
  const claims: Claim[] = [];
  if (slot === undefined) return claims;
  for (const single of singlesOf(limitSet)) {
    if (isConcurrency(single.limits[0])) claims.push({ limitSet: single, key, cost, slot });
  }
  return claims;
}

/**
 * The slots that this process holds in one shared store. One timer renews them all, except where timers belong to
 * requests, as on Workers. There each slot has its own, and expires if its request is dropped.
 *
 * A renewal writes the whole slot, and a release removes it by its id. Neither depends on what the store held before.
 * So after an outage of any length, it is enough to renew what is still held, and to repeat the releases that were missed.
 */
export class SlotHolder {
  readonly #holds = new Set<Hold>();
  readonly #dropped = new DroppedSlots();
  /** The names under which a slot has ever been held. */
  readonly #names = new Set<string>();
  /** Ids count up from a random start, which keeps them apart from those of other processes. */
  #lastId: number | undefined;
  #timerAt = Infinity;
  #cancelTimer: (() => void) | undefined;

  constructor(private readonly context: SlotHolderContext) {}

  /** Gives the claims a slot id, has `decide` answer them, and holds the slots of those that were charged. */
  consume(claims: readonly Claim[], decide: (claims: readonly Claim[]) => MaybePromise<Results>): Promise<Results> {
    const slot = this.#nextId();
    const withId = claims.map((claim) =>
      takesSlots(claim) ? { limitSet: claim.limitSet, key: claim.key, cost: claim.cost, slot } : claim,
    );
    return Promise.resolve(decide(withId)).then((results) => {
      for (let index = 0; index < results.length; index++) {
        const result = results[index];
        if (!result.charged || withId[index] === claims[index]) continue;
        const slots = joinSlots(slotClaimsOf(withId[index]).map((claim) => this.#hold(claim, result)));
        result.slots = this.context.timers.perRequest ? slots : this.#dropped.guard(slots);
      }
      return results;
    });
  }

  /** The slots held under each limit set's name. */
  countByName(): Map<string, number> {
    const counts = new Map([...this.#names].map((name) => [name, 0]));
    for (const { claim } of this.#holds) {
      counts.set(claim.limitSet.name, (counts.get(claim.limitSet.name) ?? 0) + claim.cost);
    }
    return counts;
  }

  /** Renews the slots of a shard that has just come back, before any call is decided there. */
  renewWhere(isInShard: (claim: Claim) => boolean): void {
    this.#forgetDroppedRequests();
    for (const hold of this.#holds) if (isInShard(hold.claim)) this.#renew(hold);
  }

  /** Calls `reset`. If that succeeds, it lets go of the slots that were reset, so that no renewal brings them back. */
  async reset({ name, limits }: LimitSet, key: string, reset: () => MaybePromise<unknown>): Promise<void> {
    const isReset = ({ limitSet }: Claim): boolean =>
      limitSet.name === name && limits.some(({ stateId }) => stateId === limitSet.limits[0].stateId);
    const holds = [...this.#holds].filter(({ claim }) => claim.key === key && isReset(claim));
    await reset();
    await Promise.all(holds.map((hold) => this.#release(hold)));
  }

  /** Releases every slot, and stops the timer. */
  async releaseAll(): Promise<void> {
    this.#cancelTimer?.();
    this.#timerAt = Infinity;
    await Promise.all([...this.#holds].map((hold) => this.#release(hold)));
  }

  #nextId(): number {
    // It is drawn for the first slot, because Workers allow no random numbers while a module loads.
    this.#lastId ??= Number(crypto.getRandomValues(new BigUint64Array(1))[0] >> 12n);
    return ++this.#lastId;
  }

  #hold(claim: Claim, { decidedBy }: StoreResult): HeldSlots {
    const now = this.context.timers.now();
    const renewEveryMs = (claim.limitSet.limits[0] as ConcurrencyLimit).ttlMs / RENEWALS_A_TTL;
    const hold = { claim, renewEveryMs, renewAt: now + renewEveryMs, mayBeStored: decidedBy === undefined };
    this.#holds.add(hold);
    this.#names.add(claim.limitSet.name);
    // The fallback also answers calls that a working store was too busy for.
    if (!hold.mayBeStored) this.#renew(hold);
    if (this.context.timers.perRequest) this.#renewInRequest(hold);
    else if (hold.renewAt < this.#timerAt) this.#setTimer(hold.renewAt, now);
    return { release: () => this.#release(hold) };
  }

  #release(hold: Hold): MaybePromise<boolean> {
    if (!this.#holds.delete(hold)) return false;
    const call = { op: 'release', claims: [hold.claim] } as const;
    if (hold.mayBeStored) return this.context.send(call).then(() => true);
    this.context.tellFallback(call);
    return true;
  }

  #renew(hold: Hold): void {
    const { context } = this;
    const claims = [hold.claim] as const;
    if (context.isDown(hold.claim)) {
      context.tellFallback({ op: 'renew', claims });
      return;
    }
    hold.mayBeStored = true;
    void context.send({ op: 'renew', claims }).then(() => {
      // A batch that had to be sent again can arrive after a later one, so the release may have come first.
      if (!this.#holds.has(hold)) void context.send({ op: 'release', claims });
    });
  }

  #renewInRequest(hold: Hold): void {
    const { timers } = this.context;
    const renew = (): void => {
      // Adding it again keeps the set in the order of the last renewals.
      if (!this.#holds.delete(hold)) return;
      this.#holds.add(hold);
      hold.renewAt = timers.now() + hold.renewEveryMs;
      this.#renew(hold);
      this.#renewInRequest(hold);
    };
    timers.after(timerDelay(hold.renewEveryMs), renew, false);
    this.#forgetDroppedRequests();
  }

  /** A slot whose own timer is a whole `ttl` late has lost its request. */
  #forgetDroppedRequests(): void {
    const { timers } = this.context;
    for (const hold of timers.perRequest ? this.#holds : []) {
      if (timers.now() - hold.renewAt < hold.renewEveryMs * RENEWALS_A_TTL) return;
      this.#holds.delete(hold);
    }
  }

  #setTimer(time: number, now: number): void {
    this.#cancelTimer?.();
    this.#timerAt = time;
    if (time === Infinity) return;
    this.#cancelTimer = this.context.timers.after(timerDelay(Math.max(0, time - now)), () => this.#renewDue(), false);
  }

  /** Slots that are nearly due are renewed too, so that they share batches and the timer fires rarely. */
  #renewDue(): void {
    const now = this.context.timers.now();
    let next = Infinity;
    this.#dropped.watchRecent();
    for (const hold of this.#holds) {
      if (hold.renewAt - now <= hold.renewEveryMs / 2) {
        hold.renewAt = now + hold.renewEveryMs;
        this.#renew(hold);
      }
      next = Math.min(next, hold.renewAt);
    }
    this.#setTimer(next, now);
  }
}
