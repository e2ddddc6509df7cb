import { algorithmOf } from '../../limits/algorithms.js';
import type { LimitResult, LimitSet } from '../call.js';
import { applyCall, type State } from '../local/apply-call.js';
import { Counter } from '../local/counter.js';
import { Penalties } from '../local/penalty.js';
import { type Batch, type BatchResult, RECEIPT_TTL_MS } from '../remote/backend.js';
import { decodeRow, encodeRow } from './codec.js';
import { prefixesOf, receiptKeyOf } from './keys.js';
import { LoadedRows, PENALTY_ROWS, type RowWrite, type StoredRows } from './loaded-rows.js';
import { receiptOf, resultsIn } from './receipt.js';

export type { RowWrite, StoredRows };

/** What {@link applyBatch} gives. */
export interface AppliedBatch {
  /** To write before the locks are released. */
  readonly writes: readonly RowWrite[];
  /** To return once the writes are committed. */
  readonly result: BatchResult;
}

/**
 * Does all the work of a backend that keeps rows of bytes. Lock the rows of `rowKeysOf`, and pass those that exist
 * as `stored`. `time` is the database's, in epoch milliseconds, read after the locks were taken.
 */
export function applyBatch(batch: Batch, stored: StoredRows, time: number): AppliedBatch {
  const key = receiptKeyOf(batch);
  const receipt = decodeRow(stored.get(key));
  if (receipt[0] >= batch.sequence) {
    const results = receipt[0] === batch.sequence ? resultsIn(receipt, batch.calls) : undefined;
    return { writes: [], result: { time: timeOf(batch, time), results } };
  }
  const { writes, result } = applyCalls(batch, stored, time);
  const value = encodeRow(receiptOf(batch.sequence, result));
  const expiresAt = Math.ceil(result.time) + RECEIPT_TTL_MS;
  return { writes: [...writes, { key, value, expiresAt, isNew: receipt.length === 0 }], result };
}

/** {@link applyBatch} without a receipt, for a database in this process, whose answer cannot be lost on its way. */
export function applyCalls(batch: Batch, stored: StoredRows, time: number): AppliedBatch {
  const now = timeOf(batch, time);
  const rows = new LoadedRows(stored);
  const states = new Map<LimitSet, State>();
  const stateOf = (limitSet: LimitSet): State => {
    let state = states.get(limitSet);
    if (state === undefined) {
      state = stateIn(rows, limitSet);
      states.set(limitSet, state);
    }
    return state;
  };
  const results = now > batch.deadline ? undefined : batch.calls.map((call) => applyCall(call, stateOf, now));
  return { writes: rows.writes(now), result: { time: now, results } };
}

function timeOf(batch: Batch, databaseTime: number): number {
  return batch.time ?? Math.floor(databaseTime);
}

function stateIn(rows: LoadedRows, limitSet: LimitSet): State {
  const { penalty, counts } = prefixesOf(limitSet);
  const algorithms = limitSet.limits.map(algorithmOf);
  return {
    counters: algorithms.map((algorithm, index) => new SharedCounter(algorithm, rows.table(counts[index], algorithm))),
    penalties: new Penalties(rows.table(penalty, PENALTY_ROWS)),
  };
}

/** A counter whose results also say when the next unit is free, which other processes cannot work out. */
class SharedCounter extends Counter {
  override result(key: string, now: number): LimitResult {
    const { limit, remaining, resetAfterMs, retryAfterMs, algorithm, table } = this;
    const held = Math.min(limit, limit - remaining);
    const row = held > 0 ? table.find(key) : -1;
    const nextUnitMs = row < 0 ? 0 : algorithm.timeUntil(table.rows, row, now, held - 1);
    return { limit, remaining, resetAfterMs, retryAfterMs, nextUnitMs };
  }
}
