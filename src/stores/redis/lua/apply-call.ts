import { CHARGED, CLAIM, LIMIT_SET, NEVER, NOT_CHARGED, OPS, REPLY, RUN, STATUS } from '../wire.js';
import { counterLua } from './counter.js';
import { PENALTY } from './penalty.js';
import { keyIndex, slotId, ttlUntil } from './state.js';
import { lua, plus } from './template.js';

// The steps of stores/local/apply-call.ts, for any call. The loops in ./loop.ts are a faster way for the usual ones.

/** Reads `batch`, `withPenalties`, `counterAt` and `newPenalty`. Advances `use`. Declares `penalty` and `loadClaim`. */
const CLAIMS = lua`
  local limitSets, penalty = {}

  local function limitSetAt(at)
    local counters, nextAt = {}, at + ${LIMIT_SET.limits}
    for index = 1, batch[${plus('at', LIMIT_SET.limitCount)}] do
      counters[index] = counterAt(nextAt)
      nextAt = nextAt + counters[index].length
    end
    local lockoutCount = batch[at + ${LIMIT_SET.lockoutCount}]
    local hasPenalty = withPenalties or lockoutCount > 0
    if hasPenalty and not penalty then penalty = newPenalty() end
    limitSets[at] = {
      counters = counters,
      hasPenalty = hasPenalty,
      lockoutMs = lockoutCount > 0 and {unpack(batch, nextAt, nextAt + lockoutCount - 1)},
      shadow = batch[at + ${LIMIT_SET.shadow}],
      provisional = batch[at + ${LIMIT_SET.provisional}],
    }
    return limitSets[at]
  end

  -- Loads the next keys into the penalty and the counters of a claim. Returns its limit set and its cost.
  local function loadClaim(claimAt)
    local at = batch[${plus('claimAt', CLAIM.limitSet)}]
    local limitSet = limitSets[at] or limitSetAt(at)
    if limitSet.hasPenalty then
      use = use + 1
      penalty.load(${keyIndex('use')})
    end
    local counters = limitSet.counters
    for index = 1, #counters do
      use = use + 1
      counters[index].load(${keyIndex('use')})
    end
    return limitSet, batch[claimAt + ${CLAIM.cost}]
  end`;

/** Advances `reply` and `replyLength`. Declares `startResult` and `addLimitResult`, which give a full result. */
const RESULTS = lua`
  local function startResult(charged, blockedMs)
    reply[replyLength + 1] = charged and ${CHARGED} or ${NOT_CHARGED}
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
      retryAfterMs = ${NEVER}
    elseif needed and used + needed > size then
      retryAfterMs = needed == 1 and nextUnitMs or timeUntil(size - needed) - now
    end
    reply[replyLength + 1] = size - used
    reply[replyLength + 2] = resetAfterMs
    reply[replyLength + 3] = retryAfterMs
    reply[replyLength + 4] = nextUnitMs
    replyLength = replyLength + 4
  end`;

/** Reads what CLAIMS and RESULTS declare. Declares `decide`. */
const DECIDE = lua`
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
    for claimAt = firstClaim, lastClaim, ${CLAIM.length} do
      local limitSet, cost = loadClaim(claimAt)
      fit = fit and (limitSet.shadow or (shortfallOf(limitSet, cost) <= 0 and blockedMsOf(limitSet) == 0))
    end
    use = firstUse
    return fit
  end

  local function decide(firstClaim, lastClaim, consuming)
    local mayCharge = consuming and (firstClaim == lastClaim or allFit(firstClaim, lastClaim))
    for claimAt = firstClaim, lastClaim, ${CLAIM.length} do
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
          counter.charge(cost, counter.holdsSlots and ${slotId('use')})
          counter.load(counter.keyIndex)
        end
        addLimitResult(counter, not charged and cost)
      end
    end
  end`;

/** Reads what CLAIMS and RESULTS declare. Declares a function for each other kind of call, whose claim is loaded. */
const CHANGES = lua`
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
      local i = ${keyIndex('claimUse')}
      call('DEL', KEYS[i])
      stored[i], heads[i], tails[i] = false, false, nil
    end
  end

  local function block(durationMs)
    penalty.block(durationMs)
    -- The blocks marker must last as long as the longest block.
    local ttl = ${ttlUntil('now + durationMs')}
    if call('PTTL', KEYS[1]) < tonumber(ttl) then call('SET', KEYS[1], '1', 'PX', ttl) end
    reply[${REPLY.status}] = ${STATUS.hasBlocks}
  end`;

/** The body of a Lua function that returns `applyCall(run)`, which applies the next call of a run. */
export function applyCallLua(): string {
  return lua`
    ${[counterLua(), PENALTY, CLAIMS, RESULTS, DECIDE, CHANGES].join('\n\n')}

    return function(run)
      local op, claimAt = batch[run + ${RUN.op}], run + ${RUN.claims}
      if op == ${OPS.consume} or op == ${OPS.peek} then
        return decide(claimAt, run + batch[run + ${RUN.length}] - ${CLAIM.length}, op == ${OPS.consume})
      end
      local limitSet, cost = loadClaim(claimAt)
      local operandsAt = claimAt + ${CLAIM.length}
      if op == ${OPS.adjust} then adjust(limitSet, cost, operandsAt)
      elseif op == ${OPS.backfill} then backfill(limitSet.counters[1], cost, batch[operandsAt])
      elseif op == ${OPS.reset} then reset(limitSet)
      elseif op == ${OPS.block} then block(batch[operandsAt]) end
    end`;
}
