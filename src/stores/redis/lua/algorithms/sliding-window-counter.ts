import { isSane, type LuaAlgorithm } from '../algorithm.js';
import { lua } from '../template.js';

const SAVE_COUNTS = "save(start + 2 * window, packBytes('<ddd', time, previous, current))";

/** The steps of `SlidingWindowCounter`. The state is the last write's time, and the counts before and in its window. */
export const slidingWindowCounterLua: LuaAlgorithm = {
  parameters: ['window'],
  argumentsOf: ({ windowMs }) => [windowMs],
  variables: ['time', 'start', 'previous', 'current'],
  load: lua`
    local state = heads[i]
    time, start, used, previous, current = now, now - now % window, 0, 0, 0
    if state and #state == 24 then
      local written, before, within = unpackBytes('<ddd', state)
      if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0
        and ${isSane('written', 'before + within')} then
        local wasStart = written - written % window
        if written > now then time = written end
        if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
        used, wasClearAt = current, wasStart + 2 * window
        if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
      end
    end`,
  clearTime: 'start + (current > 0 and 2 or 1) * window',
  charge: "local clearAt, head = start + 2 * window, packBytes('<ddd', time, previous, current + cost)",
  timeUntil: lua`
    if current <= units then return max(now + 1, start + window - floor((units - current) * window / previous)) end
    return max(now + 1, start + 2 * window - floor(units * window / current))`,
  refund: lua`
    local windowsLeft = (clearAt - start) / window
    if windowsLeft == 2 and current > 0 then current = max(0, current - units)
    elseif windowsLeft == 1 and previous > 0 then previous = max(0, previous - units)
    else return end
    ${SAVE_COUNTS}`,
  backfill: lua`
    local windowsLeft = min(2, (clearAt - start) / window)
    if windowsLeft == 2 then current = current + units
    elseif windowsLeft == 1 then previous = previous + units
    else return now end
    ${SAVE_COUNTS}
    return start + windowsLeft * window`,
};
