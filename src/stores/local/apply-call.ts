import type { SharedSlots } from '../../limits/concurrency.js';
import {
  type AdjustCall,
  type Call,
  type Claim,
  fits,
  type LimitSet,
  type SlotCall,
  type StoreResult,
} from '../call.js';
import type { Counter } from './counter.js';
import type { Penalties } from './penalty.js';
import { openRow } from './row-table.js';

/** Where a limit set's counts and penalties are kept. */
export interface State {
  /** One for each limit. */
  readonly counters: readonly Counter[];
  readonly penalties: Penalties;
}

/** Gives the state of a limit set. */
export type StateOf = (limitSet: LimitSet) => State;

/** Applies one call to rows. Every store but Redis, which runs the same steps in Lua, decides with this function. */
export function applyCall(call: Call, stateOf: StateOf, now: number): StoreResult[] {
  const [claim] = call.claims;
  switch (call.op) {
    case 'consume':
      return consume(call.claims, stateOf, now);
    case 'peek':
      return call.claims.map((each) => measure(each, stateOf(each.limitSet), false, now));
    case 'backfill': {
      const result = stateOf(claim.limitSet).counters[0].backfill(claim.key, claim.cost, call.clearAt, now);
      return [{ at: now, charged: result.resetAfterMs > 0, blockedMs: 0, limits: [result] }];
    }
    case 'adjust':
      adjust(call, stateOf(claim.limitSet), now);
      return [];
    case 'reset': {
      const { counters, penalties } = stateOf(claim.limitSet);
      for (const { table } of [...counters, penalties]) table.delete(claim.key);
      return [];
    }
    case 'block':
      stateOf(claim.limitSet).penalties.block(claim.key, call.durationMs, now);
      return [];
    case 'renew':
    case 'release':
      changeSlot(call, stateOf(claim.limitSet).counters[0], now);
      return [];
  }
}

/** Checks every claim before it charges any. */
function consume(claims: readonly Claim[], stateOf: StateOf, now: number): StoreResult[] {
  const admitted = claims.every((claim) => claim.limitSet.shadow || hasRoom(claim, stateOf(claim.limitSet), now));
  return claims.map((claim) => {
    const { shadow, lockoutMs } = claim.limitSet;
    const state = stateOf(claim.limitSet);
    if (admitted && (!shadow || hasRoom(claim, state, now))) {
      if (lockoutMs.length > 0) state.penalties.admit(claim, now);
      return measure(claim, state, true, now);
    }
    const result = measure(claim, state, false, now);
    return lockoutMs.length > 0 && !fits(result) ? lockOut(claim, state, result) : result;
  });
}

function hasRoom({ key, cost }: Claim, { counters, penalties }: State, now: number): boolean {
  for (const counter of counters) if (!counter.fits(key, cost, now)) return false;
  return penalties.blockedMs(key, now) === 0;
}

function measure(
  { key, cost, slot }: Claim,
  { counters, penalties }: State,
  charge: boolean,
  now: number,
): StoreResult {
  const limits = counters.map((counter) => {
    counter.measure(key, cost, charge, now, slot);
    return counter.result(key, now);
  });
  return { at: now, charged: charge, blockedMs: penalties.blockedMs(key, now), limits };
}

/** A refusal is no offence if the key is already blocked, if no wait could make the cost fit, or if only slots were lacking. */
function lockOut(claim: Claim, { counters, penalties }: State, refusal: StoreResult): StoreResult {
  const { at, blockedMs, limits } = refusal;
  if (blockedMs > 0 || limits.some(({ retryAfterMs }) => retryAfterMs === Infinity)) return refusal;
  const rates = limits.filter((_, index) => !counters[index].algorithm.holdsSlots);
  const shortfall = claim.cost - Math.min(...rates.map(({ remaining }) => remaining));
  if (shortfall > 0) penalties.refuse(claim, shortfall, at);
  return { ...refusal, blockedMs: penalties.blockedMs(claim.key, at) };
}

function adjust({ claims: [claim], cost, clearAt }: AdjustCall, { counters, penalties }: State, now: number): void {
  const { limitSet, key } = claim;
  const extra = cost - claim.cost;
  for (let index = 0; index < counters.length; index++) counters[index].adjust(key, extra, clearAt[index], now);
  if (limitSet.provisional && limitSet.lockoutMs.length > 0) penalties.settle(claim, now);
}

function changeSlot({ op, claims }: SlotCall, { algorithm, table }: Counter, now: number): void {
  const { key, cost, slot } = claims[0] as Required<Claim>;
  const row = op === 'renew' ? openRow(table, key, now) : table.find(key);
  if (op === 'renew') (algorithm as SharedSlots).renew(table.rows, row, now, cost, slot);
  else if (row >= 0) (algorithm as SharedSlots).release(table.rows, row, now, slot);
}
