
local KEYS, spread, call, pack, unpack = KEYS, unpack, redis.call, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local batch = cjson.decode(ARGV[1])
local now, guarded, run = batch[1], batch[2], batch[3]
-- A test's clock may stand still while TTLs run.
local ttlMargin = now and 3600000 or 100
if not now then
local time = call('TIME')
now = time[1] * 1000 + floor(time[2] / 1000)
end
local stored = call('MGET', spread(KEYS))
local heads, tails, expiries = {spread(stored)}, {}, {}
local order = ARGV[2] and cjson.decode(ARGV[2])
local status = stored[1] and 1 or 0
local suits, plan = guarded or status == 0, 4
while plan < run do
local limitsEnd = plan + 3 + batch[plan] * 5
for at = plan + 3, limitsEnd - 1, 5 do      if batch[at] == 6 then 
local periodStart, periodEnd = batch[at + 2], batch[at + 3]
local ttlStep = 0 > 8000 and 0 / 8 or 1000 suits = suits and now >= periodStart and now < periodEnd end end
plan = limitsEnd + batch[plan + 1]
end
if not suits then return {now, status + 2} end
-- n is the reply's length, and k counts the uses of keys.
local reply, n, k, general = {now, status, nil, nil}, 2, 1
while batch[run] do
local count, op, loop = batch[run], batch[run + 1], batch[run + 2]
while count > 0 do
if loop == 1 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, window1, grain1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local window, grain = batch[limit + 2], batch[limit + 3]
local ttlStep = window > 8000 and window / 8 or 1000 window1, grain1, ttlStep1 = window, grain, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, window, grain, ttlStep = i1, window1, grain1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local used, wasClearAt, newest, count, oldest, total = 0
if state and #state >= 32 and (#state - 32) % 12 == 0 then
newest, count, oldest, total = unpack('<dddd', state)
if newest + window > now and count > 0 and total >= count and count % 1 + total % 1 == 0 and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
used, wasClearAt = total, newest + window
if oldest + window <= now then
local entries, left = (tails[i] or stored[i]:sub(32 + 1)), total
tail, oldest, used = '', newest, count
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
if time + window > now then tail, oldest, used = entries:sub(at), time, max(count, left) break end
left = left - leaving
end
end
end
end
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
if not wasClearAt then
newest, count, oldest = now, 0, now
elseif now > newest then
if now - now % grain > newest then tail, count = (tail or (tails[i] or stored[i]:sub(32 + 1))) .. pack('<i6I6', newest, min(count, 2^48 - 1)), 0
elseif oldest == newest then oldest = now end
newest = now
end
local clearAt, head = newest + window, pack('<dddd', newest, count + cost, oldest, used + cost)
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local drainedAt = wasClearAt
if count <= units then
local entries, left = tail or (tails[i] or stored[i]:sub(32 + 1)), used
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
left = left - leaving
if left <= units then drainedAt = time + window break end
end
end
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, window, grain, ttlStep = i1, window1, grain1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
elseif loop == 2 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, ticksPerToken1, ticksPerMs1, scale1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local ticksPerToken, ticksPerMs, scale = batch[limit + 2], batch[limit + 3], batch[limit + 4]
local ttlStep = ticksPerToken / scale > 8000 and ticksPerToken / scale / 8 or 1000 ticksPerToken1, ticksPerMs1, scale1, ttlStep1 = ticksPerToken, ticksPerMs, scale, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, ticksPerToken, ticksPerMs, scale, ttlStep = i1, ticksPerToken1, ticksPerMs1, scale1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local time, spent, wasClearAt = now, 0
if state and #state == 24 then
local written, owed, fullAt = unpack('<ddd', state)
if written % 1 == 0 and written < 140737488355328 and owed >= 0 and owed < 1e40 then
spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
if spent < 0 then spent = 0 end
end
end
local used = ceil(spent / ticksPerToken)
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
spent = spent + cost * ticksPerToken
local waitMs = ceil((spent) / ticksPerMs)
local refilledAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
local clearAt, head = refilledAt, pack('<ddd', time, spent / scale, refilledAt)
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local waitMs = ceil((max(1, spent - units * ticksPerToken)) / ticksPerMs)
local refilledAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
local drainedAt = refilledAt
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, ticksPerToken, ticksPerMs, scale, ttlStep = i1, ticksPerToken1, ticksPerMs1, scale1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
elseif loop == 3 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, window1, aligned1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local window, aligned = batch[limit + 2], batch[limit + 3]
local ttlStep = 0 > 8000 and 0 / 8 or 1000 window1, aligned1, ttlStep1 = window, aligned, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, window, aligned, ttlStep = i1, window1, aligned1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
local clearAt = wasClearAt or (aligned == 1 and now - now % window or now) + window
local head = pack('<dd', clearAt, used + cost)
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local drainedAt = wasClearAt
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, window, aligned, ttlStep = i1, window1, aligned1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
elseif loop == 4 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, window1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local window = batch[limit + 2]
local ttlStep = 0 > 8000 and 0 / 8 or 1000 window1, ttlStep1 = window, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, window, ttlStep = i1, window1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
if state and #state == 24 then
local written, before, within = unpack('<ddd', state)
if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
local wasStart = written - written % window
if written > now then time = written end
if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
used, wasClearAt = current, wasStart + 2 * window
if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
end
end
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
local clearAt, head = start + 2 * window, pack('<ddd', time, previous, current + cost)
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local drainedAt = max(now + 1, current <= units
and start + window - floor((units - current) * window / previous)
or start + 2 * window - floor(units * window / current))
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, window, ttlStep = i1, window1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
elseif loop == 5 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, window1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local window = batch[limit + 2]
local ttlStep = window > 8000 and window / 8 or 1000 window1, ttlStep1 = window, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, window, ttlStep = i1, window1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local used, wasClearAt, time, count, total, oldest, base = 0
local newest = redis.pcall('ZRANGE', KEYS[i], '-1', '-1')
if newest.err and not newest.err:find('WRONGTYPE') then error(newest.err) end
newest = newest[1]
if newest and #newest ~= 32 then newest = nil end
if newest then
time, count, total, oldest, base = unpack('<i6I6I7i6I7', newest)
if oldest + window <= now then
local first = call('ZRANGEBYSCORE', KEYS[i], string.format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
oldest = nil
if first and #first == 32 then
local firstTime, firstCount, firstTotal = unpack('<i6I6I7i6I7', first)
oldest, base = firstTime, (firstTotal - firstCount) % 4503599627370496
end
end
if oldest and time + window > now then used, wasClearAt = (total - base) % 4503599627370496, time + window end
end
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
if not wasClearAt then time, count, total, oldest, base = now, 0, 0, now, 0
elseif now > time then time, count = now, 0 end
local clearAt, head = time + window, pack('<i6I6I7i6I7', time, count + cost, (total + cost) % 4503599627370496, oldest, base)
tail = newest
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local drainedAt, low, high = wasClearAt, 0, 0
if used - units == 1 then drainedAt = oldest + window
elseif count <= units then high = call('ZCARD', KEYS[i]) - 1 end
while low < high do
local rank = floor((low + high) / 2)
local middle = redis.pcall('ZRANGE', KEYS[i], string.format('%d', rank), string.format('%d', rank))
if middle.err and not middle.err:find('WRONGTYPE') then error(middle.err) end
middle = middle[1]
if middle and #middle ~= 32 then middle = nil end
local middleTime, _, middleTotal = unpack('<i6I6I7i6I7', middle or newest)
if (total - middleTotal) % 4503599627370496 <= units then high, drainedAt = rank, middleTime + window else low = rank + 1 end
end
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, window, ttlStep = i1, window1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
local key = KEYS[i]
if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
call('ZADD', key, string.format('%d', clearAt - window), head)
if wasClearAt == clearAt then call('ZREM', key, tail) end
if wasClearAt and unpack('<i6', tail, 20) + window <= now then
call('ZREMRANGEBYSCORE', key, '-inf', string.format('%d', now - window))
end
if not wasClearAt or clearAt - clearAt % ttlStep > wasClearAt then call('PEXPIRE', key, string.format('%d', max(0, (clearAt) - (clearAt) % ttlStep + ttlStep - now) + ttlMargin)) end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
elseif loop == 6 then 
local charging = op == 1
local limit = batch[run + 4] + 3
local cost1, size1, lastClearAt1, periodStart1, periodEnd1, ttlStep1 = batch[run + 5], batch[limit + 1]
do 
local periodStart, periodEnd = batch[limit + 2], batch[limit + 3]
local ttlStep = 0 > 8000 and 0 / 8 or 1000 periodStart1, periodEnd1, ttlStep1 = periodStart, periodEnd, ttlStep end
while count > 0 do
local use = k
if guarded then use = use + 1 if heads[(order and order[use] or use)] then break end end
use = use + 1
local i1, room1, clearAt1, head1, wasClearAt1, tail1 = (order and order[use] or use)
do
local i, periodStart, periodEnd, ttlStep = i1, periodStart1, periodEnd1, ttlStep1
local cost = cost1
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
room1 = size1 - used - cost
if room1 <= 0 then break end
if charging then
local clearAt = wasClearAt or periodEnd
local head = pack('<dd', clearAt, used + cost)
clearAt1, head1, wasClearAt1, tail1 = clearAt, head, wasClearAt, tail
elseif used > 0 then
local units = 0
local drainedAt = wasClearAt
room1, clearAt1 = size1 - used, drainedAt
else
room1, clearAt1 = size1, now
end
end
if charging then
local i, periodStart, periodEnd, ttlStep = i1, periodStart1, periodEnd1, ttlStep1
local clearAt, head, wasClearAt, tail = clearAt1, head1, wasClearAt1, tail1
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end
end
if clearAt1 == lastClearAt1 then
n = n + 1
reply[n] = 2 * room1
else
reply[n + 1] = 2 * room1 + 1
reply[n + 2] = clearAt1 - now
n, lastClearAt1 = n + 2, clearAt1
end
k, count = use, count - 1
end
end
if count > 0 then
general = general or (function()
local function limitAt(at)
if batch[at] == 1 then 
local window, grain = batch[at + 2], batch[at + 3]
local ttlStep = window > 8000 and window / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local used, wasClearAt, newest, count, oldest, total = 0
if state and #state >= 32 and (#state - 32) % 12 == 0 then
newest, count, oldest, total = unpack('<dddd', state)
if newest + window > now and count > 0 and total >= count and count % 1 + total % 1 == 0 and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
used, wasClearAt = total, newest + window
if oldest + window <= now then
local entries, left = (tails[i] or stored[i]:sub(32 + 1)), total
tail, oldest, used = '', newest, count
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
if time + window > now then tail, oldest, used = entries:sub(at), time, max(count, left) break end
left = left - leaving
end
end
end
end
if not wasClearAt then
newest, count, oldest = now, 0, now
elseif now > newest then
if now - now % grain > newest then tail, count = (tail or (tails[i] or stored[i]:sub(32 + 1))) .. pack('<i6I6', newest, min(count, 2^48 - 1)), 0
elseif oldest == newest then oldest = now end
newest = now
end
local clearAt, head = newest + window, pack('<dddd', newest, count + cost, oldest, used + cost)
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local used, wasClearAt, newest, count, oldest, total = 0
if state and #state >= 32 and (#state - 32) % 12 == 0 then
newest, count, oldest, total = unpack('<dddd', state)
if newest + window > now and count > 0 and total >= count and count % 1 + total % 1 == 0 and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
used, wasClearAt = total, newest + window
if oldest + window <= now then
local entries, left = (tails[i] or stored[i]:sub(32 + 1)), total
tail, oldest, used = '', newest, count
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
if time + window > now then tail, oldest, used = entries:sub(at), time, max(count, left) break end
left = left - leaving
end
end
end
end
if used <= units then return used, now end
local drainedAt = wasClearAt
if count <= units then
local entries, left = tail or (tails[i] or stored[i]:sub(32 + 1)), used
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
left = left - leaving
if left <= units then drainedAt = time + window break end
end
end
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local used, wasClearAt, newest, count, oldest, total = 0
if state and #state >= 32 and (#state - 32) % 12 == 0 then
newest, count, oldest, total = unpack('<dddd', state)
if newest + window > now and count > 0 and total >= count and count % 1 + total % 1 == 0 and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
used, wasClearAt = total, newest + window
if oldest + window <= now then
local entries, left = (tails[i] or stored[i]:sub(32 + 1)), total
tail, oldest, used = '', newest, count
for at = 1, #entries, 12 do
local time, leaving = unpack('<i6I6', entries, at)
if time + window > now then tail, oldest, used = entries:sub(at), time, max(count, left) break end
left = left - leaving
end
end
end
end
local chargedAt = clearAt - window
if not wasClearAt or clearAt <= now or clearAt <= newest or chargedAt > newest then return end
-- Most refunds come straight after their charge, and leave the tail as it is.
if chargedAt == newest and not tail and (units < count or oldest == newest) then
local returned = min(units, count)
return keep(i, wasClearAt, pack('<dddd', newest, count - returned, oldest, total - returned), wasClearAt)
end
local entries = (tails[i] or stored[i]:sub(32 + 1)) .. pack('<i6I6', newest, min(count, 2^48 - 1))
local at = #entries - 12 + 1
while at > 1 and unpack('<i6', entries, at - 12) >= chargedAt do at = at - 12 end
local time, held = unpack('<i6I6', entries, at)
if time - chargedAt >= grain then return end
local returned = min(units, held)
local entry = returned < held and pack('<i6I6', time, held - returned) or ''
entries = entries:sub(1, at - 1) .. entry .. entries:sub(at + 12)
if entries == '' then return keep(i, now, pack('<dddd', now, 0, now, 0)) end
time, count = unpack('<i6I6', entries, #entries - 12 + 1)
local head = pack('<dddd', time, count, unpack('<i6', entries), total - returned)
keep(i, time + window, head, wasClearAt, entries:sub(1, -12 - 1))
end,
save = keep,
} end
if batch[at] == 2 then 
local ticksPerToken, ticksPerMs, scale = batch[at + 2], batch[at + 3], batch[at + 4]
local ttlStep = ticksPerToken / scale > 8000 and ticksPerToken / scale / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local time, spent, wasClearAt = now, 0
if state and #state == 24 then
local written, owed, fullAt = unpack('<ddd', state)
if written % 1 == 0 and written < 140737488355328 and owed >= 0 and owed < 1e40 then
spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
if spent < 0 then spent = 0 end
end
end
local used = ceil(spent / ticksPerToken)
spent = spent + cost * ticksPerToken
local waitMs = ceil((spent) / ticksPerMs)
local refilledAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
local clearAt, head = refilledAt, pack('<ddd', time, spent / scale, refilledAt)
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local time, spent, wasClearAt = now, 0
if state and #state == 24 then
local written, owed, fullAt = unpack('<ddd', state)
if written % 1 == 0 and written < 140737488355328 and owed >= 0 and owed < 1e40 then
spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
if spent < 0 then spent = 0 end
end
end
local used = ceil(spent / ticksPerToken)
if used <= units then return used, now end
local waitMs = ceil((max(1, spent - units * ticksPerToken)) / ticksPerMs)
local refilledAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
local drainedAt = refilledAt
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local time, spent, wasClearAt = now, 0
if state and #state == 24 then
local written, owed, fullAt = unpack('<ddd', state)
if written % 1 == 0 and written < 140737488355328 and owed >= 0 and owed < 1e40 then
spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
if spent < 0 then spent = 0 end
end
end
local used = ceil(spent / ticksPerToken)
local owed = min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
if owed <= 0 or spent == 0 then return end
spent = max(0, spent - owed)
local waitMs = ceil((spent) / ticksPerMs)
local refilledAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
keep(i, refilledAt, pack('<ddd', time, spent / scale, refilledAt), wasClearAt)
end,
save = keep,
} end
if batch[at] == 3 then 
local window, aligned = batch[at + 2], batch[at + 3]
local ttlStep = 0 > 8000 and 0 / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
local clearAt = wasClearAt or (aligned == 1 and now - now % window or now) + window
local head = pack('<dd', clearAt, used + cost)
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
if used <= units then return used, now end
local drainedAt = wasClearAt
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
if wasClearAt == clearAt then keep(i, clearAt, pack('<dd', clearAt, max(0, used - units)), wasClearAt) end
end,
save = keep,
} end
if batch[at] == 4 then 
local window = batch[at + 2]
local ttlStep = 0 > 8000 and 0 / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
if state and #state == 24 then
local written, before, within = unpack('<ddd', state)
if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
local wasStart = written - written % window
if written > now then time = written end
if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
used, wasClearAt = current, wasStart + 2 * window
if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
end
end
local clearAt, head = start + 2 * window, pack('<ddd', time, previous, current + cost)
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
if state and #state == 24 then
local written, before, within = unpack('<ddd', state)
if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
local wasStart = written - written % window
if written > now then time = written end
if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
used, wasClearAt = current, wasStart + 2 * window
if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
end
end
if used <= units then return used, now end
local drainedAt = max(now + 1, current <= units
and start + window - floor((units - current) * window / previous)
or start + 2 * window - floor(units * window / current))
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local time, start, used, previous, current, wasClearAt = now, now - now % window, 0, 0, 0
if state and #state == 24 then
local written, before, within = unpack('<ddd', state)
if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0 and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
local wasStart = written - written % window
if written > now then time = written end
if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
used, wasClearAt = current, wasStart + 2 * window
if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
end
end
local windowsLeft = (clearAt - start) / window
if windowsLeft == 2 and current > 0 then current = max(0, current - units)
elseif windowsLeft == 1 and previous > 0 then previous = max(0, previous - units)
else return end
keep(i, start + 2 * window, pack('<ddd', time, previous, current), wasClearAt)
end,
save = keep,
} end
if batch[at] == 5 then 
local window = batch[at + 2]
local ttlStep = window > 8000 and window / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
local key = KEYS[i]
if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
call('ZADD', key, string.format('%d', clearAt - window), head)
if wasClearAt == clearAt then call('ZREM', key, tail) end
if wasClearAt and unpack('<i6', tail, 20) + window <= now then
call('ZREMRANGEBYSCORE', key, '-inf', string.format('%d', now - window))
end
if not wasClearAt or clearAt - clearAt % ttlStep > wasClearAt then call('PEXPIRE', key, string.format('%d', max(0, (clearAt) - (clearAt) % ttlStep + ttlStep - now) + ttlMargin)) end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local used, wasClearAt, time, count, total, oldest, base = 0
local newest = redis.pcall('ZRANGE', KEYS[i], '-1', '-1')
if newest.err and not newest.err:find('WRONGTYPE') then error(newest.err) end
newest = newest[1]
if newest and #newest ~= 32 then newest = nil end
if newest then
time, count, total, oldest, base = unpack('<i6I6I7i6I7', newest)
if oldest + window <= now then
local first = call('ZRANGEBYSCORE', KEYS[i], string.format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
oldest = nil
if first and #first == 32 then
local firstTime, firstCount, firstTotal = unpack('<i6I6I7i6I7', first)
oldest, base = firstTime, (firstTotal - firstCount) % 4503599627370496
end
end
if oldest and time + window > now then used, wasClearAt = (total - base) % 4503599627370496, time + window end
end
if not wasClearAt then time, count, total, oldest, base = now, 0, 0, now, 0
elseif now > time then time, count = now, 0 end
local clearAt, head = time + window, pack('<i6I6I7i6I7', time, count + cost, (total + cost) % 4503599627370496, oldest, base)
tail = newest
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local used, wasClearAt, time, count, total, oldest, base = 0
local newest = redis.pcall('ZRANGE', KEYS[i], '-1', '-1')
if newest.err and not newest.err:find('WRONGTYPE') then error(newest.err) end
newest = newest[1]
if newest and #newest ~= 32 then newest = nil end
if newest then
time, count, total, oldest, base = unpack('<i6I6I7i6I7', newest)
if oldest + window <= now then
local first = call('ZRANGEBYSCORE', KEYS[i], string.format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
oldest = nil
if first and #first == 32 then
local firstTime, firstCount, firstTotal = unpack('<i6I6I7i6I7', first)
oldest, base = firstTime, (firstTotal - firstCount) % 4503599627370496
end
end
if oldest and time + window > now then used, wasClearAt = (total - base) % 4503599627370496, time + window end
end
if used <= units then return used, now end
local drainedAt, low, high = wasClearAt, 0, 0
if used - units == 1 then drainedAt = oldest + window
elseif count <= units then high = call('ZCARD', KEYS[i]) - 1 end
while low < high do
local rank = floor((low + high) / 2)
local middle = redis.pcall('ZRANGE', KEYS[i], string.format('%d', rank), string.format('%d', rank))
if middle.err and not middle.err:find('WRONGTYPE') then error(middle.err) end
middle = middle[1]
if middle and #middle ~= 32 then middle = nil end
local middleTime, _, middleTotal = unpack('<i6I6I7i6I7', middle or newest)
if (total - middleTotal) % 4503599627370496 <= units then high, drainedAt = rank, middleTime + window else low = rank + 1 end
end
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local used, wasClearAt, time, count, total, oldest, base = 0
local newest = redis.pcall('ZRANGE', KEYS[i], '-1', '-1')
if newest.err and not newest.err:find('WRONGTYPE') then error(newest.err) end
newest = newest[1]
if newest and #newest ~= 32 then newest = nil end
if newest then
time, count, total, oldest, base = unpack('<i6I6I7i6I7', newest)
if oldest + window <= now then
local first = call('ZRANGEBYSCORE', KEYS[i], string.format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
oldest = nil
if first and #first == 32 then
local firstTime, firstCount, firstTotal = unpack('<i6I6I7i6I7', first)
oldest, base = firstTime, (firstTotal - firstCount) % 4503599627370496
end
end
if oldest and time + window > now then used, wasClearAt = (total - base) % 4503599627370496, time + window end
end
if not wasClearAt or clearAt <= now then return end
local key, chargedAt = KEYS[i], string.format('%d', clearAt - window)
local charged = call('ZRANGEBYSCORE', key, chargedAt, chargedAt)[1]
if not charged or #charged ~= 32 then return end
local returned = min(units, (select(2, unpack('<i6I6I7i6I7', charged))))
local later = call('ZRANK', key, charged) * 2 >= call('ZCARD', key)
local from, to = later and chargedAt or '-inf', later and '+inf' or chargedAt
local members = call('ZRANGEBYSCORE', key, from, to)
call('ZREMRANGEBYSCORE', key, from, to)
for _, member in ipairs(members) do
if #member == 32 then
time, count, total = unpack('<i6I6I7i6I7', member)
if member == charged then count = count - returned elseif not later then total = total + returned end
if later then total = total - returned end
if count > 0 then call('ZADD', key, string.format('%d', time), pack('<i6I6I7i6I7', time, count, total % 4503599627370496, 0, 0)) end
end
end
local first = redis.pcall('ZRANGE', KEYS[i], '0', '0')
if first.err and not first.err:find('WRONGTYPE') then error(first.err) end
first = first[1]
if first and #first ~= 32 then first = nil end
local last = redis.pcall('ZRANGE', KEYS[i], '-1', '-1')
if last.err and not last.err:find('WRONGTYPE') then error(last.err) end
last = last[1]
if last and #last ~= 32 then last = nil end
if not first or not last then return end
local firstTime, firstCount, firstTotal = unpack('<i6I6I7i6I7', first)
time, count, total = unpack('<i6I6I7i6I7', last)
call('ZREM', key, last)
call('ZADD', key, string.format('%d', time), pack('<i6I6I7i6I7', time, count, total, firstTime, (firstTotal - firstCount) % 4503599627370496))
call('PEXPIRE', key, string.format('%d', max(0, (time + window) - (time + window) % ttlStep + ttlStep - now) + ttlMargin))
end,
save = keep,
} end
if batch[at] == 6 then 
local periodStart, periodEnd = batch[at + 2], batch[at + 3]
local ttlStep = 0 > 8000 and 0 / 8 or 1000
local function keep(i, clearAt, head, wasClearAt, tail) 
heads[i] = head
if not wasClearAt then
tails[i], expiries[i] = '', (clearAt) - (clearAt) % ttlStep + ttlStep
elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
tails[i], expiries[i] = tail or (tails[i] or stored[i]:sub(#head + 1)), (clearAt) - (clearAt) % ttlStep + ttlStep
elseif tail then
tails[i] = tail
end end
return {
size = batch[at + 1],
charge = function(i, cost)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
local clearAt = wasClearAt or periodEnd
local head = pack('<dd', clearAt, used + cost)
return used, clearAt, head, wasClearAt, tail
end,
drain = function(i, units)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
if used <= units then return used, now end
local drainedAt = wasClearAt
return used, drainedAt
end,
credit = function(i, units, clearAt)
local state, tail = heads[i] 
local used, wasClearAt = 0
if state and #state == 16 then
local endsAt, count = unpack('<dd', state)
if now < endsAt and count % 1 == 0 and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then used, wasClearAt = count, endsAt end
end
if wasClearAt == clearAt then keep(i, clearAt, pack('<dd', clearAt, max(0, used - units)), wasClearAt) end
end,
save = keep,
} end
end
local plans, guard = {}
local function planAt(at)
local limits, lockouts, flags = {}, batch[at + 1], batch[at + 2]
for l = 1, batch[at] do limits[l] = limitAt(at + 3 + (l - 1) * 5) end
local lockoutAt = at + 3 + #limits * 5
plans[at] = {
limits = limits,
lockoutMs = lockouts > 0 and {spread(batch, lockoutAt, lockoutAt + lockouts - 1)},
shadow = flags % 2 == 1,
provisional = flags >= 2,
hasGuard = guarded or lockouts > 0,
}
if plans[at].hasGuard and not guard then 
guard = (function(write)
local function load(i)
local state = heads[i]
if state and #state == 40 then
local blockedUntil, offences, punished, pending, pendingUntil = unpack('<ddddd', state)
if blockedUntil % 1 == 0 and blockedUntil < 140737488355328 and offences + pending >= 0 and offences + pending < 1e40 and offences % 1 == 0 and offences >= 0 then
if now >= blockedUntil + 86400000 then offences = 0 end
return blockedUntil, offences, punished, now < pendingUntil and pending or 0, pendingUntil
end
end
return -2^46, 0, 0, 0, 0
end
local function save(i, blockedUntil, offences, punished, pending, pendingUntil)
local keepUntil = max(now, blockedUntil + (offences > 0 and 86400000 or 0), pending > 0 and now + 60000 or 0)
write(i, pack('<ddddd', blockedUntil, offences, punished, pending, pendingUntil), keepUntil)
end
local guard = {}
function guard.blockedMs(i)
local blockedUntil = load(i)
return blockedUntil > now and blockedUntil - now or 0
end
function guard.block(i, durationMs)
local blockedUntil, offences, punished, pending, pendingUntil = load(i)
save(i, max(blockedUntil, now + durationMs), offences, punished, pending, pendingUntil)
end
function guard.admit(i, plan, cost)
local blockedUntil, offences, punished, pending, pendingUntil = load(i)
if plan.provisional then save(i, blockedUntil, offences, 0, pending + cost, now + 60000)
elseif punished == 1 then save(i, blockedUntil, offences, 0, pending, pendingUntil) end
end
function guard.release(i, cost)
local blockedUntil, offences, punished, pending, pendingUntil = load(i)
if pending > 0 then save(i, blockedUntil, offences, punished, pending - min(pending, cost), pendingUntil) end
end
function guard.refuse(i, plan, shortfall)
local _, offences, punished, pending, pendingUntil = load(i)
if (offences > 0 and punished == 1) or pending >= shortfall then return end
save(i, now + plan.lockoutMs[min(offences + 1, #plan.lockoutMs)], offences + 1, 1, pending, pendingUntil)
end
return guard
end)(function(i, head, expiry) heads[i], tails[i], expiries[i] = head, '', expiry end)
end
return plans[at]
end
local function nextKey()
k = k + 1
return (order and order[k] or k)
end
local NEVER = -2^53
local function attempt(plan, cost, charging)
local claim = {plan = plan, cost = cost, guardIndex = plan.hasGuard and nextKey(), blockedMs = 0, leastRoom = 2^53}
if plan.hasGuard then claim.blockedMs = guard.blockedMs(claim.guardIndex) end
for l, limit in ipairs(plan.limits) do
local i = nextKey()
local step = {i, (charging and cost > 0 and limit.charge or limit.drain)(i, charging and cost or 0)}
claim[l] = step
claim.leastRoom = min(claim.leastRoom, (cost > limit.size or limit.size == 0) and NEVER or limit.size - step[2])
end
claim.fits = claim.blockedMs == 0 and claim.leastRoom >= cost
return claim
end
local function explain(claim, charged)
local cost = claim.cost
reply[n + 1], reply[n + 2], n = charged and -1 or 0, claim.blockedMs, n + 2
for l, limit in ipairs(claim.plan.limits) do
local i, size, drain = claim[l][1], limit.size, limit.drain
local used, clearAt = drain(i, 0)
local waitMs, nextUnitMs = 0, 0
if used > 0 and size > 0 then nextUnitMs = select(2, drain(i, min(used, size) - 1)) - now end
if cost > size or size == 0 then waitMs = -1
elseif not charged and used + cost > size then
waitMs = cost == 1 and nextUnitMs or select(2, drain(i, size - cost)) - now
end
reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4], n = size - used, clearAt - now, waitMs, nextUnitMs, n + 4
end
end
local function conclude(claim, charging, charged)
local plan, cost, limits = claim.plan, claim.cost, claim.plan.limits
local taken = charged and cost or 0
if plan.lockoutMs and charged then
guard.admit(claim.guardIndex, plan, cost)
elseif plan.lockoutMs and charging and not claim.fits and claim.blockedMs == 0 and claim.leastRoom > NEVER then
guard.refuse(claim.guardIndex, plan, cost - claim.leastRoom)
claim.blockedMs = guard.blockedMs(claim.guardIndex)
end
if taken > 0 then
for l, step in ipairs(claim) do limits[l].save(step[1], spread(step, 3, 6)) end
end
if not claim.fits or charged ~= charging or claim.leastRoom <= taken then return explain(claim, charged) end
for l, step in ipairs(claim) do
reply[n + 1], reply[n + 2], n = 2 * (limits[l].size - step[2] - taken) + 1, step[3] - now, n + 2
end
end
local function decide(first, last, charging)
local claims, admitted = {}, charging
for at = first, last, 2 do
local claim = attempt(plans[batch[at]] or planAt(batch[at]), batch[at + 1], charging)
claims[#claims + 1] = claim
admitted = admitted and (claim.fits or claim.plan.shadow)
end
for _, claim in ipairs(claims) do conclude(claim, charging, admitted and claim.fits) end
end
local function amend(plan, cost, operands)
local extra, guardIndex = batch[operands] - cost, plan.hasGuard and nextKey()
if plan.provisional and plan.lockoutMs then guard.release(guardIndex, cost) end
for l, limit in ipairs(plan.limits) do
local i = nextKey()
if extra > 0 then limit.save(i, select(2, limit.charge(i, extra)))
elseif extra < 0 then limit.credit(i, -extra, batch[operands + l]) end
end
end
local function reset(plan)
for _ = 0, #plan.limits do
local i = nextKey()
call('DEL', KEYS[i])
stored[i], heads[i], tails[i] = false, false, nil
end
end
local function block(plan, durationMs)
guard.block(nextKey(), durationMs)
local ttl = string.format('%d', max(0, now + durationMs - now) + ttlMargin)
if call('PTTL', KEYS[1]) < tonumber(ttl) then call('SET', KEYS[1], '1', 'PX', ttl) end
reply[2], k = 1, k + #plan.limits
end
return function(run)
local op, first = batch[run + 1], run + 4
if op <= 2 then return decide(first, first + batch[run + 3] - 1, op == 1) end
local plan = plans[batch[first]] or planAt(batch[first])
if op == 3 then amend(plan, batch[first + 1], first + 2)
elseif op == 4 then reset(plan)
else block(plan, batch[first + 2]) end
end
end)()
general(run)
count = count - 1
end
end
run = run + 4 + batch[run + 3]
end
local ttl, ttlExpiry
for i = 2, #stored do
local head, tail = heads[i], tails[i]
if not tail then
if head ~= stored[i] then call('SETRANGE', KEYS[i], '0', head) end
elseif not expiries[i] then
call('SET', KEYS[i], head .. tail, 'KEEPTTL')
else
if expiries[i] ~= ttlExpiry then ttl, ttlExpiry = string.format('%d', max(0, expiries[i] - now) + ttlMargin), expiries[i] end
call('SET', KEYS[i], head .. tail, 'PX', ttl)
end
end
return reply