import { type LuaTwin, luaSane } from '../twin.js';

/** State: the time of the last write, and the counts of the window before it and of its own. */
export const slidingWindowCounterLua: LuaTwin = {
  parameters: ['window'],
  load: `
    local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
    if state and #state == 24 then
      local written, before, within = unpack('<ddd', state)
      if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and ${luaSane('written', 'before + within')} then
        local wasStart = written - written % window
        if written > now then time = written end
        if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
        used, wasClearAt = current, wasStart + 2 * window
        if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
      end
    end`,
  charge: `
    local clearAt, head = start + 2 * window, pack('<ddd', time, previous, current + cost)`,
  drain: `
    local drainedAt = max(now + 1, current <= units
      and start + window - floor((units - current) * window / previous)
      or start + 2 * window - floor(units * window / current))`,
  backfill: `
    local windowsLeft = min(2, (clearAt - start) / window)
    if windowsLeft == 2 then current = current + units
    elseif windowsLeft == 1 then previous = previous + units
    else return now end
    keep(i, start + 2 * window, pack('<ddd', time, previous, current), wasClearAt)
    return start + windowsLeft * window`,
  credit: `
    local windowsLeft = (clearAt - start) / window
    if windowsLeft == 2 and current > 0 then current = max(0, current - units)
    elseif windowsLeft == 1 and previous > 0 then previous = max(0, previous - units)
    else return end
    keep(i, start + 2 * window, pack('<ddd', time, previous, current), wasClearAt)`,
};
