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

/** A limit set's state, with the id of each limit's table. */
interface Prepared extends State {
  readonly tableIds: readonly string[];
}

/** The state of each limit set in `tables`. It is prepared once for a set that lasts, and cheaply for any other. */
export function statesIn(tables: Tables, makeCounter: MakeCounter, makeAlgorithm = algorithmOf): StateOf {
  const states = new WeakMap<LimitSet, Prepared>();
  /** The latest set that was made for one call. That call asks for its state several times. */
  let latestSet: LimitSet | undefined;
  let latestState: Prepared;

  function prepare(limitSet: LimitSet, penalties: Penalties, tableIds: readonly string[]): Prepared {
    const counters = new Array<Counter>(tableIds.length);
    for (let index = 0; index < counters.length; index++) {
      const algorithm = makeAlgorithm(limitSet.limits[index]);
      counters[index] = makeCounter(
        algorithm,
        new TableHandle(tables, tableIds[index], algorithm),
        penalties,
        limitSet,
      );
    }
    return { counters, penalties, tableIds };
  }

  function prepareLasting(limitSet: LimitSet): Prepared {
    const name = escapeName(limitSet.name);
    const tableIds = limitSet.limits.map(({ stateId }) => `${name}:${stateId}`);
    const state = prepare(limitSet, new Penalties(new TableHandle(tables, name, undefined)), tableIds);
    states.set(limitSet, state);
    return state;
  }

  return (limitSet) => {
    const { base } = limitSet;
    if (base === undefined) return states.get(limitSet) ?? prepareLasting(limitSet);
    if (limitSet !== latestSet) {
      const { penalties, tableIds } = states.get(base) ?? prepareLasting(base);
      latestState = prepare(limitSet, penalties, tableIds);
      latestSet = limitSet;
    }
    return latestState;
  };
}
