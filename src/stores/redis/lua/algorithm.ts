import { LATEST_TIME } from '../../../common/clock.js';
import type { Limit } from '../../../limits/limit.js';
import { LIMIT } from '../wire.js';
import { lua } from './template.js';

/**
 * The steps of an `Algorithm` in Lua, as pieces of code. The script copies them into its loops, because in Redis a
 * function call costs as much as the arithmetic. Where the TypeScript returns a wait, the Lua gives a point in time.
 *
 * Every piece may read:
 * - the names that ./main.ts and ./state.ts declare, such as `now`, `call`, `packBytes` and `unpackBytes`;
 * - `size`, `ttlStep` and the algorithm's `parameters`;
 * - `i`, the index in KEYS of the key that it works on;
 * - what `load` has set.
 *
 * Unless the algorithm has its own `save`, a key holds a string: a head of fixed size, and then an optional tail.
 */
export interface LuaAlgorithm<Of extends Limit = Limit> {
  /** The Lua names of the numbers that `argumentsOf` gives. */
  readonly parameters: readonly string[];
  argumentsOf(limit: Of, now: number): number[];
  /** For arguments that depend on `now`: the period in which they stay right. */
  validPeriod?(limit: Of, now: number): { readonly startsAt: number; readonly endsAt: number };
  /** If each hit moves `clearAt`: an expression for the window or period. A TTL may run over by an eighth of it. */
  readonly ttlSpan?: string;
  /**
   * It keeps the times of hits. It has the parameters `window` and `hold`, and the variables `newest` and `oldest`,
   * which `charge` keeps up to date. Its pieces may also read `hitTime`, the date of a hit that comes now.
   */
  readonly isHistory?: boolean;
  /** Its units are slots. Its `charge` also reads `slot`, and `clearTime` replaces `clearAt` in a result. */
  readonly holdsSlots?: boolean;

  /** The variables that `load` sets for the other pieces, besides those that every algorithm has. */
  readonly variables: readonly string[];
  /** Declares functions that any piece may call. They cannot read the limit's parameters or variables. */
  readonly functions?: string;
  /**
   * Reads the key. Sets `used`, `wasClearAt` (nil if the key holds no valid state), and its own variables.
   * It may set `tail`, if that must be written with the next head.
   */
  readonly load: string;
  /** An expression for `timeUntil(0)` while something is used. `wasClearAt` by default. */
  readonly clearTime?: string;
  /** Reads `cost`. Declares `clearAt` and the new `head`, and sets `tail` if that changes. It writes nothing. */
  readonly charge: string;
  /** Reads `clearAt` and `head`, and writes the key. */
  readonly save?: string;

  // The pieces below are not copied into loops. They may call `save(clearAt, head)`.

  /** Declares functions for the three pieces below. */
  readonly helpers?: string;
  /** Reads `units`, which is less than `used`. Returns the time from which at most that many are used. */
  readonly timeUntil: string;
  /** Reads `units` and `clearAt`, and gives those units of that charge back. */
  readonly refund: string;
  /** Reads `units` and `clearAt`, and adds that earlier charge. Returns its own `clearAt`, or `now` if it adds nothing. */
  readonly backfill: string;
}

/** How many numbers describe a limit of this algorithm. */
export function limitLength({ parameters }: LuaAlgorithm): number {
  return LIMIT.arguments + parameters.length;
}

/** Reads `limitAt`, a limit's index in `batch`. Declares `size`, the parameters, and `ttlStep`: a second at least. */
export function declareParameters({ parameters, ttlSpan, isHistory }: LuaAlgorithm): string {
  return lua`
    local size = batch[limitAt + ${LIMIT.size}]
    ${parameters.map((name, index) => `local ${name} = batch[limitAt + ${LIMIT.arguments + index}]`)}
    ${isHistory ? 'local hitTime = now + hold' : ''}
    local ttlStep = ${ttlSpan === undefined ? 1000 : `${ttlSpan} > 8000 and ${ttlSpan} / 8 or 1000`}`;
}

/** Declares what `load` sets. */
export function declareVariables({ variables }: LuaAlgorithm): string {
  return `local ${['used', 'wasClearAt', 'tail', ...variables].join(', ')}`;
}

/** A test of a stored time and amount. Foreign or damaged data fails it, and counts as no state. */
export function isSane(time: string, amount: string): string {
  return `${time} % 1 == 0 and ${time} < ${LATEST_TIME} and ${amount} >= 0 and ${amount} < 1e40`;
}
