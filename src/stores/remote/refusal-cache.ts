import { Cache } from '../../common/cache.js';
import type { Clock } from '../../common/clock.js';
import { detach } from '../../common/text.js';
import { isConcurrency } from '../../limits/concurrency.js';
import { admits, type Call, type Claim, fits, isSameSet, type LimitSet, type StoreResult } from '../call.js';
import type { Timers } from './timers.js';

type Results = readonly StoreResult[];

/** The store's last answer for a key that had no room to spare, or that was refused along with such a key. */
interface CachedResult {
  readonly limitSet: LimitSet;
  readonly cost: number;
  readonly result: StoreResult;
  /** How long the same claim would get the same result, unless another process acts. 0 if it cannot be reused. */
  validForMs: number;
  /** The store decided between these two. */
  readonly sentAt: number;
  readonly receivedAt: number;
  /** The call that is asking the store again. Other calls wait for it. */
  asking: Promise<unknown> | undefined;
}

const MAX_AGE_MS = 1000;
const MAX_KEYS = 40_000;
const MAX_LIMITERS_A_KEY = 16;

/** Remembers refusals for up to a second, so that a limited client's flood does not reach the store. */
export class RefusalCache {
  readonly #byKey = new Cache<CachedResult[]>(MAX_KEYS);

  /** `clock` is the user's, if there is one. */
  constructor(
    private readonly timers: Timers,
    private readonly clock: Clock | undefined,
  ) {}

  /** Whether anything is cached for any of these claims. */
  knows(claims: readonly Claim[]): boolean {
    return this.#byKey.size > 0 && claims.some((claim) => this.#find(claim) !== undefined);
  }

  /** The results that the store would give, if it refused these same claims a moment ago. */
  refusalOf(claims: readonly Claim[], time?: number): Results | undefined {
    const results = this.#recall(claims, time);
    return results === undefined || admits(claims, results) ? undefined : results;
  }

  /** The result of `peek`, cached for a second. It is for claims that a flood repeats, and that are refused anyway. */
  async peekCached(claims: readonly Claim[], peek: () => Results | Promise<Results>): Promise<Results> {
    const recalled = this.#recall(claims);
    if (recalled !== undefined) return recalled;
    const sentAt = this.timers.now();
    const results = await peek();
    for (const [index, claim] of claims.entries()) {
      const isNew = results[index].decidedBy === undefined && this.#find(claim) === undefined;
      if (isNew) this.#keep(claim, results[index], MAX_AGE_MS, sentAt);
    }
    return results;
  }

  /**
   * Calls `ask`, but only one call at a time for `suspect`, a claim that is expected to be refused. The rest wait,
   * unless the answer could be dropped with the request that asked.
   */
  askOnce(claims: readonly Claim[], suspect: Claim, ask: () => Results | Promise<Results>): Results | Promise<Results> {
    const cached = this.timers.perRequest ? undefined : this.#find(suspect);
    if (cached === undefined || claims.some(({ limitSet }) => limitSet.provisional)) return ask();
    if (cached.asking !== undefined) return cached.asking.then(() => this.refusalOf(claims) ?? ask());
    const asking = Promise.resolve(ask());
    const done = (): void => {
      cached.asking = undefined;
    };
    cached.asking = asking.then(done, done);
    return asking;
  }

  /** Learns from the store's answer to a call. */
  note({ op, claims }: Call, results: Results, sentAt: number): void {
    for (let index = 0; index < claims.length; index++) {
      const claim = claims[index];
      const result: StoreResult | undefined = results[index];
      if (result === undefined) {
        this.invalidate(claim);
      } else if ((op === 'consume' ? result.charged : fits(result)) && result.limits.every(hasRoom)) {
        this.#forget(claim);
      } else {
        const reusable = op === 'consume' && !result.charged && !claim.limitSet.provisional;
        this.#keep(claim, result, reusable ? timeUntilChange(result) : 0, sentAt);
      }
    }
  }

  /** Stops answering for a key whose state is changing. */
  invalidate(claim: Claim): void {
    const cached = this.#find(claim);
    if (cached !== undefined) cached.validForMs = 0;
  }

  /** `time` is by the user's clock. */
  #recall(claims: readonly Claim[], time?: number): Results | undefined {
    if (this.#find(claims[0]) === undefined) return undefined;
    const now = this.timers.now();
    const givenTime = time ?? this.clock?.();
    const results: StoreResult[] = [];
    for (const claim of claims) {
      const cached = this.#find(claim);
      if (cached === undefined || !isSameSet(cached.limitSet, claim.limitSet) || cached.cost !== claim.cost)
        return undefined;
      const ageMs = givenTime === undefined ? Math.floor(now - cached.receivedAt) : givenTime - cached.result.at;
      // The store may have decided just after the call was sent, and it rounds its time down to a millisecond.
      const maxAgeMs = now - cached.sentAt + 1;
      if (ageMs < 0 || maxAgeMs > MAX_AGE_MS) return undefined;
      if ((givenTime === undefined ? maxAgeMs : ageMs) >= cached.validForMs) return undefined;
      results.push(aged(cached.result, ageMs));
    }
    return results;
  }

  #keep({ limitSet, key, cost }: Claim, result: StoreResult, validForMs: number, sentAt: number): void {
    if (limitSet.hasSlots && lacksSlots(limitSet, result)) {
      this.#forget({ limitSet, key, cost });
      return;
    }
    const cached = { limitSet, cost, result, validForMs, sentAt, receivedAt: this.timers.now(), asking: undefined };
    const others = this.#byKey.get(key)?.filter((each) => each.limitSet.name !== limitSet.name) ?? [];
    this.#byKey.set(detach(key), [cached, ...others.slice(0, MAX_LIMITERS_A_KEY - 1)]);
  }

  #forget(claim: Claim): void {
    const cached = this.#find(claim);
    if (cached === undefined) return;
    const all = this.#byKey.get(claim.key) as CachedResult[];
    if (all.length > 1) all.splice(all.indexOf(cached), 1);
    else this.#byKey.delete(claim.key);
  }

  #find({ limitSet, key }: Claim): CachedResult | undefined {
    if (this.#byKey.size === 0) return undefined;
    return this.#byKey.get(key)?.find((cached) => cached.limitSet.name === limitSet.name);
  }
}

/** A slot can be released at any moment, so only the store can say that none is free. */
function lacksSlots({ limits }: LimitSet, result: StoreResult): boolean {
  return result.limits.some((each, index) => isConcurrency(limits[index]) && (each.retryAfterMs > 0 || !hasRoom(each)));
}

function hasRoom({ remaining }: { remaining: number }): boolean {
  return remaining > 0;
}

/** The time until anything in the result changes, other than its waits running down. */
function timeUntilChange({ blockedMs, limits }: StoreResult): number {
  const changes = [blockedMs, ...limits.map(({ nextUnitMs = 0 }) => nextUnitMs)];
  return Math.min(MAX_AGE_MS, ...changes.filter((waitMs) => waitMs > 0));
}

/** The result as it stands `ageMs` later. */
function aged({ at, blockedMs, limits }: StoreResult, ageMs: number): StoreResult {
  const left = (waitMs: number): number => (waitMs > 0 ? Math.max(0, waitMs - ageMs) : 0);
  return {
    at: at + ageMs,
    charged: false,
    blockedMs: left(blockedMs),
    limits: limits.map(({ limit, remaining, resetAfterMs, retryAfterMs }) => ({
      limit,
      remaining,
      resetAfterMs: left(resetAfterMs),
      retryAfterMs: left(retryAfterMs),
    })),
  };
}
