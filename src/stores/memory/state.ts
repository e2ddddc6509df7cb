import { escapeName } from '../../common/text.js';
import type { Algorithm } from '../../limits/algorithm.js';
import { algorithmOf } from '../../limits/algorithms.js';
import type { LimitSet } from '../call.js';
import type { State, StateOf } from '../local/apply-call.js';
import type { Counter } from '../local/counter.js';
import { Penalties } from '../local/penalty.js';
import type { RowTable } from '../local/row-table.js';
import { TableHandle } from './table-handle.js';
import type { Tables } from './tables.js';

/** Makes the counter of one limit. `penalties` are those of its limiter. */
export type MakeCounter = (algorithm: Algorithm, table: RowTable, penalties: Penalties, limitSet: LimitSet) => Counter;

/** The state of each limit set in `tables`, prepared once for each. */
export function statesIn(tables: Tables, makeCounter: MakeCounter, makeAlgorithm = algorithmOf): StateOf {
  const states = new WeakMap<LimitSet, State>();

  function prepare(limitSet: LimitSet): State {
    const name = escapeName(limitSet.name);
    const penalties = new Penalties(new TableHandle(tables, name, undefined));
    const counters = limitSet.limits.map((limit) => {
      const algorithm = makeAlgorithm(limit);
      return makeCounter(
        algorithm,
        new TableHandle(tables, `${name}:${limit.stateId}`, algorithm),
        penalties,
        limitSet,
      );
    });
    const state = { counters, penalties };
    states.set(limitSet, state);
    return state;
  }

  return (limitSet) => states.get(limitSet) ?? prepare(limitSet);
}
