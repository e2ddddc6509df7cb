import { DAY_MS } from '../../../common/duration.js';
import { PENDING_MS } from '../../local/penalty.js';
import { isSane } from './algorithm.js';
import { lua } from './template.js';

const LAYOUT = "'<ddddd'";
const SIZE = 40;

/** The steps of `Penalties`. Reads `now`, and changes `heads`, `tails` and `expiries`. Declares `newPenalty`. */
export const PENALTY = lua`
  -- A key's block and its record of offences. 'load' reads a key, and the other functions work on that key.
  local function newPenalty()
    local i, blockedUntil, offences, punished, pending, pendingUntil
    local penalty = {}

    function penalty.load(keyIndex)
      i = keyIndex
      local state = heads[i]
      if state and #state == ${SIZE} then
        blockedUntil, offences, punished, pending, pendingUntil = unpackBytes(${LAYOUT}, state)
        if offences % 1 == 0 and offences >= 0
          and ${isSane('blockedUntil', 'offences + pending')} then
          if now >= blockedUntil + ${DAY_MS} then offences = 0 end
          if now >= pendingUntil then pending = 0 end
          return
        end
      end
      blockedUntil, offences, punished, pending, pendingUntil = -2^46, 0, 0, 0, 0
    end

    local function save()
      local offencesUntil = blockedUntil + (offences > 0 and ${DAY_MS} or 0)
      heads[i], tails[i] = packBytes(${LAYOUT}, blockedUntil, offences, punished, pending, pendingUntil), ''
      expiries[i] = max(now, offencesUntil, pending > 0 and now + ${PENDING_MS} or 0)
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
      if limitSet.provisional then pending, pendingUntil = pending + cost, now + ${PENDING_MS} end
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
  end`;
