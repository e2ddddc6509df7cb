import { calendarOf } from '../../limits/calendar.js';
import type { Limit } from '../../limits/limit.js';
import { grainOf } from '../../limits/sliding-window.js';
import type { Call, LimitSet } from '../call.js';
import type { Batch } from '../remote/backend.js';
import type { Keyspace } from './keys.js';
import { MAX_LIMITS_IN_A_LOOP, SCRIPT, type Script, scriptFor } from './script.js';
import { ALGORITHMS, OPS, SHAPED_LOOP } from './wire.js';

/** A script call. */
export interface Command {
  readonly script: Script;
  readonly keys: string[];
  readonly args: string[];
}

/** Lua counts from 1, and the limitSets follow three values. */
const FIRST_PLAN = 6;

/** The command for `calls`, which have one `time`, as ./wire.ts describes it. `serverTime` picks calendar periods. */
export function encode(batch: Batch, keyspace: Keyspace, hasBlocks: boolean, serverTime: number): Command {
  const { calls, time, sender, sequence, deadline } = batch;
  const guarded = hasBlocks || calls.some(({ op }) => op === 'reset' || op === 'block');
  const runs = new Runs(time ?? serverTime);
  for (const call of calls) runs.add(call);
  const [keys, order] = keysOf(calls, keyspace, guarded);
  const args = [
    `[${time ?? false},${guarded},${FIRST_PLAN + runs.limitSets.length},${[sequence, deadline, ...runs.limitSets, ...runs.values]}]`,
  ];
  if (order.length > keys.length) args.push(`[${order}]`);
  keys.push(keyspace.receiptOf(sender));
  return { script: runs.script, keys, args };
}

/** Each key once, and the index among them of each use. */
function keysOf(calls: readonly Call[], keyspace: Keyspace, guarded: boolean): [keys: string[], order: number[]] {
  const keys = [keyspace.blocksMarker];
  const order = [1];
  // By stem and then by key, since both have their hashes already and the two joined would not.
  const indexes = new Map<string, Map<string, number>>();
  const use = (stem: string, key: string): void => {
    let byKey = indexes.get(stem);
    if (byKey === undefined) {
      byKey = new Map();
      indexes.set(stem, byKey);
    }
    const index = byKey.get(key);
    if (index === undefined) byKey.set(key, keys.push(stem + key));
    order.push(index ?? keys.length);
  };
  for (const { claims } of calls) {
    for (const { limitSet, key } of claims) {
      const { guard, states } = keyspace.stemsOf(limitSet);
      if (guarded || limitSet.lockoutMs.length > 0) use(guard, key);
      for (const stem of states) use(stem, key);
    }
  }
  return [keys, order];
}

/** Gathers like calls in a row into runs, and describes each limitSet that they use once. */
class Runs {
  readonly limitSets: number[] = [];
  readonly values: number[] = [];
  script = SCRIPT;
  readonly #planIndexes = new Map<LimitSet, number>();
  #last: Call | undefined;
  #lastAt = 0;

  constructor(private readonly now: number) {}

  add(call: Call): void {
    if (this.#last !== undefined && alike(call, this.#last)) {
      this.values[this.#lastAt]++;
      return;
    }
    const { op, claims } = call;
    const operands = operandsOf(call);
    this.#last = call;
    this.#lastAt = this.values.length;
    this.values.push(1, OPS[op], this.#loopFor(call), claims.length * 2 + operands.length);
    for (const { limitSet, cost } of claims)
      this.values.push(this.#planIndexes.get(limitSet) ?? this.#describe(limitSet), cost);
    this.values.push(...operands);
  }

  #describe(limitSet: LimitSet): number {
    const { limits, lockoutMs, shadow, provisional } = limitSet;
    const index = FIRST_PLAN + this.limitSets.length;
    this.limitSets.push(limits.length, lockoutMs.length, Number(shadow) + 2 * Number(provisional));
    for (const limit of limits) {
      const [first, second = 0, third = 0] = argumentsOf(limit, this.now);
      this.limitSets.push(ALGORITHMS.indexOf(limit.algorithm) + 1, limit.size, first, second, third);
    }
    this.limitSets.push(...lockoutMs);
    this.#planIndexes.set(limitSet, index);
    return index;
  }

  /** The loop that suits a call, or 0. The first call of several limits picks the script, and so the shaped loop. */
  #loopFor({ op, claims }: Call): number {
    if (OPS[op] > OPS.peek || claims.some(({ limitSet, cost }) => cost === 0 || limitSet.lockoutMs.length > 0))
      return 0;
    const [{ limitSet }] = claims;
    if (claims.length === 1 && limitSet.limits.length === 1)
      return ALGORITHMS.indexOf(limitSet.limits[0].algorithm) + 1;
    const shape = claims.map((claim) => claim.limitSet.limits.map(({ algorithm }) => algorithm));
    const script = shape.flat().length <= MAX_LIMITS_IN_A_LOOP ? scriptFor(shape) : undefined;
    if (this.script === SCRIPT) this.script = script ?? SCRIPT;
    return script === this.script ? SHAPED_LOOP : 0;
  }
}

function argumentsOf(limit: Limit, now: number): number[] {
  switch (limit.algorithm) {
    case 'sliding-window':
      return [limit.windowMs, grainOf(limit)];
    case 'fixed-window':
      return [limit.windowMs, Number(limit.start === 'clock')];
    case 'token-bucket':
      return [limit.periodMs * limit.scale, limit.ticksPerMs, limit.scale];
    case 'calendar-quota': {
      const { startsAt, endsAt } = calendarOf(limit.per, limit.timeZone).periodAt(now);
      return [startsAt, endsAt, limit.windowMs];
    }
    default:
      return [limit.windowMs];
  }
}

function operandsOf(call: Call): number[] {
  if (call.op === 'adjust') return [call.cost, ...call.clearAt];
  if (call.op === 'backfill') return [call.clearAt];
  return call.op === 'block' ? [call.durationMs] : [];
}

function alike({ op, claims }: Call, other: Call): boolean {
  if (op !== other.op || claims.length !== other.claims.length) return false;
  for (let index = 0; index < claims.length; index++) {
    const { limitSet, cost } = other.claims[index];
    if (claims[index].limitSet !== limitSet || claims[index].cost !== cost) return false;
  }
  return op === 'consume' || op === 'peek';
}
