import type { Call, LimitResult, LimitSet, StoreResult } from '../call.js';
import { HAS_BLOCKS, NOT_APPLIED, WANTED_AGAIN } from './wire.js';

/** The script's reply, as ./wire.ts describes it, read from the front. */
export class Reply {
  readonly time: number;
  readonly hasBlocks: boolean;
  readonly wantsAgain: boolean;
  readonly applied: boolean;
  readonly #at: number;
  readonly #values: readonly unknown[];
  #index = 0;

  constructor(values: unknown) {
    if (!Array.isArray(values)) throw new Error("the client did not return the script's reply");
    this.#values = values;
    this.time = this.#next();
    const status = this.#next();
    this.hasBlocks = (status & HAS_BLOCKS) !== 0;
    this.wantsAgain = (status & WANTED_AGAIN) !== 0;
    this.applied = (status & NOT_APPLIED) === 0;
    this.#at = this.#next();
  }

  /** The verdicts for the next call. */
  resultsOf({ op, claims }: Call): StoreResult[] {
    if (op !== 'backfill' && op !== 'consume' && op !== 'peek') return [];
    return claims.map(({ limitSet }) =>
      Number(this.#values[this.#index]) > 0 ? this.#passed(limitSet, op === 'consume') : this.#full(limitSet),
    );
  }

  #passed({ limits }: LimitSet, charged: boolean): StoreResult {
    const readings = limits.map(
      ({ size, algorithm }): LimitResult => ({
        limit: size,
        remaining: this.#next(),
        resetAfterMs: this.#next(),
        retryAfterMs: 0,
        nextUnitMs: algorithm === 'sliding-window' || algorithm === 'sliding-window-log' ? this.#next() : undefined,
      }),
    );
    return { at: this.#at, charged, blockedMs: 0, limits: readings };
  }

  #full({ limits }: LimitSet): StoreResult {
    const charged = this.#next() < 0;
    const blockedMs = this.#next();
    const readings = limits.map(({ size }): LimitResult => {
      const [room, resetAfterMs, waitMs, nextUnitMs] = [this.#next(), this.#next(), this.#next(), this.#next()];
      return { limit: size, remaining: room, resetAfterMs, retryAfterMs: waitMs < 0 ? Infinity : waitMs, nextUnitMs };
    });
    return { at: this.#at, charged, blockedMs, limits: readings };
  }

  // A client can be set to give integers as strings.
  #next(): number {
    return Number(this.#values[this.#index++]);
  }
}
