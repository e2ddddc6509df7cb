import { integer, lua } from './template.js';

// Keys that hold strings are read with one MGET, changed in Lua tables, and written at the end of the script.
// So a key is read once and written once, however many calls of the batch use it.

/** Declares `stored`, `heads`, `tails`, `expiries`, `uses`, `use` and `slotIds`. */
export const READ_STATE = lua`
  -- Each of these tables is indexed like KEYS.
  -- stored: the value that Redis holds, or false.
  -- heads: a string that starts with the key's current head, or false.
  -- tails: the rest of the value, if the key must be written whole.
  -- expiries: when the key must expire, if that has changed.
  local stored = call('MGET', unpack(KEYS))
  local heads, tails, expiries = {unpack(stored)}, {}, {}
  -- The calls use their keys in order. 'use' counts the uses so far, starting with the blocks marker.
  local uses, use = ARGV[2] and cjson.decode(ARGV[2]), 1
  local slotIds = ARGV[3] and cjson.decode(ARGV[3])`;

/** The index in KEYS for a use of a key. Reads `uses`. */
export const keyIndex = (use: string): string => `uses and uses[${use}] or ${use}`;

/** The slot id for a use of a key. Only for a claim that has one. Reads `slotIds`. */
export const slotId = (use: string): string => `slotIds[1] + slotIds[${use}]`;

/** The TTL of a key that must last until `time`. Reads `now` and `ttlMargin`. */
export const ttlUntil = (time: string): string => integer(`max(0, ${time} - now) + ttlMargin`);

/** Reads `clearAt` and `ttlStep`. A key expires at the next multiple of `ttlStep`, so most writes can keep its TTL. */
export const EXPIRY = 'clearAt - clearAt % ttlStep + ttlStep';

/** Whether `clearAt` is past the expiry that was set for `wasClearAt`. */
export const OUTLIVES_TTL = 'clearAt - clearAt % ttlStep > wasClearAt';

/** The tail of the key at `i`, after a head of `headSize` bytes. Reads `tail`, `tails` and `stored`. */
export const currentTail = (headSize: string | number): string => `tail or tails[i] or stored[i]:sub(${headSize} + 1)`;

/** The `save` of an algorithm that keeps a string. Reads `i`, `head`, `tail`, `clearAt`, `wasClearAt` and `ttlStep`. */
export const SAVE_STRING = lua`
  heads[i] = head
  if not wasClearAt then
    tails[i], expiries[i] = tail or '', ${EXPIRY}
  elseif expiries[i] or ${OUTLIVES_TTL} then
    tails[i], expiries[i] = ${currentTail('#head')}, ${EXPIRY}
  elseif tail then
    tails[i] = tail
  end`;

/** Reads what READ_STATE declares. */
export const WRITE_STATE = lua`
  -- Write as little of each key as possible. Most keys of a batch share one TTL, which is formatted once.
  local ttl, ttlExpiry
  for i = 2, #KEYS - 1 do
    local head, tail = heads[i], tails[i]
    if not tail then
      if head ~= stored[i] then call('SETRANGE', KEYS[i], '0', head) end
    elseif not expiries[i] then
      call('SET', KEYS[i], head .. tail, 'KEEPTTL')
    else
      if expiries[i] ~= ttlExpiry then ttl, ttlExpiry = ${ttlUntil('expiries[i]')}, expiries[i] end
      call('SET', KEYS[i], head .. tail, 'PX', ttl)
    end
  end`;
