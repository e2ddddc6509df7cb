import { ALGORITHMS, HAS_BLOCKS, LIMIT_LENGTH, OPS, PLAN_HEAD, RUN_HEAD } from '../wire.js';
import { twins } from './algorithms/index.js';
import { guardLua } from './penalty.js';
import { KEEP, keyIndex, load, parameters } from './state.js';
import { type LuaTwin, luaTtl } from './twin.js';

/** A twin's pieces as functions, for the limit at index `at` of the batch. */
const limitOf = (twin: LuaTwin): string => `
  ${parameters(twin, 'at')}
  local function keep(i, clearAt, head, wasClearAt, tail) ${twin.save ?? KEEP} end
  return {
    size = batch[at + 1],
    charge = function(i, cost)
      ${load(twin)}
      ${twin.charge}
      return used, clearAt, head, wasClearAt, tail
    end,
    drain = function(i, units)
      ${load(twin)}
      if used <= units then return used, now end
      ${twin.drain}
      return used, drainedAt
    end,
    credit = function(i, units, clearAt)
      ${load(twin)}
      ${twin.credit}
    end,
    backfill = function(i, units, clearAt)
      ${load(twin)}
      ${twin.backfill}
    end,
    save = keep,
  }`;

const PLANS = `
local function limitAt(at)
  ${ALGORITHMS.map((name, index) => `if batch[at] == ${index + 1} then ${limitOf(twins[name])} end`).join('\n')}
end

local plans, guard = {}

local function planAt(at)
  local limits, lockouts, flags = {}, batch[at + 1], batch[at + 2]
  for l = 1, batch[at] do limits[l] = limitAt(at + ${PLAN_HEAD} + (l - 1) * ${LIMIT_LENGTH}) end
  local lockoutAt = at + ${PLAN_HEAD} + #limits * ${LIMIT_LENGTH}
  plans[at] = {
    limits = limits,
    lockoutMs = lockouts > 0 and {spread(batch, lockoutAt, lockoutAt + lockouts - 1)},
    shadow = flags % 2 == 1,
    provisional = flags >= 2,
    hasGuard = guarded or lockouts > 0,
  }
  if plans[at].hasGuard and not guard then 
    guard = (${guardLua})(function(i, head, expiry) heads[i], tails[i], expiries[i] = head, '', expiry end)
  end
  return plans[at]
end

local function nextKey()
  k = k + 1
  return ${keyIndex('k')}
end`;

/** The twin of the memory store's `decide`. It tries every charge before it makes one, since a script cannot roll back. */
const DECIDE = `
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
  explain(claim, charged)
end

local function decide(first, last, charging)
  local claims, admitted = {}, charging
  for at = first, last, 2 do
    local claim = attempt(plans[batch[at]] or planAt(batch[at]), batch[at + 1], charging)
    claims[#claims + 1] = claim
    admitted = admitted and (claim.fits or claim.plan.shadow)
  end
  for _, claim in ipairs(claims) do conclude(claim, charging, admitted and claim.fits) end
end`;

const CHANGES = `
local function adjust(plan, cost, operands)
  local extra, guardIndex = batch[operands] - cost, plan.hasGuard and nextKey()
  if plan.provisional and plan.lockoutMs then guard.release(guardIndex, cost) end
  for l, limit in ipairs(plan.limits) do
    local i = nextKey()
    if extra > 0 then limit.save(i, select(2, limit.charge(i, extra)))
    elseif extra < 0 then limit.credit(i, -extra, batch[operands + l]) end
  end
end

local function backfill(plan, units, clearAt)
  if plan.hasGuard then nextKey() end
  local limit, i = plan.limits[1], nextKey()
  clearAt = clearAt > now and limit.backfill(i, units, clearAt) or now
  local used, nextUnitMs = limit.drain(i, 2^53), 0
  if used > 0 and limit.size > 0 then nextUnitMs = select(2, limit.drain(i, min(used, limit.size) - 1)) - now end
  reply[n + 1], reply[n + 2], n = clearAt > now and -1 or 0, 0, n + 2
  reply[n + 1], reply[n + 2], reply[n + 3], reply[n + 4], n = limit.size - used, clearAt - now, 0, nextUnitMs, n + 4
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
  local ttl = ${luaTtl('now + durationMs')}
  if call('PTTL', KEYS[1]) < tonumber(ttl) then call('SET', KEYS[1], '1', 'PX', ttl) end
  reply[2], k = ${HAS_BLOCKS}, k + #plan.limits
end`;

/** Lua for a function that makes the function for any one call of the run at `run`. Making it costs as much as three calls. */
export const GENERAL = `function()
${PLANS}
${DECIDE}
${CHANGES}
return function(run)
  local op, first = batch[run + 1], run + ${RUN_HEAD}
  if op <= ${OPS.peek} then return decide(first, first + batch[run + 3] - 1, op == ${OPS.consume}) end
  local plan = plans[batch[first]] or planAt(batch[first])
  if op == ${OPS.adjust} then adjust(plan, batch[first + 1], first + 2)
  elseif op == ${OPS.backfill} then backfill(plan, batch[first + 1], batch[first + 2])
  elseif op == ${OPS.reset} then reset(plan)
  else block(plan, batch[first + 2]) end
end
end`;
