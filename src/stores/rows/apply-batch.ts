import { escapeName } from '../../common/text.js';
import { algorithmOf } from '../../limits/algorithms.js';
import type { LimitResult, LimitSet } from '../call.js';
import { applyCall, type State } from '../local/apply-call.js';
import { Counter } from '../local/counter.js';
import { Penalties } from '../local/penalty.js';
import { type Batch, type BatchResult, RECEIPT_TTL_MS } from '../remote/backend.js';
import { decodeRow, encodeRow } from './codec.js';
import { LoadedRows, PENALTY_ROWS, type RowWrite } from './loaded-rows.js';
import { receiptOf, resultsIn } from './receipt.js';

export type { RowWrite };

/** What {@link applyBatch} gives. */
export interface AppliedBatch {
  /** To write before the locks are released. */
  readonly writes: readonly RowWrite[];
  /** To return once the writes are committed. */
  readonly result: BatchResult;
}

// The keys of rows, which docs/row-format.md describes. What a release has stored must stay readable.
const receiptKey = ({ sender }: Batch): string => `:receipt:${sender}`;
const prefixOf = ({ name }: LimitSet, state: string): string => `${escapeName(name)}:${state}:`;
const PENALTY = 'penalty';

/**
 * The keys of all rows that a batch may read or write, each once. They are sorted, so that processes which lock them
 * in this order cannot deadlock.
 */
export function rowKeysOf(batch: Batch): string[] {
  const keys = new Set([receiptKey(batch)]);
  for (const { claims } of batch.calls) {
    for (const { limitSet, key } of claims) {
      keys.add(prefixOf(limitSet, PENALTY) + key);
      for (const { stateId } of limitSet.limits) keys.add(prefixOf(limitSet, stateId) + key);
    }
  }
  return [...keys].sort();
}

/**
 * Does all the work of a backend that keeps rows of bytes. Lock the rows of {@link rowKeysOf}, and pass those that exist
 * as `stored`. `time` is the database's, in epoch milliseconds, read after the locks were taken.
 */
export function applyBatch(batch: Batch, stored: ReadonlyMap<string, Uint8Array>, time: number): AppliedBatch {
  const now = batch.time ?? Math.floor(time);
  const key = receiptKey(batch);
  const receipt = decodeRow(stored.get(key));
  if (receipt[0] >= batch.sequence) {
    const results = receipt[0] === batch.sequence ? resultsIn(receipt, batch.calls) : undefined;
    return { writes: [], result: { time: now, results } };
  }

  const rows = new LoadedRows(stored);
  const states = new Map<LimitSet, State>();
  const stateOf = (limitSet: LimitSet): State => {
    const state = states.get(limitSet) ?? stateIn(rows, limitSet);
    states.set(limitSet, state);
    return state;
  };
  const results = now > batch.deadline ? undefined : batch.calls.map((call) => applyCall(call, stateOf, now));
  const result = { time: now, results };
  const value = encodeRow(receiptOf(batch.sequence, result));
  return { writes: [...rows.writes(now), { key, value, expiresAt: now + RECEIPT_TTL_MS }], result };
}

function stateIn(rows: LoadedRows, limitSet: LimitSet): State {
  const counters = limitSet.limits.map((limit) => {
    const algorithm = algorithmOf(limit);
    return new SharedCounter(algorithm, rows.table(prefixOf(limitSet, limit.stateId), algorithm));
  });
  return { counters, penalties: new Penalties(rows.table(prefixOf(limitSet, PENALTY), PENALTY_ROWS)) };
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
