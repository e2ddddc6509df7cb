// Ways to apply plain calls with no store around them. Each is `(calls, time) => results`.
import { applyCall } from '../../src/stores/local/apply-call.js';
import { Counter } from '../../src/stores/local/counter.js';
import { statesIn } from '../../src/stores/memory/state.js';
import { Tables } from '../../src/stores/memory/tables.js';
import { NO_DEADLINE } from '../../src/stores/remote/backend.js';
import { mapBackend } from './map-backend.js';

/** A plain limit set of these limits. */
export const setOf = (...limits) => ({
  name: 'api',
  limits,
  lockoutMs: [],
  shadow: false,
  provisional: false,
  onStoreError: 'deny',
});

/** On the memory store's tables. */
export function inMemory() {
  let now;
  const stateOf = statesIn(new Tables(1000, () => now), (algorithm, table) => new Counter(algorithm, table));
  return (calls, time) => {
    now = time;
    return calls.map((call) => applyCall(call, stateOf, time));
  };
}

/** On rows of bytes, as the SQL stores keep them. */
export function inRows() {
  const backend = mapBackend();
  let sequence = 0;
  return async (calls, time) =>
    (await backend.execute({ sender: 'test', sequence: ++sequence, deadline: NO_DEADLINE, shard: 0, time, calls }))
      .results;
}

/** A repeatable source of whole numbers: `random(n)` is from 0 to n - 1. */
export function seededRandom(seed) {
  let state = seed;
  return (below) => {
    state = (state * 48_271 + 11) % 2_147_483_647;
    return Math.floor(state / 7) % below;
  };
}
