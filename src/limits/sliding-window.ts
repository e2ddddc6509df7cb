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
 * Never more than `limit` in any span of `window`, in bounded memory. This is what `'100/1m'` means.
 *
 * Up to a limit of 64 it is exact. Above that, hits in the same 1/64 of a window share an entry with the
 * newest one's time, so a hit can count for up to 1.6% longer than the window, and never shorter.
 */
export function slidingWindow(options: WindowOptions): Limit {
  return new SlidingWindow(windowSizing('slidingWindow', options));
}

const ENTRIES = 64;

/** A hit history that keeps to about 64 entries. */
export class SlidingWindow extends HitHistory {
  readonly algorithm: AlgorithmName = 'sliding-window';

  constructor(sizing: Sizing) {
    super(sizing, 'w', sizing.size <= ENTRIES ? 1 : Math.ceil(sizing.windowMs / ENTRIES));
  }

  luaCall(): (string | number)[] {
    return ['slidingWindow', this.windowMs, this.grainMs];
  }

  share(processes: number): Algorithm {
    return new SlidingWindow(this.sizing(processes));
  }
}

/**
 * The head is the newest entry's time and count, the oldest time and the total. The tail is the older entries,
 * oldest first, 12 bytes each. A hit that joins the newest entry reads and writes only the head.
 */
export const slidingWindowLua: LuaTwin = `function(window, grain)
  local HEAD, ENTRY, MOST = 32, 12, 2^48 - 1
  local horizon = now - window

  local function loadHead(i)
    local state = heads[KEYS[i]] or stored[i]
    if state and #state >= HEAD and (#state - HEAD) % ENTRY == 0 then
      local newest, count, oldest, total = unpack('<dddd', state)
      if newest > horizon and count > 0 and total >= count and ${luaSane('newest', 'total')} then
        return newest, count, oldest, total
      end
    end
  end

  -- The tail from its first live entry, with the oldest time and the total of what is left.
  local function dropExpired(tail, newest, count, total)
    for at = 1, #tail, ENTRY do
      local time, units = unpack('<i6I6', tail, at)
      if time > horizon then return tail:sub(at), time, total end
      total = total - units
    end
    return '', newest, count
  end

  local function charge(i, cost)
    local newest, count, oldest, used = loadHead(i)
    if not newest then return 0, now + window, pack('<dddd', now, cost, now, cost) end
    local time, tail = now > newest and now or newest, nil
    if oldest <= horizon then tail, oldest, used = dropExpired(tailOf(i, HEAD), newest, count, used) end
    if time - time % grain > newest then
      tail = (tail or tailOf(i, HEAD)) .. pack('<i6I6', newest, min(count, MOST))
      count = 0
    elseif oldest == newest then
      oldest = time
    end
    return used, time + window, pack('<dddd', time, count + cost, oldest, used + cost), newest + window, tail
  end

  local function drain(i, units)
    local newest, count, oldest, used = loadHead(i)
    if not newest then return 0, now end
    local tail
    if oldest <= horizon then tail, oldest, used = dropExpired(tailOf(i, HEAD), newest, count, used) end
    if used <= units then return used, now end
    if count <= units then
      tail = tail or tailOf(i, HEAD)
      local left = used
      for at = 1, #tail, ENTRY do
        local time, leaving = unpack('<i6I6', tail, at)
        left = left - leaving
        if left <= units then return used, time + window end
      end
    end
    return used, newest + window
  end

  local function credit(i, units, clearAt)
    local newest, count, _, total = loadHead(i)
    local chargedAt = clearAt - window
    if not newest or clearAt <= now or clearAt <= newest or chargedAt > newest then return end

    local entries = tailOf(i, HEAD) .. pack('<i6I6', newest, min(count, MOST))
    local at = #entries - ENTRY + 1
    while at > 1 and unpack('<i6', entries, at - ENTRY) >= chargedAt do at = at - ENTRY end
    local time, held = unpack('<i6I6', entries, at)
    if time - chargedAt >= grain then return end

    local returned = min(units, held)
    local entry = returned < held and pack('<i6I6', time, held - returned) or ''
    entries = entries:sub(1, at - 1) .. entry .. entries:sub(at + ENTRY)
    if entries == '' then return keep(i, now, pack('<dddd', now, 0, now, 0)) end
    time, count = unpack('<i6I6', entries, #entries - ENTRY + 1)
    local head = pack('<dddd', time, count, unpack('<i6', entries), total - returned)
    keep(i, time + window, head, newest + window, entries:sub(1, -ENTRY - 1))
  end

  return charge, drain, credit
end`;
