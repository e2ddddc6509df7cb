import { createHash } from 'node:crypto';
import { RECEIPT_TTL_MS } from '../remote/backend.js';
import { twins } from './lua/algorithms/index.js';
import { GENERAL } from './lua/general.js';
import { loopFor } from './lua/loop.js';
import { parameters, READ_STATE, WRITE_STATE } from './lua/state.js';
import {
  ALGORITHMS,
  HAS_BLOCKS,
  LIMIT_LENGTH,
  NOT_APPLIED,
  PLAN_HEAD,
  RUN_HEAD,
  type Shape,
  WANTED_AGAIN,
} from './wire.js';

/** A script, and the name that Redis caches it by. */
export interface Script {
  readonly source: string;
  readonly sha: string;
}

const requirements = ALGORITHMS.map((name, index) => {
  const twin = twins[name];
  if (twin.requires === undefined) return '';
  return `if batch[at] == ${index + 1} then ${parameters(twin, 'at')} suits = suits and ${twin.requires} end`;
});

/** Reads the batch, the time and the state, and before anything is written asks again for a batch that will not do. */
const OPENING = `
local KEYS, spread, call, pack, unpack = KEYS, unpack, redis.call, struct.pack, struct.unpack
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local batch = cjson.decode(ARGV[1])
local now, guarded, run = batch[1], batch[2], batch[3]
-- A test's clock may stand still while TTLs run.
local ttlMargin = now and 3600000 or 100
if not now then
  local time = call('TIME')
  now = time[1] * 1000 + floor(time[2] / 1000)
end
${READ_STATE}

local status = stored[1] and ${HAS_BLOCKS} or 0
local sequence, deadline, receipt = batch[4], batch[5], stored[#KEYS]
if receipt and #receipt >= 8 then
  local latest = unpack('<d', receipt)
  if latest == sequence and #receipt > 8 then
    local reply = cmsgpack.unpack(receipt:sub(9))
    reply[1], reply[2] = now, status
    return reply
  end
  if latest >= sequence then return {now, status + ${NOT_APPLIED}} end
end
if now > deadline then
  call('SET', KEYS[#KEYS], pack('<d', sequence), 'PX', '${RECEIPT_TTL_MS}')
  return {now, status + ${NOT_APPLIED}}
end
local suits, limitSet = guarded or status == 0, 6
while limitSet < run do
  local limitsEnd = limitSet + ${PLAN_HEAD} + batch[limitSet] * ${LIMIT_LENGTH}
  for at = limitSet + ${PLAN_HEAD}, limitsEnd - 1, ${LIMIT_LENGTH} do ${requirements.join(' ')} end
  limitSet = limitsEnd + batch[limitSet + 1]
end
if not suits then return {now, status + ${WANTED_AGAIN}} end`;

/** Puts each run to its loop, if it has one, and each call that the loop stops at to the general code. */
const runs = (loops: readonly Shape[]): string => `
-- n is the reply's length, and k counts the uses of keys.
local reply, n, k, general = {now, status, now, nil, nil}, 3, 1
while batch[run] do
  local count, op, loop = batch[run], batch[run + 1], batch[run + 2]
  while count > 0 do
    if ${loops.map((shape, index) => `loop == ${index + 1} then ${loopFor(shape)}`).join('\nelseif ')}
    end
    if count > 0 then
      general = general or (${GENERAL})()
      general(run)
      count = count - 1
    end
  end
  run = run + ${RUN_HEAD} + batch[run + 3]
end`;

function assemble(...shapes: Shape[]): Script {
  const loops = [...ALGORITHMS.map((name) => [[name]]), ...shapes];
  const source =
    `${OPENING}${runs(loops)}${WRITE_STATE}\ncall('SET', KEYS[#KEYS], pack('<d', sequence) .. cmsgpack.pack(reply), 'PX', '${RECEIPT_TTL_MS}')\nreturn reply`.replace(
      /\n\s+/g,
      '\n',
    );
  return { source, sha: createHash('sha1').update(source).digest('hex') };
}

/** Redis before 7.4 never drops a script, so only this many shapes get one, of up to this many limits. */
const MAX_SHAPES = 16;
export const MAX_LIMITS_IN_A_LOOP = 6;

const scripts = new Map<string, Script>();

/** The script that decides a batch, as ./wire.ts describes. It has a loop for each algorithm alone. */
export const SCRIPT = assemble();

/** The same script with a loop for `shape` too, unless there are too many such scripts already. */
export function scriptFor(shape: Shape): Script | undefined {
  const id = shape.join(' ');
  if (!scripts.has(id) && scripts.size < MAX_SHAPES) scripts.set(id, assemble(shape));
  return scripts.get(id);
}

/** Succeeds only where the script would: it writes, so a full or read-only server fails it. */
export const PROBE_SCRIPT = `
redis.call('SET', KEYS[1], redis.call('TIME')[1], 'PX', '1000')
redis.call('SETRANGE', KEYS[1], '0', redis.call('MGET', KEYS[1])[1])
return 1`;

/** Gives the server's id and the memory that it uses. */
export const MEMORY_SCRIPT = `
return {redis.call('INFO', 'server'):match('run_id:(%w+)'), tonumber(redis.call('INFO', 'memory'):match('used_memory:(%d+)'))}`;
