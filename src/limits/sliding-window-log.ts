import { HitHistory } from './hit-history.js';
import {
  type Algorithm,
  type AlgorithmName,
  type Limit,
  type Sizing,
  type WindowOptions,
  windowSizing,
} from './limit.js';
import { type LuaTwin, luaSane } from './lua.js';

/**
 * The exact sliding window: a hit at `t` counts while `now < t + window`. It keeps an entry for each
 * millisecond with hits, so its memory grows with the limit; `slidingWindow` is nearly as exact and does not.
 */
export function slidingWindowLog(options: WindowOptions): Limit {
  return new SlidingWindowLog(windowSizing('slidingWindowLog', options));
}

class SlidingWindowLog extends HitHistory {
  readonly algorithm: AlgorithmName = 'sliding-window-log';

  constructor(sizing: Sizing) {
    super(sizing, 'l', 1);
  }

  luaCall(): (string | number)[] {
    return ['slidingWindowLog', this.windowMs];
  }

  share(processes: number): Algorithm {
    return new SlidingWindowLog(this.sizing(processes));
  }
}

/**
 * A sorted set scored by time. A member holds its time, its count and the running total after it (modulo 2^52),
 * so the units used come from two members, and a wait from a bisection, however long the log or large the cost.
 * The newest member also holds where the live log began when it was written, which usually saves the second read.
 */
export const slidingWindowLogLua: LuaTwin = `function(window)
  local FORMAT, SIZE, WRAP = '<i6I6I7i6I7', 32, 2^52
  local horizon = now - window
  local afterHorizon = '(' .. int(horizon)

  local function memberAt(key, rank)
    local member = redis.pcall('ZRANGE', key, rank, rank)[1]
    return member and #member == SIZE and member
  end

  -- The units used, the newest member, the oldest live time, and the running total before that entry.
  local function load(i)
    local newest = memberAt(KEYS[i], '-1')
    if not newest then return 0 end
    local time, count, total, oldest, base = unpack(FORMAT, newest)
    if time <= horizon or not (${luaSane('time', 'count')}) then return 0 end
    if oldest <= horizon then
      local member = call('ZRANGEBYSCORE', KEYS[i], afterHorizon, '+inf', 'LIMIT', '0', '1')[1]
      if not member or #member ~= SIZE then return 0 end
      local firstCount, firstTotal
      oldest, firstCount, firstTotal = unpack(FORMAT, member)
      base = (firstTotal - firstCount) % WRAP
    end
    return (total - base) % WRAP, newest, oldest, base
  end

  local function charge(i, cost)
    local used, newest, oldest, base = load(i)
    if not newest then return 0, now + window, pack(FORMAT, now, cost, cost, now, 0) end
    local time, count, total = unpack(FORMAT, newest)
    if now > time then time, count = now, 0 end
    return used, time + window, pack(FORMAT, time, count + cost, (total + cost) % WRAP, oldest, base), newest
  end

  -- ZADD comes before any removal: Redis checks its memory limit only at a script's first write.
  local function save(i, clearAt, member, previous)
    local key, time = KEYS[i], clearAt - window
    if not previous and call('EXISTS', key) == 1 then call('DEL', key) end
    call('ZADD', key, int(time), member)
    if not previous then return call('PEXPIRE', key, ttlFor(clearAt)) end
    local previousTime, _, _, wasOldest = unpack(FORMAT, previous)
    if previousTime == time then call('ZREM', key, previous) end
    if wasOldest <= horizon then call('ZREMRANGEBYSCORE', key, '-inf', int(horizon)) end
    if outgrows(clearAt, previousTime + window) then call('PEXPIRE', key, ttlFor(clearAt)) end
  end

  local function drain(i, units)
    local used, newest, oldest = load(i)
    if used <= units then return used, now end
    if used - units == 1 then return used, oldest + window end
    local time, count, total = unpack(FORMAT, newest)
    local low, high = 0, count > units and 0 or call('ZCARD', KEYS[i]) - 1
    while low < high do
      local middle = floor((low + high) / 2)
      local middleTime, _, middleTotal = unpack(FORMAT, memberAt(KEYS[i], int(middle)) or newest)
      if (total - middleTotal) % WRAP <= units then high, time = middle, middleTime else low = middle + 1 end
    end
    return used, time + window
  end

  -- Rewrites the entries from the charge on, since their running totals include it.
  local function credit(i, units, clearAt)
    local key, chargedAt = KEYS[i], clearAt - window
    local _, newest = load(i)
    if not newest or clearAt <= now then return end
    local members = call('ZRANGEBYSCORE', key, int(chargedAt), '+inf')
    for _, member in ipairs(members) do
      if #member ~= SIZE then return end
    end
    if not members[1] or unpack(FORMAT, members[1]) ~= chargedAt then return end

    local returned = min(units, (select(2, unpack(FORMAT, members[1]))))
    call('ZREMRANGEBYSCORE', key, int(chargedAt), '+inf')
    for n, member in ipairs(members) do
      local time, count, total = unpack(FORMAT, member)
      if n == 1 then count = count - returned end
      if count > 0 then call('ZADD', key, int(time), pack(FORMAT, time, count, (total - returned) % WRAP, 0, 0)) end
    end

    local first, last = memberAt(key, '0'), memberAt(key, '-1')
    if not first or not last then return end
    local oldest, firstCount, firstTotal = unpack(FORMAT, first)
    local time, count, total = unpack(FORMAT, last)
    call('ZREM', key, last)
    call('ZADD', key, int(time), pack(FORMAT, time, count, total, oldest, (firstTotal - firstCount) % WRAP))
    call('PEXPIRE', key, ttlFor(math.max(now, time + window)))
  end

  return charge, drain, credit, save
end`;
