import { LUA_OUTLIVES_TTL, type LuaTwin, luaTail, luaTtl } from '../../../limits/lua.js';

// String state is read with one MGET into `stored`, changed in `heads` and `tails`, and written at the end:
// once a key, however many hits it took.

export const READ_STATE = `
local stored = call('MGET', spread(KEYS))
local heads, tails, clearAts = {spread(stored)}, {}, {}
local order = ARGV[2] and cjson.decode(ARGV[2])`;

/** The index in KEYS of the batch's `use`th use of a key. */
export const keyIndex = (use: string): string => `(order and order[${use}] or ${use})`;

/** The usual `save`. A key gets a tail, if only an empty one, when it must be written whole. */
export const KEEP = `
heads[i] = head
if not wasClearAt then
  tails[i], clearAts[i] = '', clearAt
elseif tail or tails[i] or ${LUA_OUTLIVES_TTL} then
  tails[i], clearAts[i] = tail or ${luaTail('#head')}, clearAt
end`;

/** SETRANGE keeps the TTL and costs two thirds of SET. A batch's keys mostly share one TTL, which is formatted once. */
export const WRITE_STATE = `
local ttl, ttlClearAt
for i = 2, #stored do
  local head, tail = heads[i], tails[i]
  if tail then
    if clearAts[i] ~= ttlClearAt then ttl, ttlClearAt = ${luaTtl('clearAts[i]')}, clearAts[i] end
    call('SET', KEYS[i], head .. tail, 'PX', ttl)
  elseif head ~= stored[i] then
    call('SETRANGE', KEYS[i], '0', head)
  end
end`;

/** Starts a step of `twin` on the state at `i`. */
export const load = (twin: LuaTwin): string => `local state, tail = heads[i] ${twin.load}`;

/** Declares the twin's parameters, from the limit at index `at` of the batch. */
export const parameters = ({ parameters: names }: LuaTwin, at: string): string =>
  `local ${names.join(', ')} = ${names.map((_, index) => `batch[${at} + ${index + 2}]`).join(', ')}`;
