import { escapeName } from '../../common/text.js';
import type { Block } from '../call.js';

/** SCAN looks at about this many keys in each step, which takes Redis under a millisecond. */
const KEYS_A_STEP = 1000;

/** The cursor that starts and ends a scan. */
export const FIRST_CURSOR = '0';

/**
 * One step of the search for blocks. No index of them exists, so it scans for penalty keys.
 *
 * KEYS[1] is the shard's probe key, which shows how its keys start, a client's own prefix included. ARGV is the cursor,
 * and then the user's clock if there is one. It gives the next cursor, and for each block a name, a key and a wait.
 */
export const BLOCKS_SCRIPT = `
local root = KEYS[1]:sub(1, -#'probe' - 1)
local time = redis.call('TIME')
local now = tonumber(ARGV[2]) or time[1] * 1000 + math.floor(time[2] / 1000)
local step = redis.call('SCAN', ARGV[1], 'MATCH', root:gsub('%p', '\\\\%0') .. '*:guard:*', 'COUNT', '${KEYS_A_STEP}')
local reply = {step[1]}
for _, storedKey in ipairs(step[2]) do
  local name, key = storedKey:sub(#root + 1):match('^([^:{]+):guard:(.*)$')
  local state = name and redis.call('MGET', storedKey)[1]
  local waitMs = state and #state == 40 and struct.unpack('<d', state) - now or 0
  if waitMs > 0 and waitMs % 1 == 0 then
    reply[#reply + 1] = {name, key, waitMs}
  end
end
return reply`;

/** Reads the script's reply, and keeps the blocks under `names`. A client can be set to give strings as Buffers. */
export function blocksIn(reply: unknown, names: readonly string[]): { cursor: string; blocks: Block[] } {
  const [cursor, ...found] = reply as [unknown, ...unknown[][]];
  const byEscapedName = new Map(names.map((name) => [escapeName(name), name]));
  const blocks = found.flatMap(([escapedName, key, waitMs]) => {
    const name = byEscapedName.get(String(escapedName));
    return name === undefined ? [] : [{ name, key: String(key), retryAfterMs: Number(waitMs) }];
  });
  return { cursor: String(cursor), blocks };
}
