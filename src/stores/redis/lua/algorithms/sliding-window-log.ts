import type { SlidingLimit } from '../../../../limits/limit.js';
import type { LuaAlgorithm } from '../algorithm.js';
import { EXPIRY, OUTLIVES_TTL, ttlUntil } from '../state.js';
import { integer, lua } from '../template.js';
import { CORRECTIONS, FIRST_HIT_SCORE } from './log-corrections.js';

const MEMBER = "'<i6I6I7i6I7'";
const MEMBER_SIZE = 32;

/** Running totals are kept modulo this, so that they stay exact on a key that is never idle. */
const WRAP = '2^52';

/** Added to the newest member's `base` while the log has corrections. It has no effect modulo WRAP. */
const CORRECTED = WRAP;

/** A change rewrites the later members if there are at most this many. Otherwise it is noted as a correction. */
export const MAX_REWRITTEN = 64;

/** Drops the expired hits and corrections. Reads `key` and `corrections`. */
const DROP_EXPIRED = lua`
  call('ZREMRANGEBYSCORE', key, corrections and ${FIRST_HIT_SCORE} or '-inf', ${integer('now - window')})
  if corrections then corrections.dropBefore(now - window) end`;

/** The member that is to be the newest. Reads `newest`, `oldest` and `corrections`. */
const packNewest = (units: string, total: string, used: string): string => lua`
  packBytes(${MEMBER}, newest, ${units}, ${total} % ${WRAP}, oldest,
    (${total} - ${used}) % ${WRAP} + (corrections and ${CORRECTED} or 0))`;

/**
 * The steps of `SlidingWindowLog`, on a sorted set that is scored by time. A member holds its time, its units and the
 * running total up to it. So the units used come from two members, and a wait from a binary search, however long the
 * log is. The newest member also holds the oldest live time, and `base`: its own total less the units used. That saves
 * reading a second member until the oldest one expires.
 */
export const slidingWindowLogLua: LuaAlgorithm<SlidingLimit> = {
  parameters: ['window', 'hold'],
  argumentsOf: ({ windowMs, holdMs = 0 }) => [windowMs, holdMs],
  ttlSpan: 'window',
  isHistory: true,
  variables: ['key', 'newestMember', 'newest', 'newestUnits', 'total', 'oldest', 'hasExpired', 'corrections'],
  functions: CORRECTIONS,
  load: lua`
    key, used, hasExpired, corrections = KEYS[i], 0, false, nil
    local found = redis.pcall('ZRANGE', key, '-1', '-1')
    if found.err and not found.err:find('WRONGTYPE') then error(found.err) end
    newestMember = found[1]
    if newestMember and #newestMember == ${MEMBER_SIZE} then
      local base
      newest, newestUnits, total, oldest, base = unpackBytes(${MEMBER}, newestMember)
      if base >= ${CORRECTED} then corrections = correctionsOf(key, window) end
      if oldest + window <= now then
        local first = call('ZRANGEBYSCORE', key, ${integer('now - window + 1')}, '+inf', 'LIMIT', '0', '1')[1]
        hasExpired, oldest = true, nil
        if first and #first == ${MEMBER_SIZE} then
          local time, units, firstTotal = unpackBytes(${MEMBER}, first)
          oldest, base = time, firstTotal - units - (corrections and corrections.after(time) or 0)
        end
      end
      if oldest and newest + window > now then used, wasClearAt = (total - base) % ${WRAP}, newest + window end
    end`,
  charge: lua`
    if not wasClearAt then
      newest, newestUnits, total, oldest, corrections = hitTime, 0, 0, hitTime, nil
    elseif hitTime > newest then
      newest, newestUnits = hitTime, 0
    end
    if corrections and hasExpired and not corrections.existAfter(now - window) then corrections = nil end
    local clearAt = newest + window
    local head = ${packNewest('newestUnits + cost', '(total + cost)', '(used + cost)')}`,
  save: lua`
    if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
    -- ZADD comes before any removal, because Redis checks its memory limit only at a script's first write.
    call('ZADD', key, ${integer('newest')}, head)
    if wasClearAt == clearAt then call('ZREM', key, newestMember) end
    if wasClearAt and hasExpired then
      ${DROP_EXPIRED}
    end
    if not wasClearAt or ${OUTLIVES_TTL} then
      call('PEXPIRE', key, ${ttlUntil(EXPIRY)})
    end`,
  helpers: lua`
    -- The time, units and running total of a member, or nothing if it is not a hit.
    local function readHit(member)
      if member and #member == ${MEMBER_SIZE} then return unpackBytes(${MEMBER}, member) end
    end

    -- The first member from a time on, after skipping some.
    local function memberFrom(time, skipped)
      return call('ZRANGEBYSCORE', key, ${integer('time')}, '+inf', 'LIMIT', skipped, '1')[1]
    end

    local function addHit(time, units, runningTotal)
      call('ZADD', key, ${integer('time')}, packBytes(${MEMBER}, time, units, runningTotal % ${WRAP}, 0, 0))
    end

    local function correctionsAfter(time)
      return corrections and corrections.after(time) or 0
    end

    local function rewriteAfter(time, change)
      local from = ${integer('time + 1')}
      local members = call('ZRANGEBYSCORE', key, from, '+inf')
      call('ZREMRANGEBYSCORE', key, from, '+inf')
      for _, member in ipairs(members) do
        local hitTime, units, runningTotal = readHit(member)
        if hitTime then addHit(hitTime, units, runningTotal + change) end
      end
      total = total + change
    end

    local function correct(time, change)
      if not corrections then
        call('ZREMRANGEBYSCORE', key, '-inf', ${FIRST_HIT_SCORE})
        corrections = correctionsOf(key, window)
      end
      corrections.add(time, change)
      -- Added units go into the newest total, and a second correction takes them out there. A process that knows
      -- nothing of corrections then counts them for too long, which is safer than not at all.
      if change > 0 then
        total = total + change
        corrections.add(newest, -change)
      end
    end

    -- Makes whichever member is now the newest hold 'total', 'oldest' and 'base'.
    local function saveNewest()
      local last = call('ZRANGE', key, '-1', '-1')[1]
      local time, units = readHit(last)
      oldest = readHit(memberFrom(now - window + 1, '0'))
      if not time or not oldest then return call('DEL', key) end
      if corrections and time < newest then corrections.moveBackTo(time) end
      newest = time
      local clearAt = newest + window
      call('ZREM', key, last)
      call('ZADD', key, ${integer('newest')}, ${packNewest('units', 'total', 'used')})
      call('PEXPIRE', key, ${ttlUntil(EXPIRY)})
    end

    -- Adds units at a time. If 'change' is negative, it takes away as many as are there.
    local function addUnits(time, change)
      local member = memberFrom(time, '0')
      local nextTime, nextUnits, nextTotal = readHit(member)
      local held, runningTotal = 0, total
      if nextTime == time then
        held, runningTotal = nextUnits, nextTotal
      elseif nextTime then
        runningTotal = nextTotal - nextUnits + correctionsAfter(time) - correctionsAfter(nextTime)
      end
      change = max(change, -held)
      if change == 0 then return end

      if hasExpired then
        ${DROP_EXPIRED}
      end
      if nextTime == time then call('ZREM', key, member) end
      if memberFrom(time + 1, '${MAX_REWRITTEN}') then
        correct(time, change)
      else
        rewriteAfter(time, change)
        runningTotal = runningTotal + change
      end
      if held + change > 0 then addHit(time, held + change, runningTotal) end
      used = used + change
      saveNewest()
    end`,
  timeUntil: lua`
    if newestUnits > units then return wasClearAt end
    if used - units == 1 then return oldest + window end
    -- Search for the first hit with at most 'units' after it. Every hit has a unit at least, so it is not far.
    local found, low = newest, call('ZRANK', key, memberFrom(oldest, '0') or newestMember)
    local high = min(call('ZCARD', key) - 1, low + used - units)
    while low < high do
      local rank = floor((low + high) / 2)
      local text = ${integer('rank')}
      local time, _, runningTotal = readHit(call('ZRANGE', key, text, text)[1])
      if time and (total - runningTotal + correctionsAfter(time)) % ${WRAP} <= units then
        found, high = time, rank
      else
        low = rank + 1
      end
    end
    return found + window`,
  refund: 'if wasClearAt and clearAt > now and clearAt > newest then addUnits(clearAt - window, -units) end',
  backfill: lua`
    local time = min(now, clearAt - window)
    if not wasClearAt then
      call('DEL', key)
      newest, total, hasExpired, corrections = time, 0, false, nil
    end
    if time + window <= newest then return now end
    addUnits(time, units)
    return time + window`,
};
