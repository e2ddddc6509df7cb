import type { Clock } from '../../common/clock.js';
import { MemoryStore } from '../memory/index.js';
import type { Claim, Decider, LimitSet, StoreResult } from '../store.js';
import { type Refusals, refuses } from './refusals.js';

/** Decides in memory while Redis cannot, on this process's share of each limit. */
export class Fallback implements Decider {
  readonly memory: MemoryStore;
  readonly #shares = new WeakMap<LimitSet, LimitSet>();

  constructor(
    private readonly processes: number,
    private readonly refusals: Refusals,
    clock: Clock | undefined,
  ) {
    this.memory = new MemoryStore(undefined, clock);
  }

  decide(claims: readonly Claim[], charge: boolean): StoreResult[] {
    const carried = claims.map((claim) => this.refusals.carried(claim));
    const shares = claims.map((claim) => this.#shareOf(claim));
    const verdicts = this.memory.decide(shares, charge && !refuses(claims, carried));
    return verdicts.map((verdict, index) => carried[index] ?? verdict);
  }

  adjust(claim: Claim, cost: number, clearAt: readonly number[]): void {
    const share = this.#shareOf(claim);
    this.memory.adjust(share, Math.max(0, share.cost + cost - claim.cost), clearAt);
  }

  /** A cost that the whole limit allows takes at most the whole share, or it could never pass. */
  #shareOf({ limitSet, key, cost }: Claim): Claim {
    const share = this.#shares.get(limitSet) ?? {
      ...limitSet,
      limits: limitSet.limits.map((each) => each.share(this.processes)),
    };
    this.#shares.set(limitSet, share);
    const least = ({ limits }: LimitSet): number => Math.min(...limits.map(({ size }) => size));
    return { limitSet: share, key, cost: cost > least(limitSet) ? cost : Math.min(cost, least(share)) };
  }
}
