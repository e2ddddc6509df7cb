import { CLAIM, LIMIT_SET, OPS, RUN } from '../wire.js';
import { declareParameters, declareVariables } from './algorithm.js';
import { concurrencyLua, KEEP_OTHER_SLOTS, REMOVE_SLOT } from './algorithms/concurrency.js';
import { keyIndex, SAVE_STRING, slotId } from './state.js';
import { lua, plus } from './template.js';

/**
 * Applies a whole run of `renew` or `release` calls, which have no results.
 *
 * Reads `batch` and `run`. Advances `callsLeft` and `use`.
 */
export const SLOT_LOOP_LUA = lua`
  -- renewals and releases of slots
  local limitAt = batch[${plus('run', RUN.claims + CLAIM.limitSet)}] + ${LIMIT_SET.limits}
  local cost, renewing = batch[run + ${RUN.claims + CLAIM.cost}], batch[run + ${RUN.op}] == ${OPS.renew}
  ${declareParameters(concurrencyLua)}
  while callsLeft > 0 do
    use, callsLeft = use + (withPenalties and 2 or 1), callsLeft - 1
    local i, slot = ${keyIndex('use')}, ${slotId('use')}
    ${declareVariables(concurrencyLua)}
    do
      ${concurrencyLua.load}
    end
    ${REMOVE_SLOT}
    if renewing then
      ${concurrencyLua.charge}
      ${SAVE_STRING}
    elseif at then
      ${KEEP_OTHER_SLOTS}
      ${SAVE_STRING}
    end
  end`;
