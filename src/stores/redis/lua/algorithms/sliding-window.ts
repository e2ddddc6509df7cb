import { type LuaTwin, luaSane, luaTail } from '../twin.js';

const HEAD = 32;
const ENTRY = 12;
const TAIL = luaTail(HEAD);
const NEWEST_ENTRY = "pack('<i6I6', newest, min(count, 2^48 - 1))";

/**
 * The head is the newest entry's time and count, the oldest time and the total. The tail is the older entries,
 * oldest first, each a time and a count. A hit that joins the newest entry reads and writes only the head.
 */
export const slidingWindowLua: LuaTwin = {
  parameters: ['window', 'grain'],
  span: 'window',
  load: `
    local used, wasClearAt, newest, count, oldest, total = 0
    if state and #state >= ${HEAD} and (#state - ${HEAD}) % ${ENTRY} == 0 then
      newest, count, oldest, total = unpack('<dddd', state)
      if newest + window > now and count > 0 and total >= count and count % 1 + total % 1 == 0 and ${luaSane('newest', 'total')} then
        used, wasClearAt = total, newest + window
        if oldest + window <= now then
          local entries, left = ${TAIL}, total
          tail, oldest, used = '', newest, count
          for at = 1, #entries, ${ENTRY} do
            local time, leaving = unpack('<i6I6', entries, at)
            if time + window > now then tail, oldest, used = entries:sub(at), time, max(count, left) break end
            left = left - leaving
          end
        end
      end
    end`,
  charge: `
    if not wasClearAt then
      newest, count, oldest = now, 0, now
    elseif now > newest then
      if now - now % grain > newest then tail, count = (tail or ${TAIL}) .. ${NEWEST_ENTRY}, 0
      elseif oldest == newest then oldest = now end
      newest = now
    end
    local clearAt, head = newest + window, pack('<dddd', newest, count + cost, oldest, used + cost)`,
  drain: `
    local drainedAt = wasClearAt
    if count <= units then
      local entries, left = tail or ${TAIL}, used
      for at = 1, #entries, ${ENTRY} do
        local time, leaving = unpack('<i6I6', entries, at)
        left = left - leaving
        if left <= units then drainedAt = time + window break end
      end
    end`,
  backfill: `
    local time = min(now, clearAt - window)
    local entries = wasClearAt and (tail or ${TAIL}) .. ${NEWEST_ENTRY} or ''
    local at = #entries + 1
    while at > 1 and unpack('<i6', entries, at - ${ENTRY}) >= time do at = at - ${ENTRY} end
    local near = min(at, #entries - ${ENTRY} + 1)
    local nearTime, held
    if wasClearAt then nearTime, held = unpack('<i6I6', entries, near) end
    if nearTime and floor(nearTime / grain) == floor(time / grain) then
      entries = entries:sub(1, near - 1) .. pack('<i6I6', max(time, nearTime), held + units) .. entries:sub(near + ${ENTRY})
    else
      entries = entries:sub(1, at - 1) .. pack('<i6I6', time, units) .. entries:sub(at)
    end
    newest, count = unpack('<i6I6', entries, #entries - ${ENTRY} + 1)
    local head = pack('<dddd', newest, count, unpack('<i6', entries), used + units)
    keep(i, newest + window, head, wasClearAt, entries:sub(1, -${ENTRY} - 1))
    return time + window`,
  credit: `
    local chargedAt = clearAt - window
    if not wasClearAt or clearAt <= now or clearAt <= newest or chargedAt > newest then return end
    -- Most refunds come straight after their charge, and leave the tail as it is.
    if chargedAt == newest and not tail and (units < count or oldest == newest) then
      local returned = min(units, count)
      return keep(i, wasClearAt, pack('<dddd', newest, count - returned, oldest, total - returned), wasClearAt)
    end

    local entries = ${TAIL} .. ${NEWEST_ENTRY}
    local at = #entries - ${ENTRY} + 1
    while at > 1 and unpack('<i6', entries, at - ${ENTRY}) >= chargedAt do at = at - ${ENTRY} end
    local time, held = unpack('<i6I6', entries, at)
    if time - chargedAt >= grain then return end

    local returned = min(units, held)
    local entry = returned < held and pack('<i6I6', time, held - returned) or ''
    entries = entries:sub(1, at - 1) .. entry .. entries:sub(at + ${ENTRY})
    if entries == '' then return keep(i, now, pack('<dddd', now, 0, now, 0)) end
    time, count = unpack('<i6I6', entries, #entries - ${ENTRY} + 1)
    local head = pack('<dddd', time, count, unpack('<i6', entries), total - returned)
    keep(i, time + window, head, wasClearAt, entries:sub(1, -${ENTRY} - 1))`,
};
