import { HEADER, OPS, REPLY, RUN, SHAPED_LOOP, type Shape, SLOT_LOOP, STATUS } from '../wire.js';
import { ALGORITHM_NAMES, numberOf } from './algorithms/index.js';
import { applyCallLua } from './apply-call.js';
import { loopFor } from './loop.js';
import { CHECK_RECEIPT, WRITE_RECEIPT } from './receipt.js';
import { SLOT_LOOP_LUA } from './slot-loop.js';
import { READ_STATE, WRITE_STATE } from './state.js';
import { lua, plus } from './template.js';

/** The whole script, with a loop for each algorithm alone, and one for `shape` if that is given. */
export function assemble(shape?: Shape): string {
  const loops = ALGORITHM_NAMES.map((name) => ({ number: numberOf(name), shape: [[name]] as Shape }));
  if (shape !== undefined) loops.push({ number: SHAPED_LOOP, shape });
  const branches = loops.map(
    (loop, index) => lua`
      ${index === 0 ? 'if' : 'elseif'} loop == ${loop.number} then
        ${loopFor(loop.shape)}`,
  );

  const script = lua`
    -- Headgate: applies one batch of calls. This text is assembled from src/stores/redis/lua/. Make changes there.
    -- src/stores/redis/wire.ts describes the keys, the arguments and the reply.

    -- A local name is faster to read than a global one.
    local KEYS, call, packBytes, unpackBytes, format = KEYS, redis.call, struct.pack, struct.unpack, string.format
    local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

    local batch = cjson.decode(ARGV[1])
    local now, withPenalties = batch[${HEADER.time}], batch[${HEADER.withPenalties}]
    -- A clock that the user gave may stand still while TTLs run, so they get an hour more.
    local ttlMargin = now and 3600000 or 100
    if not now then
      local time = call('TIME')
      now = time[1] * 1000 + floor(time[2] / 1000)
    end

    ${READ_STATE}
    local hasBlocks = stored[1]
    local status = hasBlocks and ${STATUS.hasBlocks} or 0

    ${CHECK_RECEIPT}

    -- Ask for the batch again if it lacks its penalty keys, or describes the wrong calendar period.
    local validFrom, validUntil = batch[${HEADER.validFrom}], batch[${HEADER.validUntil}]
    if (hasBlocks and not withPenalties) or (validFrom and (now < validFrom or now >= validUntil)) then
      return {now, status + ${STATUS.wantedAgain}}
    end

    -- The two nils reserve space for one short result.
    local reply, replyLength = {now, status, now, nil, nil}, ${REPLY.results - 1}
    local run, applyCall = batch[${HEADER.firstRun}]
    while batch[run] do
      local callsLeft, loop = batch[${plus('run', RUN.calls)}], batch[run + ${RUN.loop}]
      local consuming = batch[run + ${RUN.op}] == ${OPS.consume}
      while callsLeft > 0 do
        -- A loop decides calls for as long as they fit with units to spare. applyCall takes any other call.
        ${branches}
        elseif loop == ${SLOT_LOOP} then
          ${SLOT_LOOP_LUA}
        end

        if callsLeft > 0 then
          -- Making these functions costs as much as three calls, so it is done only in a batch that needs them.
          applyCall = applyCall or (function()
            ${applyCallLua()}
          end)()
          applyCall(run)
          callsLeft = callsLeft - 1
        end
      end
      run = run + batch[run + ${RUN.length}]
    end

    ${WRITE_STATE}
    ${WRITE_RECEIPT}
    return reply`;
  return `${script}\n`;
}
