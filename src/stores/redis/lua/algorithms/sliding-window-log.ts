import { LUA_OUTLIVES_TTL, type LuaTwin, luaExpiry, luaInt, luaTtl } from '../twin.js';

const MEMBER = "'<i6I6I7i6I7'";
const MEMBER_SIZE = 32;
const WRAP = 2 ** 52;

/** Declares `name`, the member at a rank, or nil where there is none of ours. */
const luaMember = (name: string, rank: string): string => `
  local ${name} = redis.pcall('ZRANGE', KEYS[i], ${rank}, ${rank})
  if ${name}.err and not ${name}.err:find('WRONGTYPE') then error(${name}.err) end
  ${name} = ${name}[1]
  if ${name} and #${name} ~= ${MEMBER_SIZE} then ${name} = nil end`;

/**
 * A sorted set scored by time. A member holds its time, its count and the running total after it (modulo 2^52),
 * so the units used come from two members, and a wait from a bisection, however long the log or large the cost.
 * It also holds the oldest live time when it was written and the total before that, which saves reading the second
 * member until that one expires. For `save`, `head` is the new member and `tail` the one that was newest.
 */
export const slidingWindowLogLua: LuaTwin = {
  parameters: ['window'],
  span: 'window',
  load: `
    local used, wasClearAt, time, count, total, oldest, base = 0
    ${luaMember('newest', "'-1'")}
    if newest then
      time, count, total, oldest, base = unpack(${MEMBER}, newest)
      if oldest + window <= now then
        local first = call('ZRANGEBYSCORE', KEYS[i], ${luaInt('now - window + 1')}, '+inf', 'LIMIT', '0', '1')[1]
        oldest = nil
        if first and #first == ${MEMBER_SIZE} then
          local firstTime, firstCount, firstTotal = unpack(${MEMBER}, first)
          oldest, base = firstTime, (firstTotal - firstCount) % ${WRAP}
        end
      end
      if oldest and time + window > now then used, wasClearAt = (total - base) % ${WRAP}, time + window end
    end`,
  charge: `
    if not wasClearAt then time, count, total, oldest, base = now, 0, 0, now, 0
    elseif now > time then time, count = now, 0 end
    local clearAt, head = time + window, pack(${MEMBER}, time, count + cost, (total + cost) % ${WRAP}, oldest, base)
    tail = newest`,
  // ZADD comes before any trimming, since Redis checks its memory limit only at a script's first write.
  save: `
    local key = KEYS[i]
    if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
    call('ZADD', key, ${luaInt('clearAt - window')}, head)
    if wasClearAt == clearAt then call('ZREM', key, tail) end
    if wasClearAt and unpack('<i6', tail, 20) + window <= now then
      call('ZREMRANGEBYSCORE', key, '-inf', ${luaInt('now - window')})
    end
    if not wasClearAt or ${LUA_OUTLIVES_TTL} then call('PEXPIRE', key, ${luaTtl(luaExpiry('clearAt'))}) end`,
  drain: `
    local drainedAt, low, high = wasClearAt, 0, 0
    if used - units == 1 then drainedAt = oldest + window
    elseif count <= units then high = call('ZCARD', KEYS[i]) - 1 end
    while low < high do
      local rank = floor((low + high) / 2)
      ${luaMember('middle', luaInt('rank'))}
      local middleTime, _, middleTotal = unpack(${MEMBER}, middle or newest)
      if (total - middleTotal) % ${WRAP} <= units then high, drainedAt = rank, middleTime + window else low = rank + 1 end
    end`,
  // The running totals on one side of the charge must shift, so it rewrites the shorter side.
  backfill: `
    local key, at = KEYS[i], min(now, clearAt - window)
    if not wasClearAt then
      keep(i, at + window, pack(${MEMBER}, at, units, units, at, 0))
      return at + window
    end
    local members = call('ZRANGEBYSCORE', key, ${luaInt('at')}, '+inf')
    local held, before = 0, total
    oldest = min(oldest, at)
    for index, member in ipairs(members) do
      if #member == ${MEMBER_SIZE} then
        local memberTime, memberCount, memberTotal = unpack(${MEMBER}, member)
        if index == 1 then before = memberTotal - memberCount end
        call('ZREM', key, member)
        if memberTime == at then held = memberCount
        else call('ZADD', key, ${luaInt('memberTime')}, pack(${MEMBER}, memberTime, memberCount, (memberTotal + units) % ${WRAP}, oldest, base)) end
      end
    end
    call('ZADD', key, ${luaInt('at')}, pack(${MEMBER}, at, held + units, (before + held + units) % ${WRAP}, oldest, base))
    call('PEXPIRE', key, ${luaTtl(luaExpiry('max(at, time) + window'))})
    return at + window`,
  credit: `
    if not wasClearAt or clearAt <= now then return end
    local key, chargedAt = KEYS[i], ${luaInt('clearAt - window')}
    local charged = call('ZRANGEBYSCORE', key, chargedAt, chargedAt)[1]
    if not charged or #charged ~= ${MEMBER_SIZE} then return end
    local returned = min(units, (select(2, unpack(${MEMBER}, charged))))
    local later = call('ZRANK', key, charged) * 2 >= call('ZCARD', key)
    local from, to = later and chargedAt or '-inf', later and '+inf' or chargedAt
    local members = call('ZRANGEBYSCORE', key, from, to)
    call('ZREMRANGEBYSCORE', key, from, to)
    for _, member in ipairs(members) do
      if #member == ${MEMBER_SIZE} then
        time, count, total = unpack(${MEMBER}, member)
        if member == charged then count = count - returned elseif not later then total = total + returned end
        if later then total = total - returned end
        if count > 0 then call('ZADD', key, ${luaInt('time')}, pack(${MEMBER}, time, count, total % ${WRAP}, 0, 0)) end
      end
    end

    ${luaMember('first', "'0'")}
    ${luaMember('last', "'-1'")}
    if not first or not last then return end
    local firstTime, firstCount, firstTotal = unpack(${MEMBER}, first)
    time, count, total = unpack(${MEMBER}, last)
    call('ZREM', key, last)
    call('ZADD', key, ${luaInt('time')}, pack(${MEMBER}, time, count, total, firstTime, (firstTotal - firstCount) % ${WRAP}))
    call('PEXPIRE', key, ${luaTtl(luaExpiry('time + window'))})`,
};
