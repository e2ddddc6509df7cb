import type { Claim, Plan, Reading, Verdict } from '../store.js';
import type { Keyspace } from './keys.js';

// The script takes KEYS: the blocks marker, then for each claim its guard (if it has one) and a state for each limit;
// and one JSON argument: [clock or false, guarded, plans, runs].
//   plan: [[[size, twin, ...its arguments], ...], lockoutMs, shadow, provisional]
//   run:  [count, op, plan, cost, plan, cost, ..., ...operands], for `count` like calls in a row
//
// It replies with integers: its time, 1 if there are blocks, and 1 if it did nothing and wants the batch again
// (with guards, or with calendar periods around its time). Then, for each claim to consume or peek at:
//   passed with room to spare: [room, resetAfterMs] for each limit, the first of which is above 0
//   otherwise: [-1 if charged or else 0, blockedMs], then [room, resetAfterMs, waitMs or -1 for never, nextUnitMs] each

/** One call to the store, on its way. */
export interface Call {
  readonly op: 'consume' | 'peek' | 'amend' | 'reset' | 'block';
  readonly claims: readonly Claim[];
  /** To amend: the true cost, then each limit's `clearAt`. To block: the duration. */
  readonly operands: readonly number[] | undefined;
  /** The time by the user's clock, if there is one. */
  readonly time: number | undefined;
  /** When it was made, to within a tick of the watchdog. */
  readonly madeAt: number;
  resolve(verdicts: readonly Verdict[]): void;
  reject(error: unknown): void;
}

/** A reading that also says how long it will hold. */
export interface FullReading extends Reading {
  /** The wait until `remaining` grows, or 0 if nothing is used. */
  nextUnitMs: number;
}

/** The verdict on a claim that did not simply pass with room to spare. */
export interface FullVerdict extends Verdict {
  readonly readings: readonly FullReading[];
}

export function isFull(verdict: Verdict): verdict is FullVerdict {
  return 'nextUnitMs' in verdict.readings[0];
}

/** The script's keys and argument for `calls`, which have one `time`. `serverTime` picks calendar periods. */
export function encode(
  calls: readonly Call[],
  keyspace: Keyspace,
  hasBlocks: boolean,
  serverTime: number,
): [keys: string[], args: string[]] {
  const guarded = hasBlocks || calls.some(({ op }) => op === 'reset' || op === 'block');
  const keys = [keyspace.blocksMarker];
  const plans: Plan[] = [];
  const runs: [number, ...(string | number)[]][] = [];
  let previous: Call | undefined;
  for (const call of calls) {
    for (const { plan, key } of call.claims) {
      const { guard, states } = keyspace.stemsOf(plan);
      if (guarded || plan.lockoutMs.length > 0) keys.push(guard + key);
      for (const stem of states) keys.push(stem + key);
    }
    if (previous !== undefined && alike(call, previous)) runs[runs.length - 1][0]++;
    else runs.push(runOf(call, plans));
    previous = call;
  }
  const [{ time }] = calls;
  const described = plans.map(({ limits, lockoutMs, shadow, provisional }) => [
    limits.map((limit) => [limit.size, ...limit.luaCall(time ?? serverTime)]),
    lockoutMs,
    shadow,
    provisional,
  ]);
  return [keys, [JSON.stringify([time ?? false, guarded, described, runs])]];
}

function alike({ op, claims }: Call, other: Call): boolean {
  if (op !== other.op || !decides(op) || claims.length !== other.claims.length) return false;
  return claims.every(
    ({ plan, cost }, index) => plan === other.claims[index].plan && cost === other.claims[index].cost,
  );
}

function decides(op: Call['op']): boolean {
  return op === 'consume' || op === 'peek';
}

function runOf({ op, claims, operands }: Call, plans: Plan[]): [number, ...(string | number)[]] {
  const run: [number, ...(string | number)[]] = [1, op];
  for (const { plan, cost } of claims) run.push(plans.indexOf(plan) + 1 || plans.push(plan), cost);
  if (operands !== undefined) run.push(...operands);
  return run;
}

/** The script's reply, read from the front. */
export class Reply {
  readonly time: number;
  readonly hasBlocks: boolean;
  readonly wantsAgain: boolean;
  readonly #values: readonly unknown[];
  #index = 0;

  constructor(values: unknown) {
    if (!Array.isArray(values)) throw new Error("the client did not return the script's reply");
    this.#values = values;
    this.time = this.#next();
    this.hasBlocks = this.#next() === 1;
    this.wantsAgain = this.#next() === 1;
  }

  /** The verdicts for the next call. */
  verdicts({ op, claims }: Call): Verdict[] {
    return decides(op) ? claims.map(({ plan }) => this.#verdict(plan, op === 'consume')) : [];
  }

  #verdict({ limits }: Plan, charging: boolean): Verdict {
    if (Number(this.#values[this.#index]) > 0) {
      const readings = limits.map(({ size }) => ({ size, room: this.#next(), resetAfterMs: this.#next(), waitMs: 0 }));
      return { at: this.time, charged: charging, blockedMs: 0, readings };
    }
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
