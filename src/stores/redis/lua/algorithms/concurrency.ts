import { SLOT_WAIT_MS } from '../../../../limits/concurrency.js';
import type { ConcurrencyLimit } from '../../../../limits/limit.js';
import { isSane, type LuaAlgorithm } from '../algorithm.js';
import { currentTail } from '../state.js';
import { lua } from '../template.js';

const HEAD = "'<ddd'";
const HEAD_SIZE = 24;
const ENTRY = "'<di6I6'";
const ENTRY_SIZE = 20;

/** Reads `slot` and `cost`. Adds the slot to `entries`. */
const ADD = lua`
  local expiresAt = now + ttl
  if used == 0 or expiresAt < earliest then earliest = expiresAt end
  local clearAt = wasClearAt and wasClearAt > expiresAt and wasClearAt or expiresAt
  local head = packBytes(${HEAD}, clearAt, earliest, used + cost)
  tail = packBytes(${ENTRY}, slot, expiresAt, cost)
  if entries ~= '' then tail = entries .. tail end`;

/** Reads `slot`. Takes the slot out of `entries` and `used`, if it is there. Declares `at`, which is nil if not. */
export const REMOVE_SLOT = lua`
  local at, units
  if entries ~= '' then
    -- The oldest call is the likeliest to end, and reading its entry is quicker than a search.
    local firstSlot, _, firstUnits = unpackBytes(${ENTRY}, entries)
    if firstSlot == slot then
      at, units = 1, firstUnits
    else
      local id = packBytes('<d', slot)
      at = entries:find(id, 1, true)
      while at and at % ${ENTRY_SIZE} ~= 1 do at = entries:find(id, at + 1, true) end
      if at then _, _, units = unpackBytes(${ENTRY}, entries, at) end
    end
  end
  if at then
    used = used > units and used - units or 0
    entries = #entries == ${ENTRY_SIZE} and '' or entries:sub(1, at - 1) .. entries:sub(at + ${ENTRY_SIZE})
  end`;

/** Declares `clearAt` and `head`, and sets `tail`, for the key as {@link REMOVE_SLOT} has left it. */
export const KEEP_OTHER_SLOTS = lua`
  local clearAt, head = wasClearAt, packBytes(${HEAD}, wasClearAt, earliest, used)
  tail = entries`;

/**
 * The steps of `SharedSlots`. The head is a time by which all entries have expired, a time before which none does, and
 * the units of all entries. The tail has an entry for each call: its slot id, its expiry and its units.
 */
export const concurrencyLua: LuaAlgorithm<ConcurrencyLimit> = {
  parameters: ['ttl'],
  argumentsOf: ({ ttlMs }) => [ttlMs],
  ttlSpan: 'ttl',
  holdsSlots: true,
  variables: ['earliest', 'entries'],
  load: lua`
    local state = heads[i]
    used, entries = 0, ''
    if state and #state >= ${HEAD_SIZE} and (#state - ${HEAD_SIZE}) % ${ENTRY_SIZE} == 0 then
      local latest, total
      latest, earliest, total = unpackBytes(${HEAD}, state)
      if now < latest and total % 1 == 0 and ${isSane('latest', 'total')} then
        used, wasClearAt = total, latest
        if total > 0 then entries = ${currentTail(HEAD_SIZE)} end
        if not (now < earliest) then
          -- Leave out the entries that have expired.
          local live = {}
          used, earliest = 0, latest
          for at = 1, #entries, ${ENTRY_SIZE} do
            local _, expiresAt, units = unpackBytes(${ENTRY}, entries, at)
            if now < expiresAt then
              live[#live + 1] = entries:sub(at, at + ${ENTRY_SIZE - 1})
              used, earliest = used + units, min(earliest, expiresAt)
            end
          end
          entries = table.concat(live)
        end
      end
    end`,
  clearTime: `now + ${SLOT_WAIT_MS}`,
  charge: ADD,
  timeUntil: `return now + ${SLOT_WAIT_MS}`,
  refund: '-- Only a release gives slots back.',
  backfill: 'return now',
};
