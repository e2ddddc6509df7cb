import { capacityOf } from '../../limits/limit.js';
import { baseOf, type Call, type Claim, isSameSet, type LimitSet } from '../call.js';
import { luaOf, numberOf } from './lua/algorithms/index.js';
import type { Script, Scripts } from './script.js';
import { CLAIM, HEADER, NO_LOOP, OPS, RUN, SHAPED_LOOP, SLOT_LOOP } from './wire.js';

/** Turns a batch's calls into the limit sets and runs of ./wire.ts, and picks the script for them. */
export class Runs {
  readonly limitSets: (number | boolean)[] = [];
  readonly values: number[] = [];
  script: Script;
  validFrom: number | undefined;
  validUntil: number | undefined;
  readonly #limitSetIndexes = new Map<LimitSet, number>();
  #lastCall: Call | undefined;
  #lastRun = 0;
  /** Some claims that the script's shaped loop fits. */
  #shaped: readonly Claim[] | undefined;

  constructor(
    private readonly scripts: Scripts,
    private readonly now: number,
  ) {
    this.script = scripts.plain;
  }

  add(call: Call): void {
    if (this.#lastCall !== undefined && shareARun(call, this.#lastCall)) {
      this.values[this.#lastRun + RUN.calls]++;
      return;
    }
    const { op, claims } = call;
    const operands = operandsOf(call);
    this.#lastCall = call;
    this.#lastRun = this.values.length;
    this.values.push(1, OPS[op], this.#loopFor(call), RUN.claims + claims.length * CLAIM.length + operands.length);
    for (const { limitSet, cost } of claims)
      this.values.push(this.#limitSetIndexes.get(limitSet) ?? this.#describe(limitSet), cost);
    this.values.push(...operands);
  }

  /** Adds a limit set, and returns its index. */
  #describe(limitSet: LimitSet): number {
    const { limits, lockoutMs, shadow, provisional } = limitSet;
    const index = HEADER.limitSets + this.limitSets.length;
    this.limitSets.push(limits.length, lockoutMs.length, shadow, provisional);
    for (const limit of limits) {
      const algorithm = luaOf(limit.algorithm);
      this.limitSets.push(numberOf(limit.algorithm), capacityOf(limit), ...algorithm.argumentsOf(limit, this.now));
      const period = algorithm.validPeriod?.(limit, this.now);
      if (period === undefined) continue;
      this.validFrom = Math.max(period.startsAt, this.validFrom ?? -Infinity);
      this.validUntil = Math.min(period.endsAt, this.validUntil ?? Infinity);
    }
    this.limitSets.push(...lockoutMs);
    if (limitSet.base === undefined) this.#limitSetIndexes.set(limitSet, index);
    return index;
  }

  /** A script has one shaped loop at most. The batch's first call with several limits decides which. */
  #loopFor({ op, claims }: Call): number {
    if (op === 'renew' || op === 'release') return SLOT_LOOP;
    if (op !== 'consume' && op !== 'peek') return NO_LOOP;
    if (claims.some(({ limitSet, cost }) => cost === 0 || limitSet.lockoutMs.length > 0)) return NO_LOOP;
    const { limits } = claims[0].limitSet;
    if (claims.length === 1 && limits.length === 1) return numberOf(limits[0].algorithm);
    // Customers with quotas of their own make a run each, and finding a shape's script is slow.
    if (this.#shaped !== undefined && haveOneShape(claims, this.#shaped)) return SHAPED_LOOP;
    const script = this.scripts.forShape(
      claims.map(({ limitSet }) => limitSet.limits.map(({ algorithm }) => algorithm)),
    );
    if (script !== undefined && this.script === this.scripts.plain) this.script = script;
    if (script !== this.script) return NO_LOOP;
    this.#shaped = claims;
    return SHAPED_LOOP;
  }
}

function haveOneShape(claims: readonly Claim[], others: readonly Claim[]): boolean {
  return (
    claims.length === others.length &&
    claims.every(({ limitSet }, index) => baseOf(limitSet) === baseOf(others[index].limitSet))
  );
}

function operandsOf(call: Call): number[] {
  if (call.op === 'adjust') return [call.cost, ...call.clearAt];
  if (call.op === 'backfill') return [call.clearAt];
  return call.op === 'block' ? [call.durationMs] : [];
}

/** Whether two calls differ only in their keys. */
function shareARun(call: Call, other: Call): boolean {
  const { op, claims } = call;
  if (op !== other.op || claims.length !== other.claims.length) return false;
  for (let index = 0; index < claims.length; index++) {
    const { limitSet, cost } = other.claims[index];
    if (!isSameSet(claims[index].limitSet, limitSet) || claims[index].cost !== cost) return false;
  }
  if (op === 'consume' || op === 'peek') return true;
  const operands = operandsOf(other);
  return operandsOf(call).every((operand, index) => operand === operands[index]);
}
