import type { Clock } from '../../common/clock.js';
import type { Call, Claim, StoreResult } from '../call.js';
import { applyCall, type StateOf } from '../local/apply-call.js';
import { Counter } from '../local/counter.js';
import { statesIn } from '../memory/state.js';
import { Tables } from '../memory/tables.js';

const MAX_KEYS = 250_000;
const MAX_BYTES = 64 * 2 ** 20;

/**
 * Making room for a key takes longer than the rest of a call. So a full mirror passes over most new keys that have used
 * under an eighth of their limit, which it would evict first anyway.
 */
const LIGHT_USE = 1 / 8;
const LIGHT_KEYS_FOR_EACH_KEPT = 16;

/** What this process last saw of each key in a shared store, in bounded memory. The fallback goes on from it. */
export class Mirror {
  readonly tables: Tables;
  readonly stateOf: StateOf;
  #lightKeys = 0;

  constructor(clock: Clock) {
    this.tables = new Tables(MAX_KEYS, clock, MAX_BYTES);
    this.stateOf = statesIn(this.tables, (algorithm, table) => new Counter(algorithm, table));
  }

  /** Learns from a call that the store has applied at `time`. */
  follow(call: Call, results: readonly StoreResult[], time: number): void {
    if (results.length === 0) applyCall(call, this.stateOf, time);
    for (let index = 0; index < results.length; index++) this.#followClaim(call.claims[index], results[index]);
  }

  /** Whether the claim would not fit, going by what was last seen. */
  expectsRefusal({ limitSet, key, cost }: Claim, now: number): boolean {
    const { counters, penalties } = this.stateOf(limitSet);
    return penalties.blockedMs(key, now) > 0 || !counters.every((counter) => counter.fits(key, cost, now));
  }

  /** What the claim's key has used of each limit, going by what was last seen. */
  usedBy({ limitSet, key }: Claim, now: number): number[] {
    return this.stateOf(limitSet).counters.map((counter) => counter.usedBy(key, now));
  }

  #followClaim(claim: Claim, { at, charged, blockedMs, limits }: StoreResult): void {
    const { key } = claim;
    const { counters, penalties } = this.stateOf(claim.limitSet);
    if (blockedMs > 0 || this.tables.hasPenalties) penalties.follow(claim, blockedMs, at);
    for (let index = 0; index < counters.length; index++) {
      const { limit, remaining, resetAfterMs, nextUnitMs } = limits[index];
      const { table } = counters[index];
      const used = limit - remaining;
      const row = table.find(key);
      if (used <= 0) {
        if (row >= 0) table.delete(key);
      } else if (row >= 0 || this.#isWorthKeeping(used / (claim.limitSet.spentAt ?? counters[index].algorithm.size))) {
        const nextUnitAt = nextUnitMs ? at + nextUnitMs : undefined;
        const seen = {
          used,
          charged: charged ? claim.cost : 0,
          slot: claim.slot,
          clearAt: at + resetAfterMs,
          nextUnitAt,
        };
        counters[index].follow(row < 0 ? table.add(key, at) : row, seen, at);
      }
    }
  }

  #isWorthKeeping(shareUsed: number): boolean {
    return shareUsed >= LIGHT_USE || !this.tables.isFull || ++this.#lightKeys % LIGHT_KEYS_FOR_EACH_KEPT === 0;
  }
}
