import { createHash } from 'node:crypto';
import { twins } from '../../limits/twins.js';
import { guardLua } from '../guard.js';

// The one script behind every call. ./batch.ts writes its arguments and reads its reply, and describes both.

/** Reads the batch, the time and all string state, once. */
const PRELUDE = `
local KEYS, spread, call = KEYS, unpack, redis.call
local pack, unpack, floor, ceil, min = struct.pack, struct.unpack, math.floor, math.ceil, math.min

local now, guarded, plans, runs = spread(cjson.decode(ARGV[1]))
-- A test's clock may stand still while TTLs run.
local ttlMargin = now and 3600000 or 100
if not now then
  local time = call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end

local stored = call('MGET', spread(KEYS))
local hasBlocks = stored[1] and 1 or 0
if hasBlocks == 1 and not guarded then return {now, 1, 1} end
`;

/**
 * String state is changed in `heads` and `tails`, and written at the end: once a key, however many hits it took.
 * A TTL runs to the end of the second in which the state clears, so it need only be renewed when that second
 * changes. Until then SETRANGE overwrites the head, at two thirds of the price of SET.
 */
const WRITES = `
local heads, tails, clearAts = {}, {}, {}

-- Redis 7.2 would pass on a round number as 1e+8.
local function int(number) return string.format('%d', number) end

local function ttlFor(clearAt) return int(math.max(0, clearAt - clearAt % 1000 + 1000 - now) + ttlMargin) end

local function outgrows(clearAt, wasClearAt) return clearAt - clearAt % 1000 > wasClearAt end

local function tailOf(i, headSize) return tails[KEYS[i]] or stored[i]:sub(headSize + 1) end

local function keep(i, clearAt, head, wasClearAt, tail)
  local key = KEYS[i]
  heads[key] = head
  if not wasClearAt then
    tails[key], clearAts[key] = '', clearAt
  elseif tail or tails[key] or outgrows(clearAt, wasClearAt) then
    tails[key], clearAts[key] = tail or tailOf(i, #head), clearAt
  end
end
`;

const FLUSH = `
for key, head in pairs(heads) do
  local tail = tails[key]
  if tail then call('SET', key, head .. tail, 'PX', ttlFor(clearAts[key]))
  elseif head ~= '' then call('SETRANGE', key, '0', head) end
end
`;

/** Makes each plan's limits callable. Only the twins in use are made, which a lone call would otherwise pay for. */
const PLANS = `
local function twin(name, ...)
${Object.entries(twins)
  .map(([name, lua]) => `if name == '${name}' then return (${lua})(...) end`)
  .join('\n')}
end

local guard
for p, plan in ipairs(plans) do
  local limits, lockoutMs, shadow, provisional = spread(plan)
  for l, limit in ipairs(limits) do
    local charge, drain, credit, save = twin(spread(limit, 2))
    if not charge then return {now, hasBlocks, 1} end
    limits[l] = {size = limit[1], charge = charge, drain = drain, credit = credit, save = save or keep}
  end
  local hasGuard = guarded or #lockoutMs > 0
  if hasGuard and not guard then guard = (${guardLua})() end
  plans[p] = {limits = limits, lockoutMs = lockoutMs, shadow = shadow, provisional = provisional, hasGuard = hasGuard}
end

local reply, n = {now, hasBlocks, 0}, 3
-- The index of the last key that a call has taken.
local k = 1
`;

/** The twin of the memory store's `decide`. It tries every charge first, since a script cannot roll back. */
const DECIDE = `
local function explain(plan, cost, charged, blockedMs)
  reply[n + 1], reply[n + 2], n = charged and -1 or 0, blockedMs, n + 2
  for _, limit in ipairs(plan.limits) do
    k = k + 1
    local size, drain = limit.size, limit.drain
    local used, clearAt = drain(k, 0)
    local waitMs, nextUnitMs = 0, 0
    if used > 0 and size > 0 then nextUnitMs = select(2, drain(k, min(used, size) - 1)) - now end
    if cost > size or size == 0 then waitMs = -1
    elseif not charged and used + cost > size then
      waitMs = cost == 1 and nextUnitMs or select(2, drain(k, size - cost)) - now
    end
    reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4], n = size - used, clearAt - now, waitMs, nextUnitMs, n + 4
  end
end

local function decide(run, charging, scratch)
  local rooms, ends, as, bs, cs, leastRooms, blocks = spread(scratch)
  local first, admitted = k, charging
  local i, j = k, 0
  for c = 3, #run, 2 do
    local plan, cost = plans[run[c]], run[c + 1]
    local limits, blockedMs, leastRoom = plan.limits, 0, 2^53
    if plan.hasGuard then i = i + 1; blockedMs = guard.blockedMs(i) end
    for l = 1, #limits do
      local limit, used = limits[l]
      i, j = i + 1, j + 1
      if charging and cost > 0 then used, ends[j], as[j], bs[j], cs[j] = limit.charge(i, cost)
      else used, ends[j] = limit.drain(i, 0) end
      local room = limit.size - used
      rooms[j] = room
      if cost > limit.size or limit.size == 0 then room = -2^53 end
      if room < leastRoom then leastRoom = room end
    end
    leastRooms[c], blocks[c] = leastRoom, blockedMs
    if (blockedMs > 0 or leastRoom < cost) and not plan.shadow then admitted = false end
  end

  k, j = first, 0
  for c = 3, #run, 2 do
    local plan, cost, leastRoom, blockedMs = plans[run[c]], run[c + 1], leastRooms[c], blocks[c]
    local limits, fits = plan.limits, blockedMs == 0 and leastRoom >= cost
    local charged = admitted and fits
    local taken = charged and cost or 0
    if plan.hasGuard then
      k = k + 1
      if charged and #plan.lockoutMs > 0 then guard.admit(k, plan, cost)
      elseif charging and not fits and #plan.lockoutMs > 0 and blockedMs == 0 and leastRoom > -2^53 then
        guard.refuse(k, plan, cost - leastRoom)
        blockedMs = guard.blockedMs(k)
      end
    end
    if taken > 0 then
      for l = 1, #limits do limits[l].save(k + l, ends[j + l], as[j + l], bs[j + l], cs[j + l]) end
    end
    if fits and charged == charging and leastRoom > taken then
      for l = j + 1, j + #limits do reply[n + 1], reply[n + 2], n = rooms[l] - taken, ends[l] - now, n + 2 end
      k = k + #limits
    else
      explain(plan, cost, charged, blockedMs)
    end
    j = j + #limits
  end
end
`;

/** Runs the calls in order. */
const RUNS = `
local scratch
for _, run in ipairs(runs) do
  local count, op, plan, cost = run[1], run[2], plans[run[3]], run[4]
  local limits, guardKeys = plan.limits, plan.hasGuard and 1 or 0

  if op == 'consume' or op == 'peek' then
    -- One limit that admits with room to spare is most of all traffic, so it has a loop with no tables to fill.
    local plain = op == 'consume' and #run == 4 and #limits == 1 and cost > 0 and #plan.lockoutMs == 0
    local size, charge, save = limits[1].size, limits[1].charge, limits[1].save
    for _ = 1, count do
      local i, room = k + guardKeys + 1, 0
      if plain and (guardKeys == 0 or not (stored[i - 1] or heads[KEYS[i - 1]])) then
        local used, clearAt, a, b, c = charge(i, cost)
        room = size - used - cost
        if room > 0 then
          save(i, clearAt, a, b, c)
          reply[n + 1], reply[n + 2], n, k = room, clearAt - now, n + 2, i
        end
      end
      if room <= 0 then
        scratch = scratch or {{}, {}, {}, {}, {}, {}, {}}
        decide(run, op == 'consume', scratch)
      end
    end

  elseif op == 'amend' then
    local extra = run[5] - cost
    if plan.provisional and #plan.lockoutMs > 0 then guard.release(k + 1, cost) end
    k = k + guardKeys
    for l, limit in ipairs(limits) do
      k = k + 1
      if extra > 0 then limit.save(k, select(2, limit.charge(k, extra)))
      elseif extra < 0 then limit.credit(k, -extra, run[5 + l]) end
    end

  elseif op == 'reset' then
    for _ = 1, 1 + #limits do
      k = k + 1
      call('DEL', KEYS[k])
      heads[KEYS[k]], tails[KEYS[k]] = '', nil
    end

  elseif op == 'block' then
    guard.block(k + 1, run[5])
    local ttl = ttlFor(now + run[5])
    if call('PTTL', KEYS[1]) < tonumber(ttl) then call('SET', KEYS[1], '1', 'PX', ttl) end
    reply[2], k = 1, k + 1 + #limits
  end
end
`;

/** Decides a batch of calls. */
export const SCRIPT = `${PRELUDE}${WRITES}${PLANS}${DECIDE}${RUNS}${FLUSH}return reply`;
export const SCRIPT_SHA = createHash('sha1').update(SCRIPT).digest('hex');

/** Succeeds only where the script would: it writes, so a full or read-only server fails it. */
export const PROBE_SCRIPT = `
redis.call('SET', KEYS[1], redis.call('TIME')[1], 'PX', '1000')
redis.call('SETRANGE', KEYS[1], '0', redis.call('MGET', KEYS[1])[1])
return 1`;

/** Gives the server's id and the memory that it uses. */
export const MEMORY_SCRIPT = `
return {redis.call('INFO', 'server'):match('run_id:(%w+)'), tonumber(redis.call('INFO', 'memory'):match('used_memory:(%d+)'))}`;
