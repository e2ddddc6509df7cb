import { capacityOf, type Limit } from './limit.js';

/**
 * The state of many keys under one limit, a row each. Row `r` is the `width` cells from `r × width`.
 * Its first cell is a time; a new row holds -Infinity there and 0 elsewhere.
 */
export interface Rows {
  readonly cells: Float64Array;
  /** The part of a row's state that has no fixed size, if it has any. */
  listOf(row: number): number[] | undefined;
  /** Replaces or drops a row's list. */
  setList(row: number, list: number[] | undefined): void;
  /** Tells the store that a list has changed its length in place. */
  listResized(from: number, to: number): void;
}

/** A list up to this long is replaced rather than grown, since `push` reserves room for 16 more numbers. */
export const SHORT_LIST = 17;

/** How a key stands after a charge. */
export interface Standing {
  remaining: number;
  /** The wait until nothing is used. */
  resetAfterMs: number;
}

/** What a shared store said of a key under one limit. */
export interface Observation {
  /** The units that count against the limit, above 0. */
  readonly used: number;
  /** How many of them the call that asked has just charged. */
  readonly charged: number;
  /** The id of those units, if they are slots. */
  readonly slot?: number;
  /** When nothing will be used. */
  readonly clearAt: number;
  /** When the next unit comes back, if the store said. */
  readonly nextUnitAt: number | undefined;
}

/**
 * The arithmetic of one limit, on rows. Time is always an argument, and never goes back for a key: where `now` is
 * before the row's own time, the row's time counts.
 *
 * A charge is identified by its `clearAt`: the time when it was made, plus the wait that `charge` returned.
 *
 * Redis runs the first five steps in Lua. That code is in stores/redis/lua/algorithms/.
 */
export abstract class Algorithm {
  /** Cells in a row. */
  abstract readonly width: number;
  readonly size: number;
  /** The units that may be used: `size`, unless the limit is soft. */
  readonly capacity: number;
  readonly windowMs: number;
  /** Whether its units are slots. No settlement changes them, and a full memory store keeps them even past its bounds. */
  readonly holdsSlots: boolean = false;

  constructor(limit: Limit) {
    this.size = limit.size;
    this.capacity = capacityOf(limit);
    this.windowMs = limit.windowMs;
  }

  /** The units that count against the limit now, rounded up. Above `size` in debt, or after a resize. */
  abstract used(rows: Rows, row: number, now: number): number;

  /** Adds `cost`, above 0, whether or not it fits. Returns the wait until nothing is used. `slot` is the claim's. */
  abstract charge(rows: Rows, row: number, now: number, cost: number, slot?: number): number;

  /**
   * `used` and `charge` in one step, for the usual call: one that fits and does not make the row larger. It writes the
   * outcome to `standing`. For any other call it does nothing and returns false, as an algorithm may for every call.
   */
  chargeInPlace(_rows: Rows, _row: number, _now: number, _cost: number, _standing: Standing): boolean {
    return false;
  }

  /** The wait until at most `units` are used. Only asked while more are. */
  abstract timeUntil(rows: Rows, row: number, now: number, units: number): number;

  /** Gives back `units` of an earlier charge, as far as it still counts. */
  abstract refund(rows: Rows, row: number, now: number, units: number, clearAt: number): void;

  /**
   * Adds a charge that was made earlier in another place, as far as it still counts, whether or not it fits.
   * Its `clearAt` is after `now`. Returns the `clearAt` that a refund of it must give, or `now` if nothing was added.
   */
  abstract backfill(rows: Rows, row: number, now: number, units: number, clearAt: number): number;

  /** Changes the row so that it agrees with a shared store, keeping what it knows of when units were charged. */
  abstract follow(rows: Rows, row: number, now: number, seen: Observation): void;

  /** The row as the numbers that a database stores. docs/row-format.md describes them. */
  save({ cells }: Rows, row: number): number[] {
    return [...cells.subarray(row * this.width, (row + 1) * this.width)];
  }

  /** Fills a new row from what `save` gave. Numbers that it cannot have given leave the row empty. */
  load({ cells }: Rows, row: number, numbers: readonly number[]): void {
    if (numbers.length === this.width) cells.set(numbers, row * this.width);
  }

  /** The time from which forgetting the row changes nothing. */
  expiresAt(rows: Rows, row: number, now: number): number {
    return this.expired(rows, row, now) ? now : now + this.timeUntil(rows, row, now, 0);
  }

  /** Whether forgetting the row would change nothing. */
  expired(rows: Rows, row: number, now: number): boolean {
    return this.used(rows, row, now) === 0;
  }

  /** Whether this limit keeps a row alive longer than `other`, which has the same `stateId`. */
  outlasts(_other: this): boolean {
    return false;
  }

  /** Whether two charges, of `units` together, may be stored as one that has the later `clearAt`. */
  canMerge(clearAt: number, laterClearAt: number, _units: number): boolean {
    return clearAt === laterClearAt;
  }

  /** For how long `units` that were just charged ahead may be spent, given the wait that `charge` returned. */
  leaseMs(resetAfterMs: number, _units: number): number {
    return resetAfterMs - this.windowMs;
  }

  /** The units that come back in `durationMs` whenever they were charged. Only a bucket has such a refill. */
  refillIn(_durationMs: number): number {
    return 0;
  }

  /** The least time from admitting a call that had to wait until `units`, that call's `cost` among them, are admitted. */
  minSpanMs(units: number, _cost: number): number {
    return Math.max(0, Math.ceil(units / this.size) - 1) * this.windowMs;
  }
}
