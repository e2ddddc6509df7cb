import { DAY_MS } from '../../../common/duration.js';
import { PENDING_MS } from '../../local/penalty.js';
import { luaSane } from './twin.js';

/** The same steps in Lua, on the guard at KEYS[i]. It sees what a `LuaTwin` does, and is given the function that writes. */
export const guardLua = `function(write)
  local function load(i)
    local state = heads[i]
    if state and #state == 40 then
      local blockedUntil, offences, punished, pending, pendingUntil = unpack('<ddddd', state)
      if ${luaSane('blockedUntil', 'offences + pending')} and offences % 1 == 0 and offences >= 0 then
        if now >= blockedUntil + ${DAY_MS} then offences = 0 end
        return blockedUntil, offences, punished, now < pendingUntil and pending or 0, pendingUntil
      end
    end
    return -2^46, 0, 0, 0, 0
  end

  local function save(i, blockedUntil, offences, punished, pending, pendingUntil)
    local keepUntil = max(now, blockedUntil + (offences > 0 and ${DAY_MS} or 0), pending > 0 and now + ${PENDING_MS} or 0)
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

  function guard.admit(i, limitSet, cost)
    local blockedUntil, offences, punished, pending, pendingUntil = load(i)
    if limitSet.provisional then save(i, blockedUntil, offences, 0, pending + cost, now + ${PENDING_MS})
    elseif punished == 1 then save(i, blockedUntil, offences, 0, pending, pendingUntil) end
  end

  function guard.release(i, cost)
    local blockedUntil, offences, punished, pending, pendingUntil = load(i)
    if pending > 0 then save(i, blockedUntil, offences, punished, pending - min(pending, cost), pendingUntil) end
  end

  function guard.refuse(i, limitSet, shortfall)
    local _, offences, punished, pending, pendingUntil = load(i)
    if (offences > 0 and punished == 1) or pending >= shortfall then return end
    save(i, now + limitSet.lockoutMs[min(offences + 1, #limitSet.lockoutMs)], offences + 1, 1, pending, pendingUntil)
  end

  return guard
end`;
