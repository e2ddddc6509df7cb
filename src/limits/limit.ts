import { type Duration, parseDuration } from '../common/duration.js';
import { checkOptions, toName, wholeNumber } from '../common/options.js';
import { escapeName } from '../common/text.js';

/** The name of an algorithm, as policy files spell it. */
export type AlgorithmName =
  | 'sliding-window'
  | 'sliding-window-log'
  | 'sliding-window-counter'
  | 'fixed-window'
  | 'token-bucket'
  | 'calendar-quota';

/** One limit, as made by `slidingWindow`, `tokenBucket` and their siblings. */
export interface Limit {
  readonly algorithm: AlgorithmName;
  readonly name: string | undefined;
  /** The most units that it holds: a window's limit, or a bucket's capacity. */
  readonly size: number;
  /** Its window. For a bucket, the time to fill from empty; for a calendar quota, a period's usual length. */
  readonly windowMs: number;
}

/** The largest limit, and the largest cost. */
export const MAX_UNITS = 1e12;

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

/**
 * A limit with its arithmetic. Time is always an argument, and only `charge` and `credit` write.
 * Time never goes back for a key: where `now` is before the row's own time, the row's time counts.
 *
 * Each file in this folder holds one algorithm and its twin in Lua, whose contract is in ./lua.ts.
 */
export abstract class Algorithm implements Limit {
  abstract readonly algorithm: AlgorithmName;
  /** Cells in a row. */
  abstract readonly width: number;
  readonly name: string | undefined;
  readonly size: number;
  readonly windowMs: number;
  /** Limits of one limiter with equal ids count in the same state. It leaves out the size, so usage outlives a resize. */
  readonly stateId: string;
  /** Equal for limits that decide alike. */
  readonly signature: string;

  /** `state` says what is counted and how; `variant` is whatever else sets this limit apart. */
  constructor({ name, size, windowMs }: Sizing, state: string, variant = '') {
    this.name = name;
    this.size = size;
    this.windowMs = windowMs;
    this.stateId = name === undefined ? state : `${state}#${escapeName(name)}`;
    this.signature = `${this.stateId}:${size}:${variant}`;
  }

  /** The units that count against the limit now, rounded up. Above `size` in debt, or after a resize. */
  abstract used(rows: Rows, row: number, now: number): number;

  /** Adds `cost`, above 0, whether or not it fits. Returns the wait until nothing is used. */
  abstract charge(rows: Rows, row: number, now: number, cost: number): number;

  /** The wait until at most `units` are used. Only asked while more are. */
  abstract drain(rows: Rows, row: number, now: number, units: number): number;

  /** Gives back `units` of an earlier charge, as far as it still counts. That charge's wait ended at `clearAt`. */
  abstract credit(rows: Rows, row: number, now: number, units: number, clearAt: number): void;

  /** The values of the Lua twin's `parameters`. */
  abstract luaArguments(now: number): number[];

  /** This limit, divided among `processes`. */
  abstract share(processes: number): Algorithm;

  /** Whether forgetting the row would change nothing. */
  expired(rows: Rows, row: number, now: number): boolean {
    return this.used(rows, row, now) === 0;
  }

  /** Whether this limit keeps a row alive longer than `other`, which has the same `stateId`. */
  outlasts(_other: this): boolean {
    return false;
  }

  /** The least time from admitting a call that had to wait until `units`, that call's `cost` among them, are admitted. */
  leastSpanMs(units: number, _cost: number): number {
    return Math.max(0, Math.ceil(units / this.size) - 1) * this.windowMs;
  }

  /** One process's part of the size: rounded down, so that the parts stay within the whole, but never to nothing. */
  protected sizing(processes: number): Sizing {
    const size = Math.min(this.size, Math.max(1, Math.floor(this.size / processes)));
    return { name: this.name, size, windowMs: this.windowMs };
  }
}

/** What every limit has, checked. */
export type Sizing = Omit<Limit, 'algorithm'>;

/** Options that every limit takes. */
export interface LimitOptions {
  /** Shown in decisions and headers. Needed when one limiter has two limits of the same algorithm and window. */
  name?: string;
}

/** Options of the limits that count in a window. */
export interface WindowOptions extends LimitOptions {
  /** The most units in a window, from 0 to 10^12. */
  limit: number;
  /** The window's length, up to 366 days. */
  window: Duration;
}

/** Checks the name and size of a limit. `option` is what its builder calls the size. */
export function toSizing(name: unknown, option: string, size: unknown, windowMs: number): Sizing {
  return {
    name: name === undefined ? undefined : toName('name', name),
    size: wholeNumber('INVALID_LIMIT', option, size, 0, MAX_UNITS),
    windowMs,
  };
}

/** Checks a window limit's options. `more` names those that `builder` reads itself. */
export function windowSizing(builder: string, options: WindowOptions, ...more: string[]): Sizing {
  checkOptions(builder, options, ['limit', 'window', 'name', ...more]);
  return toSizing(options.name, 'limit', options.limit, parseDuration('window', options.window));
}
