import { MAX_WAIT_MS } from '../../../../limits/token-bucket.js';
import { type LuaTwin, luaSane } from '../twin.js';

const luaRefilledAt = (ticks: string): string => `
  local waitMs = ceil((${ticks}) / ticksPerMs)
  local refilledAt = time + (waitMs < ${MAX_WAIT_MS} and waitMs or ${MAX_WAIT_MS})`;

/** State: the time, what is spent, and when the bucket will be full, which its TTL covers. */
export const tokenBucketLua: LuaTwin = {
  parameters: ['ticksPerToken', 'ticksPerMs', 'scale'],
  span: 'ticksPerToken / scale',
  load: `
    local time, spent, wasClearAt = now, 0
    if state and #state == 24 then
      local written, owed, fullAt = unpack('<ddd', state)
      if ${luaSane('written', 'owed')} then
        spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
        if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
        if spent < 0 then spent = 0 end
      end
    end
    local used = ceil(spent / ticksPerToken)`,
  charge: `
    spent = spent + cost * ticksPerToken
    ${luaRefilledAt('spent')}
    local clearAt, head = refilledAt, pack('<ddd', time, spent / scale, refilledAt)`,
  drain: `
    ${luaRefilledAt('max(1, spent - units * ticksPerToken)')}
    local drainedAt = refilledAt`,
  backfill: `
    local owed = min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
    if owed <= 0 then return now end
    spent = spent + owed
    ${luaRefilledAt('spent')}
    keep(i, refilledAt, pack('<ddd', time, spent / scale, refilledAt), wasClearAt)
    return clearAt`,
  credit: `
    local owed = min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
    if owed <= 0 or spent == 0 then return end
    spent = max(0, spent - owed)
    ${luaRefilledAt('spent')}
    keep(i, refilledAt, pack('<ddd', time, spent / scale, refilledAt), wasClearAt)`,
};
