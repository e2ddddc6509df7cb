import { DAY_MS } from '../common/duration.js';
import type { Rows } from '../limits/limit.js';
import { luaSane } from '../limits/lua.js';
import type { Claim } from './store.js';

// A key's guard is its block and its record of offences. It belongs to the limiter's name, not to a limit,
// so no change of tier or per-call limit gets round a block. Like an algorithm, it has a twin in Lua.

/** How long provisional charges excuse a refusal. Only those of a process that died stay unamended so long. */
const PENDING_MS = 60_000;

const BLOCKED_UNTIL = 0;
const OFFENCES = 1;
/** 1 from an offence until the next admission. */
const PUNISHED = 2;
const PENDING = 3;
const PENDING_UNTIL = 4;
const WIDTH = 5;

/** The guard's steps in memory. */
export const guard = {
  width: WIDTH,

  blockedMs({ cells }: Rows, row: number, now: number): number {
    return Math.max(0, cells[row * WIDTH + BLOCKED_UNTIL] - now);
  },

  offences({ cells }: Rows, row: number, now: number): number {
    return now < cells[row * WIDTH + BLOCKED_UNTIL] + DAY_MS ? cells[row * WIDTH + OFFENCES] : 0;
  },

  pending({ cells }: Rows, row: number, now: number): number {
    return now < cells[row * WIDTH + PENDING_UNTIL] ? cells[row * WIDTH + PENDING] : 0;
  },

  block(rows: Rows, row: number, now: number, durationMs: number): void {
    const at = forgetExpired(rows, row, now);
    rows.cells[at + BLOCKED_UNTIL] = Math.max(rows.cells[at + BLOCKED_UNTIL], now + durationMs);
  },

  /** Notes an admission under a lockout. */
  admit(rows: Rows, row: number, now: number, { limitSet, cost }: Claim): void {
    if (!limitSet.provisional && rows.cells[row * WIDTH + PUNISHED] === 0) return;
    const at = forgetExpired(rows, row, now);
    rows.cells[at + PUNISHED] = 0;
    if (!limitSet.provisional) return;
    rows.cells[at + PENDING] += cost;
    rows.cells[at + PENDING_UNTIL] = now + PENDING_MS;
  },

  /** Notes that a provisional charge has been adjusted. */
  release(rows: Rows, row: number, now: number, cost: number): void {
    const pending = guard.pending(rows, row, now);
    if (pending > 0) rows.cells[forgetExpired(rows, row, now) + PENDING] = Math.max(0, pending - cost);
  },

  /** Notes a refusal for want of `shortfall` units, and blocks the key if that is an offence. */
  refuse(rows: Rows, row: number, now: number, { limitSet }: Claim, shortfall: number): void {
    const offences = guard.offences(rows, row, now);
    const punished = offences > 0 && rows.cells[row * WIDTH + PUNISHED] === 1;
    if (punished || guard.pending(rows, row, now) >= shortfall) return;
    const at = forgetExpired(rows, row, now);
    rows.cells[at + BLOCKED_UNTIL] = now + limitSet.lockoutMs[Math.min(offences, limitSet.lockoutMs.length - 1)];
    rows.cells[at + OFFENCES] = offences + 1;
    rows.cells[at + PUNISHED] = 1;
  },
};

/** Readies a row for a write, and returns its first cell. */
function forgetExpired(rows: Rows, row: number, now: number): number {
  rows.cells[row * WIDTH + OFFENCES] = guard.offences(rows, row, now);
  rows.cells[row * WIDTH + PENDING] = guard.pending(rows, row, now);
  return row * WIDTH;
}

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
