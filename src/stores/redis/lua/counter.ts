import { LIMIT } from '../wire.js';
import { declareParameters, declareVariables, type LuaAlgorithm, limitLength } from './algorithm.js';
import { ALGORITHM_NAMES, luaOf, numberOf } from './algorithms/index.js';
import { SAVE_STRING } from './state.js';
import { lua, plus } from './template.js';

/** Reads `batch`. Declares `counterAt`, which makes functions of an algorithm's pieces. */
export function counterLua(): string {
  const branches = ALGORITHM_NAMES.map(
    (name) => lua`
      if algorithm == ${numberOf(name)} then
        -- ${name}
        ${counterOf(luaOf(name))}
      end`,
  );
  return lua`
    -- The counter for the limit at an index of the batch. Its 'load' reads a key, and sets 'keyIndex' and 'used'.
    -- The other functions work on that key. After one of them has changed the key, it must be loaded again.
    local function counterAt(limitAt)
      local algorithm = batch[${plus('limitAt', LIMIT.algorithm)}]
      ${branches}
    end`;
}

function counterOf(algorithm: LuaAlgorithm): string {
  return lua`
    ${algorithm.functions ?? ''}
    ${declareParameters(algorithm)}
    ${declareVariables(algorithm)}
    local i
    local counter = {size = size, length = ${limitLength(algorithm)}, keyIndex = 0, used = 0${algorithm.holdsSlots ? ', holdsSlots = true' : ''}}

    function counter.load(keyIndex)
      i, wasClearAt, tail = keyIndex, nil, nil
      ${algorithm.load}
      counter.keyIndex, counter.used = i, used
    end

    local function save(clearAt, head)
      ${algorithm.save ?? SAVE_STRING}
    end

    function counter.charge(cost${algorithm.holdsSlots ? ', slot' : ''})
      ${algorithm.charge}
      save(clearAt, head)
    end
    ${algorithm.helpers === undefined ? '' : `\n${algorithm.helpers}`}

    function counter.timeUntil(units)
      ${algorithm.timeUntil}
    end

    function counter.refund(units, clearAt)
      ${algorithm.refund}
    end

    function counter.backfill(units, clearAt)
      ${algorithm.backfill}
    end

    return counter`;
}
