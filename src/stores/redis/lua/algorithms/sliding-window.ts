import type { SlidingLimit } from '../../../../limits/limit.js';
import { entryBoundsOf } from '../../../../limits/sliding-window.js';
import { isSane, type LuaAlgorithm } from '../algorithm.js';
import { currentTail } from '../state.js';
import { lua } from '../template.js';

const HEAD = "'<dddd'";
const HEAD_SIZE = 32;
const ENTRY = "'<i6I6'";
const ENTRY_SIZE = 12;
const TAIL = currentTail(HEAD_SIZE);

const packEntry = (time: string, units: string): string => `packBytes(${ENTRY}, ${time}, min(${units}, 2^48 - 1))`;

/**
 * The steps of `SlidingWindow`. The head is the newest entry's time and units, the oldest entry's time, and the units
 * of all entries. The tail is the older entries, oldest first. A hit that joins the newest entry touches only the head.
 */
export const slidingWindowLua: LuaAlgorithm<SlidingLimit> = {
  parameters: ['window', 'hold', 'grain', 'maxEntryUnits'],
  argumentsOf(limit) {
    const { grainMs, maxUnits } = entryBoundsOf(limit);
    return [limit.windowMs, limit.holdMs ?? 0, grainMs, maxUnits];
  },
  ttlSpan: 'window',
  isHistory: true,
  variables: ['newest', 'newestUnits', 'oldest'],
  load: lua`
    local state, total = heads[i]
    used = 0
    if state and #state >= ${HEAD_SIZE} and (#state - ${HEAD_SIZE}) % ${ENTRY_SIZE} == 0 then
      newest, newestUnits, oldest, total = unpackBytes(${HEAD}, state)
      if newest + window > now and newestUnits > 0 and total >= newestUnits and newestUnits % 1 + total % 1 == 0
        and ${isSane('newest', 'total')} then
        used, wasClearAt = total, newest + window
        if oldest + window <= now then
          -- Leave out the entries that have expired.
          local entries = ${TAIL}
          tail, oldest, used = '', newest, newestUnits
          for at = 1, #entries, ${ENTRY_SIZE} do
            local time, units = unpackBytes(${ENTRY}, entries, at)
            if time + window > now then
              tail, oldest, used = entries:sub(at), time, max(newestUnits, total)
              break
            end
            total = total - units
          end
        end
      end
    end`,
  charge: lua`
    if not wasClearAt then
      newest, newestUnits, oldest = hitTime, 0, hitTime
    elseif hitTime > newest then
      -- The hit opens an entry in a new grain, or if the newest entry is full and the key is not in debt.
      if hitTime - hitTime % grain > newest or (newestUnits + cost > maxEntryUnits and used <= size) then
        tail = (${TAIL}) .. ${packEntry('newest', 'newestUnits')}
        newestUnits = 0
      elseif oldest == newest then
        oldest = hitTime
      end
      newest = hitTime
    end
    local clearAt, head = newest + window, packBytes(${HEAD}, newest, newestUnits + cost, oldest, used + cost)`,
  helpers: lua`
    -- A refund or a backfill edits a string of all live entries, the newest included. 'at' is an entry's first byte.
    local entries

    -- Sets 'entries'. Returns the place of the first entry that is not before 'time', or the place after the last.
    local function search(time)
      entries = wasClearAt and (${TAIL}) .. ${packEntry('newest', 'newestUnits')} or ''
      local at = #entries + 1
      while at > 1 and unpackBytes(${ENTRY}, entries, at - ${ENTRY_SIZE}) >= time do at = at - ${ENTRY_SIZE} end
      return at
    end

    -- Replaces 'count' entries by one, or by none if it would have no units.
    local function replace(at, count, time, units)
      local entry = units > 0 and ${packEntry('time', 'units')} or ''
      entries = entries:sub(1, at - 1) .. entry .. entries:sub(at + count * ${ENTRY_SIZE})
    end

    local function inOneGrain(time, other)
      return time - time % grain == other - other % grain
    end

    local function mergeWithNext(at, maxUnits)
      if at < 1 or at + ${ENTRY_SIZE} > #entries then return false end
      local time, units = unpackBytes(${ENTRY}, entries, at)
      local nextTime, nextUnits = unpackBytes(${ENTRY}, entries, at + ${ENTRY_SIZE})
      if units + nextUnits > maxUnits or not inOneGrain(time, nextTime) then return false end
      replace(at, 2, nextTime, units + nextUnits)
      return true
    end

    local function mergeAround(at, maxUnits)
      if mergeWithNext(at - ${ENTRY_SIZE}, maxUnits) then at = at - ${ENTRY_SIZE} end
      mergeWithNext(at, maxUnits)
    end

    local function saveEntries(total)
      if entries == '' then
        wasClearAt, tail = nil, nil
        return save(now, packBytes(${HEAD}, now, 0, now, 0))
      end
      oldest = unpackBytes(${ENTRY}, entries)
      newest, newestUnits = unpackBytes(${ENTRY}, entries, #entries - ${ENTRY_SIZE} + 1)
      local older = entries:sub(1, #entries - ${ENTRY_SIZE})
      if not wasClearAt or older ~= (${TAIL}) then tail = older end
      save(newest + window, packBytes(${HEAD}, newest, newestUnits, oldest, total))
    end`,
  timeUntil: lua`
    if newestUnits > units then return wasClearAt end
    if used - units == 1 then return oldest + window end
    local older, left = ${TAIL}, used
    for at = 1, #older, ${ENTRY_SIZE} do
      local time, leaving = unpackBytes(${ENTRY}, older, at)
      left = left - leaving
      if left <= units then return time + window end
    end
    return wasClearAt`,
  refund: lua`
    if not wasClearAt or clearAt <= now or clearAt <= newest then return end
    local chargedAt, left = clearAt - window, units
    -- Most refunds come straight after their charge. If that entry stays and cannot merge, only the head changes.
    if chargedAt == newest and units < newestUnits then
      local older, kept = ${TAIL}, newestUnits - units
      local time, held
      if older ~= '' then time, held = unpackBytes(${ENTRY}, older, #older - ${ENTRY_SIZE} + 1) end
      if not time or held + kept > maxEntryUnits or not inOneGrain(time, newest) then
        return save(wasClearAt, packBytes(${HEAD}, newest, kept, oldest, used - units))
      end
    end
    local at = search(chargedAt)
    while left > 0 and at < #entries do
      local time, held = unpackBytes(${ENTRY}, entries, at)
      if not inOneGrain(time, chargedAt) then break end
      replace(at, 1, time, held - left)
      left = max(0, left - held)
    end
    if left == units then return end
    mergeAround(at, maxEntryUnits)
    saveEntries(used - (units - left))`,
  backfill: lua`
    local time = min(now, clearAt - window)
    if wasClearAt and time + window <= newest then return now end
    local at = search(time)
    local nextTime, held
    if at < #entries then nextTime, held = unpackBytes(${ENTRY}, entries, at) end
    if nextTime == time then replace(at, 1, time, held + units) else replace(at, 0, time, units) end
    mergeAround(at, used > size and math.huge or maxEntryUnits)
    saveEntries(used + units)
    return time + window`,
};
