import { capacityOf, type Limit, type SlidingLimit } from '../../limits/limit.js';
import type { Call, LimitResult, LimitSet, StoreResult } from '../call.js';
import { luaOf } from './lua/algorithms/index.js';
import { CHARGED, NEVER, STATUS } from './wire.js';

/** The script's reply, as ./wire.ts describes it, read from the front. */
export class Reply {
  readonly time: number;
  readonly hasBlocks: boolean;
  readonly wantsAgain: boolean;
  /** False for a batch that was late or overtaken. */
  readonly applied: boolean;
  readonly #at: number;
  readonly #values: readonly unknown[];
  #index = 0;

  constructor(values: unknown) {
    if (!Array.isArray(values)) throw new Error("the client did not return the script's reply");
    this.#values = values;
    this.time = this.#next();
    const status = this.#next();
    this.#at = this.#next();
    this.hasBlocks = (status & STATUS.hasBlocks) !== 0;
    this.wantsAgain = (status & STATUS.wantedAgain) !== 0;
    this.applied = (status & STATUS.notApplied) === 0;
  }

  /** The results of the next call. */
  resultsOf({ op, claims }: Call): StoreResult[] {
    if (op !== 'consume' && op !== 'peek' && op !== 'backfill') return [];
    return claims.map(({ limitSet }) =>
      Number(this.#values[this.#index]) > 0 ? this.#short(limitSet, op === 'consume') : this.#full(limitSet),
    );
  }

  #short({ limits }: LimitSet, charged: boolean): StoreResult {
    const results = limits.map((limit) => (charged ? this.#consumedLimit(limit) : this.#peekedLimit(limit)));
    return { at: this.#at, charged, blockedMs: 0, limits: results };
  }

  #peekedLimit(limit: Limit): LimitResult {
    const remaining = this.#next();
    const resetAfterMs = this.#next();
    const waitMs = this.#next();
    const nextUnitMs = luaOf(limit.algorithm).isHistory ? waitMs : undefined;
    return { limit: capacityOf(limit), remaining, resetAfterMs, retryAfterMs: 0, nextUnitMs };
  }

  #consumedLimit(limit: Limit): LimitResult {
    const { windowMs, algorithm, holdMs = 0 } = limit as SlidingLimit;
    const remaining = this.#next();
    const waitMs = this.#next();
    return luaOf(algorithm).isHistory
      ? { limit: capacityOf(limit), remaining, resetAfterMs: windowMs + holdMs, retryAfterMs: 0, nextUnitMs: waitMs }
      : { limit: capacityOf(limit), remaining, resetAfterMs: waitMs, retryAfterMs: 0, nextUnitMs: undefined };
  }

  #full({ limits }: LimitSet): StoreResult {
    const charged = this.#next() === CHARGED;
    const blockedMs = this.#next();
    return { at: this.#at, charged, blockedMs, limits: limits.map((limit) => this.#fullLimit(limit)) };
  }

  #fullLimit(limit: Limit): LimitResult {
    const remaining = this.#next();
    const resetAfterMs = this.#next();
    const waitMs = this.#next();
    const nextUnitMs = this.#next();
    return {
      limit: capacityOf(limit),
      remaining,
      resetAfterMs,
      retryAfterMs: waitMs === NEVER ? Infinity : waitMs,
      nextUnitMs,
    };
  }

  // A client can be set to give integers as strings.
  #next(): number {
    return Number(this.#values[this.#index++]);
  }
}
