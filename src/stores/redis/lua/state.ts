import { LUA_OUTLIVES_TTL, type LuaTwin, luaExpiry, luaTail, luaTtl } from './twin.js';

// String state is read with one MGET into `stored`, changed in `heads` and `tails`, and written at the end:
// once a key, however many hits it took.

export const READ_STATE = `
local stored = call('MGET', spread(KEYS))
local heads, tails, expiries = {spread(stored)}, {}, {}
local order = ARGV[2] and cjson.decode(ARGV[2])`;

/** The index in KEYS of the batch's `use`th use of a key. */
export const keyIndex = (use: string): string => `(order and order[${use}] or ${use})`;

/** The usual `save`. A key gets a tail, if only an empty one, when it must be written whole. */
export const KEEP = `
heads[i] = head
if not wasClearAt then
  tails[i], expiries[i] = '', ${luaExpiry('clearAt')}
elseif expiries[i] or ${LUA_OUTLIVES_TTL} then
  tails[i], expiries[i] = tail or ${luaTail('#head')}, ${luaExpiry('clearAt')}
elseif tail then
  tails[i] = tail
end`;

/** The less of a key is written, the less it costs. A batch's keys mostly share one TTL, which is formatted once. */
export const WRITE_STATE = `
local ttl, ttlExpiry
for i = 2, #stored - 1 do
  local head, tail = heads[i], tails[i]
  if not tail then
    if head ~= stored[i] then call('SETRANGE', KEYS[i], '0', head) end
  elseif not expiries[i] then
    call('SET', KEYS[i], head .. tail, 'KEEPTTL')
  else
    if expiries[i] ~= ttlExpiry then ttl, ttlExpiry = ${luaTtl('expiries[i]')}, expiries[i] end
    call('SET', KEYS[i], head .. tail, 'PX', ttl)
  end
end`;

/** Starts a step of `twin` on the state at `i`. */
export const load = (twin: LuaTwin): string => `local state, tail = heads[i] ${twin.load}`;

/** Declares the twin's parameters and its `ttlStep`, a second at least, from the limit at index `at` of the batch. */
export const parameters = ({ parameters: names, span = '0' }: LuaTwin, at: string): string => `
  local ${names.join(', ')} = ${names.map((_, index) => `batch[${at} + ${index + 2}]`).join(', ')}
  local ttlStep = ${span} > 8000 and ${span} / 8 or 1000`;
