import { LATEST_TIME } from '../../../common/clock.js';

/**
 * An algorithm's twin in Lua, as pieces of straight-line code. The script lays them into its loops, since
 * in Redis a call costs as much as the arithmetic. They mirror the methods of `Algorithm`, with times for waits.
 *
 * Every piece sees the `parameters`; `ttlStep`; `now`; `i`, the state's index in KEYS; `call`; `pack` and `unpack`, from
 * `struct`; `floor`, `ceil`, `min` and `max`; and, but for `save`, the locals of `load`, which runs first.
 *
 * State is a string unless `save` says otherwise: a head of fixed size, overwritten in place, and an optional tail.
 */
export interface LuaTwin {
  /** Names for the numbers from `luaArguments`: at most three. */
  readonly parameters: readonly string[];
  /** An expression that is false if the arguments do not suit `now`. The script then asks for new ones. */
  readonly requires?: string;
  /** Where each hit moves `clearAt`: an expression for the window or period, an eighth of which is the `ttlStep`. */
  readonly span?: string;
  /** Reads `state`, which is false or starts with the head. Declares `used`, and `wasClearAt`, nil if there is no state. */
  readonly load: string;
  /** Adds `cost` but writes nothing. Declares `clearAt` and the new `head`, and sets `tail` if that has changed. */
  readonly charge: string;
  /** Declares `drainedAt`, when at most `units` will be used. Only run while more are. */
  readonly drain: string;
  /** Gives back `units` of the charge that clears at `clearAt`, by `keep(i, clearAt, head, wasClearAt, tail)`. May return. */
  readonly credit: string;
  /** Adds `units` that clear at `clearAt`, by `keep`. Returns the charge's own `clearAt`, or `now`. */
  readonly backfill: string;
  /** Writes what `charge` made: `clearAt`, `head`, `wasClearAt` and `tail`. */
  readonly save?: string;
}

/** Tests a stored time and amount, so that foreign or damaged data counts as no state. */
export function luaSane(time: string, amount: string): string {
  return `${time} % 1 == 0 and ${time} < ${LATEST_TIME} and ${amount} >= 0 and ${amount} < 1e40`;
}

/** A whole number as a command's argument. Redis 7.2 would pass on a round one as 1e+8. */
export function luaInt(value: string): string {
  return `string.format('%d', ${value})`;
}

/** The TTL of a key that must last until `time`. */
export function luaTtl(time: string): string {
  return luaInt(`max(0, ${time} - now) + ttlMargin`);
}

/** When state that clears at `clearAt` expires: at the next multiple of `ttlStep`, so that most writes can keep the TTL. */
export function luaExpiry(clearAt: string): string {
  return `(${clearAt}) - (${clearAt}) % ttlStep + ttlStep`;
}

/** Whether `clearAt` is past the expiry that was set for `wasClearAt`. */
export const LUA_OUTLIVES_TTL = 'clearAt - clearAt % ttlStep > wasClearAt';

/** The state's tail, after a head of `headSize` bytes. */
export function luaTail(headSize: string | number): string {
  return `(tails[i] or stored[i]:sub(${headSize} + 1))`;
}
