-- Headgate: applies one batch of calls. This text is assembled from src/stores/redis/lua/. Make changes there.
-- src/stores/redis/wire.ts describes the keys, the arguments and the reply.

-- A local name is faster to read than a global one.
local KEYS, call, packBytes, unpackBytes, format = KEYS, redis.call, struct.pack, struct.unpack, string.format
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local batch = cjson.decode(ARGV[1])
local now, withPenalties = batch[1], batch[4]
-- A clock that the user gave may stand still while TTLs run, so they get an hour more.
local ttlMargin = now and 3600000 or 100
if not now then
  local time = call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end

-- Each of these tables is indexed like KEYS.
-- stored: the value that Redis holds, or false.
-- heads: a string that starts with the key's current head, or false.
-- tails: the rest of the value, if the key must be written whole.
-- expiries: when the key must expire, if that has changed.
local stored = call('MGET', unpack(KEYS))
local heads, tails, expiries = {unpack(stored)}, {}, {}
-- The calls use their keys in order. 'use' counts the uses so far, starting with the blocks marker.
local uses, use = ARGV[2] and cjson.decode(ARGV[2]), 1
local slotIds = ARGV[3] and cjson.decode(ARGV[3])
local hasBlocks = stored[1]
local status = hasBlocks and 1 or 0

-- A batch is applied at most once, and never after its deadline.
local sequence, deadline, receipt = batch[2], batch[3], stored[#KEYS]
if receipt and #receipt >= 8 then
  local latest = unpackBytes('<d', receipt)
  if latest == sequence and #receipt > 8 then
    local reply = cmsgpack.unpack(receipt:sub(8 + 1))
    reply[1], reply[2] = now, status
    return reply
  end
  if latest >= sequence then return {now, status + 4} end
end
if now > deadline then
  call('SET', KEYS[#KEYS], packBytes('<d', sequence), 'PX', '3600000')
  return {now, status + 4}
end

-- Ask for the batch again if it lacks its penalty keys, or describes the wrong calendar period.
local validFrom, validUntil = batch[5], batch[6]
if (hasBlocks and not withPenalties) or (validFrom and (now < validFrom or now >= validUntil)) then
  return {now, status + 2}
end

-- The two nils reserve space for one short result.
local reply, replyLength = {now, status, now, nil, nil}, 3
local run, applyCall = batch[7]
while batch[run] do
  local callsLeft, loop = batch[run], batch[run + 2]
  local consuming = batch[run + 1] == 1
  while callsLeft > 0 do
    -- A loop decides calls for as long as they fit with units to spare. applyCall takes any other call.
    if loop == 1 then
      -- sliding-window
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local window = batch[limitAt + 2]
      local hold = batch[limitAt + 3]
      local grain = batch[limitAt + 4]
      local maxEntryUnits = batch[limitAt + 5]
      local hitTime = now + hold
      local ttlStep = window > 8000 and window / 8 or 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail, newest, newestUnits, oldest
        do
          local state, total = heads[i]
          used = 0
          if state and #state >= 32 and (#state - 32) % 12 == 0 then
            newest, newestUnits, oldest, total = unpackBytes('<dddd', state)
            if newest + window > now and newestUnits > 0 and total >= newestUnits and newestUnits % 1 + total % 1 == 0
              and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
              used, wasClearAt = total, newest + window
              if oldest + window <= now then
                -- Leave out the entries that have expired.
                local entries = tail or tails[i] or stored[i]:sub(32 + 1)
                tail, oldest, used = '', newest, newestUnits
                for at = 1, #entries, 12 do
                  local time, units = unpackBytes('<i6I6', entries, at)
                  if time + window > now then
                    tail, oldest, used = entries:sub(at), time, max(newestUnits, total)
                    break
                  end
                  total = total - units
                end
              end
            end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 or (wasClearAt and newest > hitTime) then break end
        if consuming then
          if not wasClearAt then
            newest, newestUnits, oldest = hitTime, 0, hitTime
          elseif hitTime > newest then
            -- The hit opens an entry in a new grain, or if the newest entry is full and the key is not in debt.
            if hitTime - hitTime % grain > newest or (newestUnits + cost > maxEntryUnits and used <= size) then
              tail = (tail or tails[i] or stored[i]:sub(32 + 1)) .. packBytes('<i6I6', newest, min(newestUnits, 2^48 - 1))
              newestUnits = 0
            elseif oldest == newest then
              oldest = hitTime
            end
            newest = hitTime
          end
          local clearAt, head = newest + window, packBytes('<dddd', newest, newestUnits + cost, oldest, used + cost)
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = oldest + window - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and wasClearAt - now or 0
          reply[replyLength + 3] = used > 0 and oldest + window - now or 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 2 then
      -- token-bucket
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local ticksPerToken = batch[limitAt + 2]
      local ticksPerMs = batch[limitAt + 3]
      local scale = batch[limitAt + 4]
      local ttlStep = ticksPerToken / scale > 8000 and ticksPerToken / scale / 8 or 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail, time, spent, keptUntil
        do
          local state = heads[i]
          time, spent = now, 0
          if state and #state == 24 then
            local written, missing, wasKeptUntil = unpackBytes('<ddd', state)
            if written % 1 == 0 and written < 140737488355328 and missing >= 0 and missing < 1e40 then
              spent, wasClearAt = scale == 1 and missing or floor(missing * scale + 0.5), wasKeptUntil
              if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
              if spent < 0 then spent = 0 end
            end
          end
          used = ceil(spent / ticksPerToken)
        end
        local remaining = size - used - cost
        if remaining <= 0 then break end
        if consuming then
          spent = spent + cost * ticksPerToken
          local waitMs = ceil(spent / ticksPerMs)
          local clearAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
          keptUntil = clearAt
          if ticksPerToken >= ticksPerMs * ttlStep / 2 and waitMs > 64 * ttlStep then
            local fillMs = size * ticksPerToken / ticksPerMs
            local latest = clearAt + floor(min(clearAt - time, fillMs) / 16)
            keptUntil = wasClearAt and wasClearAt >= clearAt and wasClearAt <= latest and wasClearAt or latest
          end
          local head = packBytes('<ddd', time, spent / scale, keptUntil)
          do
            local clearAt = keptUntil
            heads[i] = head
            if not wasClearAt then
              tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
            elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
              tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
            elseif tail then
              tails[i] = tail
            end
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = clearAt - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and time + min(ceil(spent / ticksPerMs), 1000000000000000) - now or 0
          reply[replyLength + 3] = 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 3 then
      -- fixed-window
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local window = batch[limitAt + 2]
      local aligned = batch[limitAt + 3]
      local ttlStep = 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail
        do
          local state = heads[i]
          used = 0
          if state and #state == 16 then
            local endsAt, count = unpackBytes('<dd', state)
            if now < endsAt and count % 1 == 0
              and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then
              used, wasClearAt = count, endsAt
            end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 then break end
        if consuming then
          local clearAt = wasClearAt or (aligned == 1 and now - now % window or now) + window
          local head = packBytes('<dd', clearAt, used + cost)
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = clearAt - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and wasClearAt - now or 0
          reply[replyLength + 3] = 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 4 then
      -- sliding-window-counter
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local window = batch[limitAt + 2]
      local ttlStep = 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail, time, start, previous, current
        do
          local state = heads[i]
          time, start, used, previous, current = now, now - now % window, 0, 0, 0
          if state and #state == 24 then
            local written, before, within = unpackBytes('<ddd', state)
            if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0
              and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
              local wasStart = written - written % window
              if written > now then time = written end
              if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
              used, wasClearAt = current, wasStart + 2 * window
              if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
            end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 then break end
        if consuming then
          local clearAt, head = start + 2 * window, packBytes('<ddd', time, previous, current + cost)
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = clearAt - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and start + (current > 0 and 2 or 1) * window - now or 0
          reply[replyLength + 3] = 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 5 then
      -- sliding-window-log
      -- The corrections of one log. It remembers the nodes that it has read.
      local function correctionsOf(key, window)
        local corrections, nodes, top = {}, {}, 1
        while 16^top < 2 * window do top = top + 1 end

        -- The score of the node that covers a time, and the part of that node, from 1, which holds the time.
        local function locate(level, time)
          local part = floor(time / 16^(level - 1))
          return floor(part / 16) - level * 2^48, part % 16 + 1
        end

        local function read(score)
          if nodes[score] == nil then
            local text = format('%d', score)
            local node = call('ZRANGEBYSCORE', key, text, text)[1]
            nodes[score] = node and #node == 136 and node or false
          end
          return nodes[score]
        end

        local function sumFrom(score, part)
          local node = part <= 16 and read(score)
          return node and unpackBytes('<d', node, 1 + 8 * part) or 0
        end

        -- Adds units in a part of a node. It can also forget what is in the later parts.
        local function update(score, part, units, clearLater)
          local node, sums = read(score), {}
          if node then
            sums = {unpackBytes('<dddddddddddddddd', node, 1 + 8)}
            call('ZREM', key, node)
          end
          for index = 1, 16 do
            if index <= part then sums[index] = (sums[index] or 0) + units
            elseif clearLater or not node then sums[index] = 0 end
          end
          nodes[score] = packBytes('<ddddddddddddddddd', score, unpack(sums, 1, 16))
          call('ZADD', key, format('%d', score), nodes[score])
        end

        local function remove(fromScore, toScore)
          call('ZREMRANGEBYSCORE', key, format('%d', fromScore), format('%d', toScore))
        end

        -- The sum of the corrections after a time. A log reaches into two nodes of the top level at most.
        function corrections.after(time)
          local sum = sumFrom(locate(top, time) + 1, 1)
          for level = 1, top do
            local score, part = locate(level, time)
            sum = sum + sumFrom(score, part + 1)
          end
          return sum
        end

        function corrections.add(time, units)
          for level = 1, top do
            local score, part = locate(level, time)
            update(score, part, units)
          end
        end

        -- Moves every correction after a time back to that time.
        function corrections.moveBackTo(time)
          local moved = sumFrom(locate(top, time) + 1, 1)
          for level = top, 1, -1 do
            local score, part = locate(level, time)
            local later = sumFrom(score, part + 1)
            update(score, part, moved, true)
            remove(score + 1, (0.5 - level) * 2^48)
            moved = moved + later
          end
          nodes = {}
        end

        -- Removes the nodes that end before a time.
        function corrections.dropBefore(time)
          for level = 1, top do remove((-0.5 - level) * 2^48, locate(level, time) - 1) end
        end

        -- False if there is certainly no correction after a time.
        function corrections.existAfter(time)
          return call('ZRANGEBYSCORE', key, format('%d', (locate(1, time))), '-140737488355328', 'LIMIT', '0', '1')[1] ~= nil
        end

        return corrections
      end
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local window = batch[limitAt + 2]
      local hold = batch[limitAt + 3]
      local hitTime = now + hold
      local ttlStep = window > 8000 and window / 8 or 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail, key, newestMember, newest, newestUnits, total, oldest, hasExpired, corrections
        do
          key, used, hasExpired, corrections = KEYS[i], 0, false, nil
          local found = redis.pcall('ZRANGE', key, '-1', '-1')
          if found.err and not found.err:find('WRONGTYPE') then error(found.err) end
          newestMember = found[1]
          if newestMember and #newestMember == 32 then
            local base
            newest, newestUnits, total, oldest, base = unpackBytes('<i6I6I7i6I7', newestMember)
            if base >= 2^52 then corrections = correctionsOf(key, window) end
            if oldest + window <= now then
              local first = call('ZRANGEBYSCORE', key, format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
              hasExpired, oldest = true, nil
              if first and #first == 32 then
                local time, units, firstTotal = unpackBytes('<i6I6I7i6I7', first)
                oldest, base = time, firstTotal - units - (corrections and corrections.after(time) or 0)
              end
            end
            if oldest and newest + window > now then used, wasClearAt = (total - base) % 2^52, newest + window end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 or (wasClearAt and newest > hitTime) then break end
        if consuming then
          if not wasClearAt then
            newest, newestUnits, total, oldest, corrections = hitTime, 0, 0, hitTime, nil
          elseif hitTime > newest then
            newest, newestUnits = hitTime, 0
          end
          if corrections and hasExpired and not corrections.existAfter(now - window) then corrections = nil end
          local clearAt = newest + window
          local head = packBytes('<i6I6I7i6I7', newest, newestUnits + cost, (total + cost) % 2^52, oldest,
            ((total + cost) - (used + cost)) % 2^52 + (corrections and 2^52 or 0))
          if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
          -- ZADD comes before any removal, because Redis checks its memory limit only at a script's first write.
          call('ZADD', key, format('%d', newest), head)
          if wasClearAt == clearAt then call('ZREM', key, newestMember) end
          if wasClearAt and hasExpired then
            call('ZREMRANGEBYSCORE', key, corrections and '-140737488355328' or '-inf', format('%d', now - window))
            if corrections then corrections.dropBefore(now - window) end
          end
          if not wasClearAt or clearAt - clearAt % ttlStep > wasClearAt then
            call('PEXPIRE', key, format('%d', max(0, clearAt - clearAt % ttlStep + ttlStep - now) + ttlMargin))
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = oldest + window - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and wasClearAt - now or 0
          reply[replyLength + 3] = used > 0 and oldest + window - now or 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 6 then
      -- calendar-quota
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local window = batch[limitAt + 2]
      local periodEnd = batch[limitAt + 3]
      local ttlStep = 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local used, wasClearAt, tail
        do
          local state = heads[i]
          used = 0
          if state and #state == 16 then
            local endsAt, count = unpackBytes('<dd', state)
            if now < endsAt and count % 1 == 0
              and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then
              used, wasClearAt = count, endsAt
            end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 then break end
        if consuming then
          local clearAt = wasClearAt or periodEnd
          local head = packBytes('<dd', clearAt, used + cost)
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = clearAt - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and wasClearAt - now or 0
          reply[replyLength + 3] = 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == 7 then
      -- concurrency
      local limitAt, cost = batch[run + 4] + 4, batch[run + 5]
      local size = batch[limitAt + 1]
      local ttl = batch[limitAt + 2]
      local ttlStep = ttl > 8000 and ttl / 8 or 1000
      while callsLeft > 0 do
        local nextUse = use
        if withPenalties then
          nextUse = nextUse + 1
          if heads[uses and uses[nextUse] or nextUse] then break end
        end
        nextUse = nextUse + 1
        local i = uses and uses[nextUse] or nextUse
        local slot = consuming and slotIds[1] + slotIds[nextUse]
        local used, wasClearAt, tail, earliest, entries
        do
          local state = heads[i]
          used, entries = 0, ''
          if state and #state >= 24 and (#state - 24) % 20 == 0 then
            local latest, total
            latest, earliest, total = unpackBytes('<ddd', state)
            if now < latest and total % 1 == 0 and latest % 1 == 0 and latest < 140737488355328 and total >= 0 and total < 1e40 then
              used, wasClearAt = total, latest
              if total > 0 then entries = tail or tails[i] or stored[i]:sub(24 + 1) end
              if not (now < earliest) then
                -- Leave out the entries that have expired.
                local live = {}
                used, earliest = 0, latest
                for at = 1, #entries, 20 do
                  local _, expiresAt, units = unpackBytes('<di6I6', entries, at)
                  if now < expiresAt then
                    live[#live + 1] = entries:sub(at, at + 19)
                    used, earliest = used + units, min(earliest, expiresAt)
                  end
                end
                entries = table.concat(live)
              end
            end
          end
        end
        local remaining = size - used - cost
        if remaining <= 0 then break end
        if consuming then
          local expiresAt = now + ttl
          if used == 0 or expiresAt < earliest then earliest = expiresAt end
          local clearAt = wasClearAt and wasClearAt > expiresAt and wasClearAt or expiresAt
          local head = packBytes('<ddd', clearAt, earliest, used + cost)
          tail = packBytes('<di6I6', slot, expiresAt, cost)
          if entries ~= '' then tail = entries .. tail end
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
          reply[replyLength + 1] = remaining
          reply[replyLength + 2] = now + 1000 - now
        else
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = used > 0 and now + 1000 - now or 0
          reply[replyLength + 3] = 0
        end
        replyLength = replyLength + (consuming and 2 or 3)
        use, callsLeft = nextUse, callsLeft - 1
      end
    elseif loop == -2 then
      -- renewals and releases of slots
      local limitAt = batch[run + 4] + 4
      local cost, renewing = batch[run + 5], batch[run + 1] == 7
      local size = batch[limitAt + 1]
      local ttl = batch[limitAt + 2]
      local ttlStep = ttl > 8000 and ttl / 8 or 1000
      while callsLeft > 0 do
        use, callsLeft = use + (withPenalties and 2 or 1), callsLeft - 1
        local i, slot = uses and uses[use] or use, slotIds[1] + slotIds[use]
        local used, wasClearAt, tail, earliest, entries
        do
          local state = heads[i]
          used, entries = 0, ''
          if state and #state >= 24 and (#state - 24) % 20 == 0 then
            local latest, total
            latest, earliest, total = unpackBytes('<ddd', state)
            if now < latest and total % 1 == 0 and latest % 1 == 0 and latest < 140737488355328 and total >= 0 and total < 1e40 then
              used, wasClearAt = total, latest
              if total > 0 then entries = tail or tails[i] or stored[i]:sub(24 + 1) end
              if not (now < earliest) then
                -- Leave out the entries that have expired.
                local live = {}
                used, earliest = 0, latest
                for at = 1, #entries, 20 do
                  local _, expiresAt, units = unpackBytes('<di6I6', entries, at)
                  if now < expiresAt then
                    live[#live + 1] = entries:sub(at, at + 19)
                    used, earliest = used + units, min(earliest, expiresAt)
                  end
                end
                entries = table.concat(live)
              end
            end
          end
        end
        local at, units
        if entries ~= '' then
          -- The oldest call is the likeliest to end, and reading its entry is quicker than a search.
          local firstSlot, _, firstUnits = unpackBytes('<di6I6', entries)
          if firstSlot == slot then
            at, units = 1, firstUnits
          else
            local id = packBytes('<d', slot)
            at = entries:find(id, 1, true)
            while at and at % 20 ~= 1 do at = entries:find(id, at + 1, true) end
            if at then _, _, units = unpackBytes('<di6I6', entries, at) end
          end
        end
        if at then
          used = used > units and used - units or 0
          entries = #entries == 20 and '' or entries:sub(1, at - 1) .. entries:sub(at + 20)
        end
        if renewing then
          local expiresAt = now + ttl
          if used == 0 or expiresAt < earliest then earliest = expiresAt end
          local clearAt = wasClearAt and wasClearAt > expiresAt and wasClearAt or expiresAt
          local head = packBytes('<ddd', clearAt, earliest, used + cost)
          tail = packBytes('<di6I6', slot, expiresAt, cost)
          if entries ~= '' then tail = entries .. tail end
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
        elseif at then
          local clearAt, head = wasClearAt, packBytes('<ddd', wasClearAt, earliest, used)
          tail = entries
          heads[i] = head
          if not wasClearAt then
            tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
          elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
            tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
          elseif tail then
            tails[i] = tail
          end
        end
      end
    end

    if callsLeft > 0 then
      -- Making these functions costs as much as three calls, so it is done only in a batch that needs them.
      applyCall = applyCall or (function()
        -- The counter for the limit at an index of the batch. Its 'load' reads a key, and sets 'keyIndex' and 'used'.
        -- The other functions work on that key. After one of them has changed the key, it must be loaded again.
        local function counterAt(limitAt)
          local algorithm = batch[limitAt]
          if algorithm == 1 then
            -- sliding-window
            local size = batch[limitAt + 1]
            local window = batch[limitAt + 2]
            local hold = batch[limitAt + 3]
            local grain = batch[limitAt + 4]
            local maxEntryUnits = batch[limitAt + 5]
            local hitTime = now + hold
            local ttlStep = window > 8000 and window / 8 or 1000
            local used, wasClearAt, tail, newest, newestUnits, oldest
            local i
            local counter = {size = size, length = 6, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state, total = heads[i]
              used = 0
              if state and #state >= 32 and (#state - 32) % 12 == 0 then
                newest, newestUnits, oldest, total = unpackBytes('<dddd', state)
                if newest + window > now and newestUnits > 0 and total >= newestUnits and newestUnits % 1 + total % 1 == 0
                  and newest % 1 == 0 and newest < 140737488355328 and total >= 0 and total < 1e40 then
                  used, wasClearAt = total, newest + window
                  if oldest + window <= now then
                    -- Leave out the entries that have expired.
                    local entries = tail or tails[i] or stored[i]:sub(32 + 1)
                    tail, oldest, used = '', newest, newestUnits
                    for at = 1, #entries, 12 do
                      local time, units = unpackBytes('<i6I6', entries, at)
                      if time + window > now then
                        tail, oldest, used = entries:sub(at), time, max(newestUnits, total)
                        break
                      end
                      total = total - units
                    end
                  end
                end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              heads[i] = head
              if not wasClearAt then
                tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
              elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
              elseif tail then
                tails[i] = tail
              end
            end

            function counter.charge(cost)
              if not wasClearAt then
                newest, newestUnits, oldest = hitTime, 0, hitTime
              elseif hitTime > newest then
                -- The hit opens an entry in a new grain, or if the newest entry is full and the key is not in debt.
                if hitTime - hitTime % grain > newest or (newestUnits + cost > maxEntryUnits and used <= size) then
                  tail = (tail or tails[i] or stored[i]:sub(32 + 1)) .. packBytes('<i6I6', newest, min(newestUnits, 2^48 - 1))
                  newestUnits = 0
                elseif oldest == newest then
                  oldest = hitTime
                end
                newest = hitTime
              end
              local clearAt, head = newest + window, packBytes('<dddd', newest, newestUnits + cost, oldest, used + cost)
              save(clearAt, head)
            end

            -- A refund or a backfill edits a string of all live entries, the newest included. 'at' is an entry's first byte.
            local entries

            -- Sets 'entries'. Returns the place of the first entry that is not before 'time', or the place after the last.
            local function search(time)
              entries = wasClearAt and (tail or tails[i] or stored[i]:sub(32 + 1)) .. packBytes('<i6I6', newest, min(newestUnits, 2^48 - 1)) or ''
              local at = #entries + 1
              while at > 1 and unpackBytes('<i6I6', entries, at - 12) >= time do at = at - 12 end
              return at
            end

            -- Replaces 'count' entries by one, or by none if it would have no units.
            local function replace(at, count, time, units)
              local entry = units > 0 and packBytes('<i6I6', time, min(units, 2^48 - 1)) or ''
              entries = entries:sub(1, at - 1) .. entry .. entries:sub(at + count * 12)
            end

            local function inOneGrain(time, other)
              return time - time % grain == other - other % grain
            end

            local function mergeWithNext(at, maxUnits)
              if at < 1 or at + 12 > #entries then return false end
              local time, units = unpackBytes('<i6I6', entries, at)
              local nextTime, nextUnits = unpackBytes('<i6I6', entries, at + 12)
              if units + nextUnits > maxUnits or not inOneGrain(time, nextTime) then return false end
              replace(at, 2, nextTime, units + nextUnits)
              return true
            end

            local function mergeAround(at, maxUnits)
              if mergeWithNext(at - 12, maxUnits) then at = at - 12 end
              mergeWithNext(at, maxUnits)
            end

            local function saveEntries(total)
              if entries == '' then
                wasClearAt, tail = nil, nil
                return save(now, packBytes('<dddd', now, 0, now, 0))
              end
              oldest = unpackBytes('<i6I6', entries)
              newest, newestUnits = unpackBytes('<i6I6', entries, #entries - 12 + 1)
              local older = entries:sub(1, #entries - 12)
              if not wasClearAt or older ~= (tail or tails[i] or stored[i]:sub(32 + 1)) then tail = older end
              save(newest + window, packBytes('<dddd', newest, newestUnits, oldest, total))
            end

            function counter.timeUntil(units)
              if newestUnits > units then return wasClearAt end
              if used - units == 1 then return oldest + window end
              local older, left = tail or tails[i] or stored[i]:sub(32 + 1), used
              for at = 1, #older, 12 do
                local time, leaving = unpackBytes('<i6I6', older, at)
                left = left - leaving
                if left <= units then return time + window end
              end
              return wasClearAt
            end

            function counter.refund(units, clearAt)
              if not wasClearAt or clearAt <= now or clearAt <= newest then return end
              local chargedAt, left = clearAt - window, units
              -- Most refunds come straight after their charge. If that entry stays and cannot merge, only the head changes.
              if chargedAt == newest and units < newestUnits then
                local older, kept = tail or tails[i] or stored[i]:sub(32 + 1), newestUnits - units
                local time, held
                if older ~= '' then time, held = unpackBytes('<i6I6', older, #older - 12 + 1) end
                if not time or held + kept > maxEntryUnits or not inOneGrain(time, newest) then
                  return save(wasClearAt, packBytes('<dddd', newest, kept, oldest, used - units))
                end
              end
              local at = search(chargedAt)
              while left > 0 and at < #entries do
                local time, held = unpackBytes('<i6I6', entries, at)
                if not inOneGrain(time, chargedAt) then break end
                replace(at, 1, time, held - left)
                left = max(0, left - held)
              end
              if left == units then return end
              mergeAround(at, maxEntryUnits)
              saveEntries(used - (units - left))
            end

            function counter.backfill(units, clearAt)
              local time = min(now, clearAt - window)
              if wasClearAt and time + window <= newest then return now end
              local at = search(time)
              local nextTime, held
              if at < #entries then nextTime, held = unpackBytes('<i6I6', entries, at) end
              if nextTime == time then replace(at, 1, time, held + units) else replace(at, 0, time, units) end
              mergeAround(at, used > size and math.huge or maxEntryUnits)
              saveEntries(used + units)
              return time + window
            end

            return counter
          end
          if algorithm == 2 then
            -- token-bucket
            local size = batch[limitAt + 1]
            local ticksPerToken = batch[limitAt + 2]
            local ticksPerMs = batch[limitAt + 3]
            local scale = batch[limitAt + 4]
            local ttlStep = ticksPerToken / scale > 8000 and ticksPerToken / scale / 8 or 1000
            local used, wasClearAt, tail, time, spent, keptUntil
            local i
            local counter = {size = size, length = 5, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state = heads[i]
              time, spent = now, 0
              if state and #state == 24 then
                local written, missing, wasKeptUntil = unpackBytes('<ddd', state)
                if written % 1 == 0 and written < 140737488355328 and missing >= 0 and missing < 1e40 then
                  spent, wasClearAt = scale == 1 and missing or floor(missing * scale + 0.5), wasKeptUntil
                  if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
                  if spent < 0 then spent = 0 end
                end
              end
              used = ceil(spent / ticksPerToken)
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              do
                local clearAt = keptUntil
                heads[i] = head
                if not wasClearAt then
                  tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
                elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                  tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
                elseif tail then
                  tails[i] = tail
                end
              end
            end

            function counter.charge(cost)
              spent = spent + cost * ticksPerToken
              local waitMs = ceil(spent / ticksPerMs)
              local clearAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
              keptUntil = clearAt
              if ticksPerToken >= ticksPerMs * ttlStep / 2 and waitMs > 64 * ttlStep then
                local fillMs = size * ticksPerToken / ticksPerMs
                local latest = clearAt + floor(min(clearAt - time, fillMs) / 16)
                keptUntil = wasClearAt and wasClearAt >= clearAt and wasClearAt <= latest and wasClearAt or latest
              end
              local head = packBytes('<ddd', time, spent / scale, keptUntil)
              save(clearAt, head)
            end

            -- The ticks of an earlier charge that the refill has not yet given back.
            local function notRefilled(units, clearAt)
              return min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
            end

            local function addTicks(ticks)
              spent = max(0, spent + ticks)
              local waitMs = ceil(spent / ticksPerMs)
              local clearAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
              keptUntil = clearAt
              if ticksPerToken >= ticksPerMs * ttlStep / 2 and waitMs > 64 * ttlStep then
                local fillMs = size * ticksPerToken / ticksPerMs
                local latest = clearAt + floor(min(clearAt - time, fillMs) / 16)
                keptUntil = wasClearAt and wasClearAt >= clearAt and wasClearAt <= latest and wasClearAt or latest
              end
              local head = packBytes('<ddd', time, spent / scale, keptUntil)
              save(clearAt, head)
            end

            function counter.timeUntil(units)
              local waitMs = ceil(max(1, spent - units * ticksPerToken) / ticksPerMs)
              local clearAt = time + (waitMs < 1000000000000000 and waitMs or 1000000000000000)
              return clearAt
            end

            function counter.refund(units, clearAt)
              local owed = notRefilled(units, clearAt)
              if owed > 0 and spent > 0 then addTicks(-owed) end
            end

            function counter.backfill(units, clearAt)
              local owed = notRefilled(units, clearAt)
              if owed <= 0 then return now end
              addTicks(owed)
              return clearAt
            end

            return counter
          end
          if algorithm == 3 then
            -- fixed-window
            local size = batch[limitAt + 1]
            local window = batch[limitAt + 2]
            local aligned = batch[limitAt + 3]
            local ttlStep = 1000
            local used, wasClearAt, tail
            local i
            local counter = {size = size, length = 4, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state = heads[i]
              used = 0
              if state and #state == 16 then
                local endsAt, count = unpackBytes('<dd', state)
                if now < endsAt and count % 1 == 0
                  and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then
                  used, wasClearAt = count, endsAt
                end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              heads[i] = head
              if not wasClearAt then
                tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
              elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
              elseif tail then
                tails[i] = tail
              end
            end

            function counter.charge(cost)
              local clearAt = wasClearAt or (aligned == 1 and now - now % window or now) + window
              local head = packBytes('<dd', clearAt, used + cost)
              save(clearAt, head)
            end

            function counter.timeUntil(units)
              return wasClearAt
            end

            function counter.refund(units, clearAt)
              if wasClearAt == clearAt then save(clearAt, packBytes('<dd', clearAt, max(0, used - units))) end
            end

            function counter.backfill(units, clearAt)
              local endsAt = wasClearAt or min(clearAt, (aligned == 1 and now - now % window or now) + window)
              -- Two periods that overlap by half are the same period.
              if clearAt <= endsAt - window / 2 then return now end
              save(endsAt, packBytes('<dd', endsAt, used + units))
              return endsAt
            end

            return counter
          end
          if algorithm == 4 then
            -- sliding-window-counter
            local size = batch[limitAt + 1]
            local window = batch[limitAt + 2]
            local ttlStep = 1000
            local used, wasClearAt, tail, time, start, previous, current
            local i
            local counter = {size = size, length = 3, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state = heads[i]
              time, start, used, previous, current = now, now - now % window, 0, 0, 0
              if state and #state == 24 then
                local written, before, within = unpackBytes('<ddd', state)
                if written >= start - window and before >= 0 and within >= 0 and before % 1 + within % 1 == 0
                  and written % 1 == 0 and written < 140737488355328 and before + within >= 0 and before + within < 1e40 then
                  local wasStart = written - written % window
                  if written > now then time = written end
                  if wasStart < start then previous = within else start, previous, current = wasStart, before, within end
                  used, wasClearAt = current, wasStart + 2 * window
                  if previous > 0 then used = ceil(previous * (start + window - time) / window) + current end
                end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              heads[i] = head
              if not wasClearAt then
                tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
              elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
              elseif tail then
                tails[i] = tail
              end
            end

            function counter.charge(cost)
              local clearAt, head = start + 2 * window, packBytes('<ddd', time, previous, current + cost)
              save(clearAt, head)
            end

            function counter.timeUntil(units)
              if current <= units then return max(now + 1, start + window - floor((units - current) * window / previous)) end
              return max(now + 1, start + 2 * window - floor(units * window / current))
            end

            function counter.refund(units, clearAt)
              local windowsLeft = (clearAt - start) / window
              if windowsLeft == 2 and current > 0 then current = max(0, current - units)
              elseif windowsLeft == 1 and previous > 0 then previous = max(0, previous - units)
              else return end
              save(start + 2 * window, packBytes('<ddd', time, previous, current))
            end

            function counter.backfill(units, clearAt)
              local windowsLeft = min(2, (clearAt - start) / window)
              if windowsLeft == 2 then current = current + units
              elseif windowsLeft == 1 then previous = previous + units
              else return now end
              save(start + 2 * window, packBytes('<ddd', time, previous, current))
              return start + windowsLeft * window
            end

            return counter
          end
          if algorithm == 5 then
            -- sliding-window-log
            -- The corrections of one log. It remembers the nodes that it has read.
            local function correctionsOf(key, window)
              local corrections, nodes, top = {}, {}, 1
              while 16^top < 2 * window do top = top + 1 end

              -- The score of the node that covers a time, and the part of that node, from 1, which holds the time.
              local function locate(level, time)
                local part = floor(time / 16^(level - 1))
                return floor(part / 16) - level * 2^48, part % 16 + 1
              end

              local function read(score)
                if nodes[score] == nil then
                  local text = format('%d', score)
                  local node = call('ZRANGEBYSCORE', key, text, text)[1]
                  nodes[score] = node and #node == 136 and node or false
                end
                return nodes[score]
              end

              local function sumFrom(score, part)
                local node = part <= 16 and read(score)
                return node and unpackBytes('<d', node, 1 + 8 * part) or 0
              end

              -- Adds units in a part of a node. It can also forget what is in the later parts.
              local function update(score, part, units, clearLater)
                local node, sums = read(score), {}
                if node then
                  sums = {unpackBytes('<dddddddddddddddd', node, 1 + 8)}
                  call('ZREM', key, node)
                end
                for index = 1, 16 do
                  if index <= part then sums[index] = (sums[index] or 0) + units
                  elseif clearLater or not node then sums[index] = 0 end
                end
                nodes[score] = packBytes('<ddddddddddddddddd', score, unpack(sums, 1, 16))
                call('ZADD', key, format('%d', score), nodes[score])
              end

              local function remove(fromScore, toScore)
                call('ZREMRANGEBYSCORE', key, format('%d', fromScore), format('%d', toScore))
              end

              -- The sum of the corrections after a time. A log reaches into two nodes of the top level at most.
              function corrections.after(time)
                local sum = sumFrom(locate(top, time) + 1, 1)
                for level = 1, top do
                  local score, part = locate(level, time)
                  sum = sum + sumFrom(score, part + 1)
                end
                return sum
              end

              function corrections.add(time, units)
                for level = 1, top do
                  local score, part = locate(level, time)
                  update(score, part, units)
                end
              end

              -- Moves every correction after a time back to that time.
              function corrections.moveBackTo(time)
                local moved = sumFrom(locate(top, time) + 1, 1)
                for level = top, 1, -1 do
                  local score, part = locate(level, time)
                  local later = sumFrom(score, part + 1)
                  update(score, part, moved, true)
                  remove(score + 1, (0.5 - level) * 2^48)
                  moved = moved + later
                end
                nodes = {}
              end

              -- Removes the nodes that end before a time.
              function corrections.dropBefore(time)
                for level = 1, top do remove((-0.5 - level) * 2^48, locate(level, time) - 1) end
              end

              -- False if there is certainly no correction after a time.
              function corrections.existAfter(time)
                return call('ZRANGEBYSCORE', key, format('%d', (locate(1, time))), '-140737488355328', 'LIMIT', '0', '1')[1] ~= nil
              end

              return corrections
            end
            local size = batch[limitAt + 1]
            local window = batch[limitAt + 2]
            local hold = batch[limitAt + 3]
            local hitTime = now + hold
            local ttlStep = window > 8000 and window / 8 or 1000
            local used, wasClearAt, tail, key, newestMember, newest, newestUnits, total, oldest, hasExpired, corrections
            local i
            local counter = {size = size, length = 4, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              key, used, hasExpired, corrections = KEYS[i], 0, false, nil
              local found = redis.pcall('ZRANGE', key, '-1', '-1')
              if found.err and not found.err:find('WRONGTYPE') then error(found.err) end
              newestMember = found[1]
              if newestMember and #newestMember == 32 then
                local base
                newest, newestUnits, total, oldest, base = unpackBytes('<i6I6I7i6I7', newestMember)
                if base >= 2^52 then corrections = correctionsOf(key, window) end
                if oldest + window <= now then
                  local first = call('ZRANGEBYSCORE', key, format('%d', now - window + 1), '+inf', 'LIMIT', '0', '1')[1]
                  hasExpired, oldest = true, nil
                  if first and #first == 32 then
                    local time, units, firstTotal = unpackBytes('<i6I6I7i6I7', first)
                    oldest, base = time, firstTotal - units - (corrections and corrections.after(time) or 0)
                  end
                end
                if oldest and newest + window > now then used, wasClearAt = (total - base) % 2^52, newest + window end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              if not wasClearAt and call('EXISTS', key) == 1 then call('DEL', key) end
              -- ZADD comes before any removal, because Redis checks its memory limit only at a script's first write.
              call('ZADD', key, format('%d', newest), head)
              if wasClearAt == clearAt then call('ZREM', key, newestMember) end
              if wasClearAt and hasExpired then
                call('ZREMRANGEBYSCORE', key, corrections and '-140737488355328' or '-inf', format('%d', now - window))
                if corrections then corrections.dropBefore(now - window) end
              end
              if not wasClearAt or clearAt - clearAt % ttlStep > wasClearAt then
                call('PEXPIRE', key, format('%d', max(0, clearAt - clearAt % ttlStep + ttlStep - now) + ttlMargin))
              end
            end

            function counter.charge(cost)
              if not wasClearAt then
                newest, newestUnits, total, oldest, corrections = hitTime, 0, 0, hitTime, nil
              elseif hitTime > newest then
                newest, newestUnits = hitTime, 0
              end
              if corrections and hasExpired and not corrections.existAfter(now - window) then corrections = nil end
              local clearAt = newest + window
              local head = packBytes('<i6I6I7i6I7', newest, newestUnits + cost, (total + cost) % 2^52, oldest,
                ((total + cost) - (used + cost)) % 2^52 + (corrections and 2^52 or 0))
              save(clearAt, head)
            end

            -- The time, units and running total of a member, or nothing if it is not a hit.
            local function readHit(member)
              if member and #member == 32 then return unpackBytes('<i6I6I7i6I7', member) end
            end

            -- The first member from a time on, after skipping some.
            local function memberFrom(time, skipped)
              return call('ZRANGEBYSCORE', key, format('%d', time), '+inf', 'LIMIT', skipped, '1')[1]
            end

            local function addHit(time, units, runningTotal)
              call('ZADD', key, format('%d', time), packBytes('<i6I6I7i6I7', time, units, runningTotal % 2^52, 0, 0))
            end

            local function correctionsAfter(time)
              return corrections and corrections.after(time) or 0
            end

            local function rewriteAfter(time, change)
              local from = format('%d', time + 1)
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
                call('ZREMRANGEBYSCORE', key, '-inf', '-140737488355328')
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
              call('ZADD', key, format('%d', newest), packBytes('<i6I6I7i6I7', newest, units, total % 2^52, oldest,
                (total - used) % 2^52 + (corrections and 2^52 or 0)))
              call('PEXPIRE', key, format('%d', max(0, clearAt - clearAt % ttlStep + ttlStep - now) + ttlMargin))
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
                call('ZREMRANGEBYSCORE', key, corrections and '-140737488355328' or '-inf', format('%d', now - window))
                if corrections then corrections.dropBefore(now - window) end
              end
              if nextTime == time then call('ZREM', key, member) end
              if memberFrom(time + 1, '64') then
                correct(time, change)
              else
                rewriteAfter(time, change)
                runningTotal = runningTotal + change
              end
              if held + change > 0 then addHit(time, held + change, runningTotal) end
              used = used + change
              saveNewest()
            end

            function counter.timeUntil(units)
              if newestUnits > units then return wasClearAt end
              if used - units == 1 then return oldest + window end
              -- Search for the first hit with at most 'units' after it. Every hit has a unit at least, so it is not far.
              local found, low = newest, call('ZRANK', key, memberFrom(oldest, '0') or newestMember)
              local high = min(call('ZCARD', key) - 1, low + used - units)
              while low < high do
                local rank = floor((low + high) / 2)
                local text = format('%d', rank)
                local time, _, runningTotal = readHit(call('ZRANGE', key, text, text)[1])
                if time and (total - runningTotal + correctionsAfter(time)) % 2^52 <= units then
                  found, high = time, rank
                else
                  low = rank + 1
                end
              end
              return found + window
            end

            function counter.refund(units, clearAt)
              if wasClearAt and clearAt > now and clearAt > newest then addUnits(clearAt - window, -units) end
            end

            function counter.backfill(units, clearAt)
              local time = min(now, clearAt - window)
              if not wasClearAt then
                call('DEL', key)
                newest, total, hasExpired, corrections = time, 0, false, nil
              end
              if time + window <= newest then return now end
              addUnits(time, units)
              return time + window
            end

            return counter
          end
          if algorithm == 6 then
            -- calendar-quota
            local size = batch[limitAt + 1]
            local window = batch[limitAt + 2]
            local periodEnd = batch[limitAt + 3]
            local ttlStep = 1000
            local used, wasClearAt, tail
            local i
            local counter = {size = size, length = 4, keyIndex = 0, used = 0}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state = heads[i]
              used = 0
              if state and #state == 16 then
                local endsAt, count = unpackBytes('<dd', state)
                if now < endsAt and count % 1 == 0
                  and endsAt % 1 == 0 and endsAt < 140737488355328 and count >= 0 and count < 1e40 then
                  used, wasClearAt = count, endsAt
                end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              heads[i] = head
              if not wasClearAt then
                tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
              elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
              elseif tail then
                tails[i] = tail
              end
            end

            function counter.charge(cost)
              local clearAt = wasClearAt or periodEnd
              local head = packBytes('<dd', clearAt, used + cost)
              save(clearAt, head)
            end

            function counter.timeUntil(units)
              return wasClearAt
            end

            function counter.refund(units, clearAt)
              if wasClearAt == clearAt then save(clearAt, packBytes('<dd', clearAt, max(0, used - units))) end
            end

            function counter.backfill(units, clearAt)
              local endsAt = wasClearAt or min(clearAt, periodEnd)
              -- Two periods that overlap by half are the same period.
              if clearAt <= endsAt - window / 2 then return now end
              save(endsAt, packBytes('<dd', endsAt, used + units))
              return endsAt
            end

            return counter
          end
          if algorithm == 7 then
            -- concurrency
            local size = batch[limitAt + 1]
            local ttl = batch[limitAt + 2]
            local ttlStep = ttl > 8000 and ttl / 8 or 1000
            local used, wasClearAt, tail, earliest, entries
            local i
            local counter = {size = size, length = 3, keyIndex = 0, used = 0, holdsSlots = true}

            function counter.load(keyIndex)
              i, wasClearAt, tail = keyIndex, nil, nil
              local state = heads[i]
              used, entries = 0, ''
              if state and #state >= 24 and (#state - 24) % 20 == 0 then
                local latest, total
                latest, earliest, total = unpackBytes('<ddd', state)
                if now < latest and total % 1 == 0 and latest % 1 == 0 and latest < 140737488355328 and total >= 0 and total < 1e40 then
                  used, wasClearAt = total, latest
                  if total > 0 then entries = tail or tails[i] or stored[i]:sub(24 + 1) end
                  if not (now < earliest) then
                    -- Leave out the entries that have expired.
                    local live = {}
                    used, earliest = 0, latest
                    for at = 1, #entries, 20 do
                      local _, expiresAt, units = unpackBytes('<di6I6', entries, at)
                      if now < expiresAt then
                        live[#live + 1] = entries:sub(at, at + 19)
                        used, earliest = used + units, min(earliest, expiresAt)
                      end
                    end
                    entries = table.concat(live)
                  end
                end
              end
              counter.keyIndex, counter.used = i, used
            end

            local function save(clearAt, head)
              heads[i] = head
              if not wasClearAt then
                tails[i], expiries[i] = tail or '', clearAt - clearAt % ttlStep + ttlStep
              elseif expiries[i] or clearAt - clearAt % ttlStep > wasClearAt then
                tails[i], expiries[i] = tail or tails[i] or stored[i]:sub(#head + 1), clearAt - clearAt % ttlStep + ttlStep
              elseif tail then
                tails[i] = tail
              end
            end

            function counter.charge(cost, slot)
              local expiresAt = now + ttl
              if used == 0 or expiresAt < earliest then earliest = expiresAt end
              local clearAt = wasClearAt and wasClearAt > expiresAt and wasClearAt or expiresAt
              local head = packBytes('<ddd', clearAt, earliest, used + cost)
              tail = packBytes('<di6I6', slot, expiresAt, cost)
              if entries ~= '' then tail = entries .. tail end
              save(clearAt, head)
            end

            function counter.timeUntil(units)
              return now + 1000
            end

            function counter.refund(units, clearAt)
              -- Only a release gives slots back.
            end

            function counter.backfill(units, clearAt)
              return now
            end

            return counter
          end
        end

        -- A key's block and its record of offences. 'load' reads a key, and the other functions work on that key.
        local function newPenalty()
          local i, blockedUntil, offences, punished, pending, pendingUntil
          local penalty = {}

          function penalty.load(keyIndex)
            i = keyIndex
            local state = heads[i]
            if state and #state == 40 then
              blockedUntil, offences, punished, pending, pendingUntil = unpackBytes('<ddddd', state)
              if offences % 1 == 0 and offences >= 0
                and blockedUntil % 1 == 0 and blockedUntil < 140737488355328 and offences + pending >= 0 and offences + pending < 1e40 then
                if now >= blockedUntil + 86400000 then offences = 0 end
                if now >= pendingUntil then pending = 0 end
                return
              end
            end
            blockedUntil, offences, punished, pending, pendingUntil = -2^46, 0, 0, 0, 0
          end

          local function save()
            local offencesUntil = blockedUntil + (offences > 0 and 86400000 or 0)
            heads[i], tails[i] = packBytes('<ddddd', blockedUntil, offences, punished, pending, pendingUntil), ''
            expiries[i] = max(now, offencesUntil, pending > 0 and now + 60000 or 0)
          end

          function penalty.blockedMs()
            return blockedUntil > now and blockedUntil - now or 0
          end

          function penalty.block(durationMs)
            blockedUntil = max(blockedUntil, now + durationMs)
            save()
          end

          function penalty.admit(limitSet, cost)
            if not limitSet.provisional and punished ~= 1 then return end
            punished = 0
            if limitSet.provisional then pending, pendingUntil = pending + cost, now + 60000 end
            save()
          end

          function penalty.settle(cost)
            if pending <= 0 then return end
            pending = max(0, pending - cost)
            save()
          end

          function penalty.refuse(limitSet, shortfall)
            if (offences > 0 and punished == 1) or pending >= shortfall then return end
            offences, punished = offences + 1, 1
            blockedUntil = now + limitSet.lockoutMs[min(offences, #limitSet.lockoutMs)]
            save()
          end

          return penalty
        end

        local limitSets, penalty = {}

        local function limitSetAt(at)
          local counters, nextAt = {}, at + 4
          for index = 1, batch[at] do
            counters[index] = counterAt(nextAt)
            nextAt = nextAt + counters[index].length
          end
          local lockoutCount = batch[at + 1]
          local hasPenalty = withPenalties or lockoutCount > 0
          if hasPenalty and not penalty then penalty = newPenalty() end
          limitSets[at] = {
            counters = counters,
            hasPenalty = hasPenalty,
            lockoutMs = lockoutCount > 0 and {unpack(batch, nextAt, nextAt + lockoutCount - 1)},
            shadow = batch[at + 2],
            provisional = batch[at + 3],
          }
          return limitSets[at]
        end

        -- Loads the next keys into the penalty and the counters of a claim. Returns its limit set and its cost.
        local function loadClaim(claimAt)
          local at = batch[claimAt]
          local limitSet = limitSets[at] or limitSetAt(at)
          if limitSet.hasPenalty then
            use = use + 1
            penalty.load(uses and uses[use] or use)
          end
          local counters = limitSet.counters
          for index = 1, #counters do
            use = use + 1
            counters[index].load(uses and uses[use] or use)
          end
          return limitSet, batch[claimAt + 1]
        end

        local function startResult(charged, blockedMs)
          reply[replyLength + 1] = charged and -1 or 0
          reply[replyLength + 2] = blockedMs
          replyLength = replyLength + 2
        end

        -- 'needed' is the cost that has still to fit, or false. 'clearAt' replaces the counter's own, if it is given.
        local function addLimitResult(counter, needed, clearAt)
          local size, used, timeUntil = counter.size, counter.used, counter.timeUntil
          local resetAfterMs, retryAfterMs, nextUnitMs = 0, 0, 0
          if clearAt or used > 0 then resetAfterMs = (clearAt or timeUntil(0)) - now end
          if used > 0 and size > 0 then nextUnitMs = timeUntil((used < size and used or size) - 1) - now end
          if needed and (needed > size or size == 0) then
            retryAfterMs = -1
          elseif needed and used + needed > size then
            retryAfterMs = needed == 1 and nextUnitMs or timeUntil(size - needed) - now
          end
          reply[replyLength + 1] = size - used
          reply[replyLength + 2] = resetAfterMs
          reply[replyLength + 3] = retryAfterMs
          reply[replyLength + 4] = nextUnitMs
          replyLength = replyLength + 4
        end

        local NEVER_FITS = math.huge

        -- By how many units the loaded claim is too large. It fits if this is 0 or less.
        -- The second number leaves slots out, because a lack of them is no offence.
        local function shortfallOf(limitSet, cost)
          local counters, shortfall, rateShortfall = limitSet.counters, -NEVER_FITS, 0
          for index = 1, #counters do
            local size = counters[index].size
            if cost > size or size == 0 then return NEVER_FITS, 0 end
            local excess = counters[index].used + cost - size
            if excess > shortfall then shortfall = excess end
            if excess > rateShortfall and not counters[index].holdsSlots then rateShortfall = excess end
          end
          return shortfall, rateShortfall
        end

        local function blockedMsOf(limitSet)
          return limitSet.hasPenalty and penalty.blockedMs() or 0
        end

        -- Whether the claims all fit, apart from shadows. It leaves their keys to be used again.
        local function allFit(firstClaim, lastClaim)
          local firstUse, fit = use, true
          for claimAt = firstClaim, lastClaim, 2 do
            local limitSet, cost = loadClaim(claimAt)
            fit = fit and (limitSet.shadow or (shortfallOf(limitSet, cost) <= 0 and blockedMsOf(limitSet) == 0))
          end
          use = firstUse
          return fit
        end

        local function decide(firstClaim, lastClaim, consuming)
          local mayCharge = consuming and (firstClaim == lastClaim or allFit(firstClaim, lastClaim))
          for claimAt = firstClaim, lastClaim, 2 do
            local limitSet, cost = loadClaim(claimAt)
            local blockedMs, shortfall, rateShortfall = blockedMsOf(limitSet), shortfallOf(limitSet, cost)
            local charged = mayCharge and shortfall <= 0 and blockedMs == 0
            if limitSet.lockoutMs and charged then
              penalty.admit(limitSet, cost)
            elseif limitSet.lockoutMs and consuming and blockedMs == 0 and rateShortfall > 0 then
              penalty.refuse(limitSet, rateShortfall)
              blockedMs = penalty.blockedMs()
            end
            startResult(charged, blockedMs)
            local counters = limitSet.counters
            for index = 1, #counters do
              local counter = counters[index]
              if charged and cost > 0 then
                counter.charge(cost, counter.holdsSlots and slotIds[1] + slotIds[use])
                counter.load(counter.keyIndex)
              end
              addLimitResult(counter, not charged and cost)
            end
          end
        end

        local function adjust(limitSet, cost, operandsAt)
          local extra = batch[operandsAt] - cost
          for index, counter in ipairs(limitSet.counters) do
            local clearAt = batch[operandsAt + index]
            if extra > 0 and not counter.holdsSlots then counter.charge(extra) end
            if extra < 0 then counter.refund(-extra, clearAt) end
          end
          if limitSet.provisional and limitSet.lockoutMs then penalty.settle(cost) end
        end

        local function backfill(counter, units, clearAt)
          clearAt = clearAt > now and counter.backfill(units, clearAt) or now
          counter.load(counter.keyIndex)
          startResult(clearAt > now, 0)
          addLimitResult(counter, false, clearAt)
        end

        local function reset(limitSet)
          -- The claim's keys are the last ones used: its penalty, and one for each limit.
          for claimUse = use - #limitSet.counters, use do
            local i = uses and uses[claimUse] or claimUse
            call('DEL', KEYS[i])
            stored[i], heads[i], tails[i] = false, false, nil
          end
        end

        local function block(durationMs)
          penalty.block(durationMs)
          -- The blocks marker must last as long as the longest block.
          local ttl = format('%d', max(0, now + durationMs - now) + ttlMargin)
          if call('PTTL', KEYS[1]) < tonumber(ttl) then call('SET', KEYS[1], '1', 'PX', ttl) end
          reply[2] = 1
        end

        return function(run)
          local op, claimAt = batch[run + 1], run + 4
          if op == 1 or op == 2 then
            return decide(claimAt, run + batch[run + 3] - 2, op == 1)
          end
          local limitSet, cost = loadClaim(claimAt)
          local operandsAt = claimAt + 2
          if op == 3 then adjust(limitSet, cost, operandsAt)
          elseif op == 4 then backfill(limitSet.counters[1], cost, batch[operandsAt])
          elseif op == 5 then reset(limitSet)
          elseif op == 6 then block(batch[operandsAt]) end
        end
      end)()
      applyCall(run)
      callsLeft = callsLeft - 1
    end
  end
  run = run + batch[run + 3]
end

-- Write as little of each key as possible. Most keys of a batch share one TTL, which is formatted once.
local ttl, ttlExpiry
for i = 2, #KEYS - 1 do
  local head, tail = heads[i], tails[i]
  if not tail then
    if head ~= stored[i] then call('SETRANGE', KEYS[i], '0', head) end
  elseif not expiries[i] then
    call('SET', KEYS[i], head .. tail, 'KEEPTTL')
  else
    if expiries[i] ~= ttlExpiry then ttl, ttlExpiry = format('%d', max(0, expiries[i] - now) + ttlMargin), expiries[i] end
    call('SET', KEYS[i], head .. tail, 'PX', ttl)
  end
end
call('SET', KEYS[#KEYS], packBytes('<d', sequence) .. cmsgpack.pack(reply), 'PX', '3600000')
return reply
