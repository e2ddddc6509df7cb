import { LATEST_TIME } from '../common/clock.js';

/**
 * An algorithm's twin in Lua: a function of the arguments from `luaCall`, which returns these functions
 * of `i`, the state's index in KEYS. They mirror the methods of `Algorithm`, but give times, not waits.
 *
 * - `charge(i, cost)` writes nothing. It returns the units used before, the time when nothing will be
 *   used, and the change: up to three values, which the script passes to `save` if it admits the call.
 * - `drain(i, units)` returns the units used, and the time when at most `units` will be.
 * - `credit(i, units, clearAt)` writes.
 * - `save(i, clearAt, ...)`, only where state is not a string.
 *
 * A string state is a head of fixed size, which is overwritten in place, and an optional tail. In scope:
 *
 * - `now`; `heads[KEYS[i]] or stored[i]`, the state from its head on, or false; `tailOf(i, headSize)`.
 * - `keep(i, clearAt, head, wasClearAt, tail)`, the usual `save`. `wasClearAt` is nil for new state,
 *   and `tail` is nil where it has not changed.
 * - `ttlFor(clearAt)`, `outgrows(clearAt, wasClearAt)`, `int` (a number as a command's argument), `call`,
 *   `pack`, `unpack` (both from `struct`), `floor`, `ceil`, `min`.
 */
export type LuaTwin = string;

/** Lua that tests a stored time and amount, so that foreign or damaged data counts as no state. Inlined: a call costs more. */
export function luaSane(time: string, amount: string): string {
  return `${time} % 1 == 0 and ${time} < ${LATEST_TIME} and ${amount} >= 0 and ${amount} < 1e40`;
}
