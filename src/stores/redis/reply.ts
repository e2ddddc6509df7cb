import type { Claim, LimitResult, LimitSet, StoreResult } from '../store.js';
import { HAS_BLOCKS, type OPS, WANTED_AGAIN } from './wire.js';

/** A reading that also says how long it will hold. */
export interface FullReading extends LimitResult {
  /** The wait until `remaining` grows, or 0 if nothing is used. */
  nextUnitMs: number;
}

/** The verdict on a claim that did not simply pass with room to spare. */
export interface FullVerdict extends StoreResult {
  readonly readings: readonly FullReading[];
}

export function isFull(verdict: StoreResult): verdict is FullVerdict {
  return 'nextUnitMs' in verdict.readings[0];
}

/** The script's reply, as ./wire.ts describes it, read from the front. */
export class Reply {
  readonly time: number;
  readonly hasBlocks: boolean;
  readonly wantsAgain: boolean;
  readonly #values: readonly unknown[];
  #index = 0;
  /** The last `resetAfterMs` given for each limit of a call, and the place of the limit being read. */
  readonly #resets: number[] = [];
  #place = 0;

  constructor(values: unknown) {
    if (!Array.isArray(values)) throw new Error("the client did not return the script's reply");
    this.#values = values;
    this.time = this.#next();
    const status = this.#next();
    this.hasBlocks = (status & HAS_BLOCKS) !== 0;
    this.wantsAgain = (status & WANTED_AGAIN) !== 0;
  }

  /** The verdicts for the next call. */
  verdicts({ op, claims }: { op: keyof typeof OPS; claims: readonly Claim[] }): StoreResult[] {
    if (op !== 'consume' && op !== 'peek') return [];
    this.#place = 0;
    return claims.map(({ limitSet }) =>
      Number(this.#values[this.#index]) > 0 ? this.#passed(limitSet, op === 'consume') : this.#full(limitSet),
    );
  }

  #passed({ limits }: LimitSet, charged: boolean): StoreResult {
    const readings = limits.map(({ size }): LimitResult => {
      const value = this.#next();
      const withReset = value % 2;
      if (withReset === 1) this.#resets[this.#place] = this.#next();
      return { size, room: (value - withReset) / 2, resetAfterMs: this.#resets[this.#place++], waitMs: 0 };
    });
    return { at: this.time, charged, blockedMs: 0, readings };
  }

  #full({ limits }: LimitSet): FullVerdict {
    const charged = this.#next() < 0;
    const blockedMs = this.#next();
    const readings = limits.map(({ size }): FullReading => {
      const [room, resetAfterMs, waitMs, nextUnitMs] = [this.#next(), this.#next(), this.#next(), this.#next()];
      return { size, room, resetAfterMs, waitMs: waitMs < 0 ? Infinity : waitMs, nextUnitMs };
    });
    return { at: this.time, charged, blockedMs, readings };
  }

  // A client can be set to give integers as strings.
  #next(): number {
    return Number(this.#values[this.#index++]);
  }
}
