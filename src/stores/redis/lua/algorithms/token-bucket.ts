import type { TokenBucketLimit } from '../../../../limits/limit.js';
import { MAX_WAIT_MS } from '../../../../limits/token-bucket.js';
import { isSane, type LuaAlgorithm } from '../algorithm.js';
import { SAVE_STRING } from '../state.js';
import { lua } from '../template.js';

/** Declares `clearAt`, the time at which `ticks` will have been refilled. */
const refill = (ticks: string): string => lua`
  local waitMs = ceil(${ticks} / ticksPerMs)
  local clearAt = time + (waitMs < ${MAX_WAIT_MS} and waitMs or ${MAX_WAIT_MS})`;

/**
 * Declares the `clearAt` and `head` for what is now `spent`, and sets `keptUntil`. In a slow bucket most hits move
 * `clearAt` past the TTL. So a key that is far from full is kept a sixteenth longer, which saves a fifth of a hit's work.
 */
const NEW_HEAD = lua`
  ${refill('spent')}
  keptUntil = clearAt
  if ticksPerToken >= ticksPerMs * ttlStep / 2 and waitMs > 64 * ttlStep then
    local fillMs = size * ticksPerToken / ticksPerMs
    local latest = clearAt + floor(min(clearAt - time, fillMs) / 16)
    keptUntil = wasClearAt and wasClearAt >= clearAt and wasClearAt <= latest and wasClearAt or latest
  end
  local head = packBytes('<ddd', time, spent / scale, keptUntil)`;

/** The steps of `TokenBucket`. The state is the last write's time, what was spent then, and a time that the TTL covers. */
export const tokenBucketLua: LuaAlgorithm<TokenBucketLimit> = {
  parameters: ['ticksPerToken', 'ticksPerMs', 'scale'],
  argumentsOf: ({ periodMs, ticksPerMs, scale }) => [periodMs * scale, ticksPerMs, scale],
  ttlSpan: 'ticksPerToken / scale',
  variables: ['time', 'spent', 'keptUntil'],
  load: lua`
    local state = heads[i]
    time, spent = now, 0
    if state and #state == 24 then
      local written, missing, wasKeptUntil = unpackBytes('<ddd', state)
      if ${isSane('written', 'missing')} then
        spent, wasClearAt = scale == 1 and missing or floor(missing * scale + 0.5), wasKeptUntil
        if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
        if spent < 0 then spent = 0 end
      end
    end
    used = ceil(spent / ticksPerToken)`,
  clearTime: `time + min(ceil(spent / ticksPerMs), ${MAX_WAIT_MS})`,
  charge: lua`
    spent = spent + cost * ticksPerToken
    ${NEW_HEAD}`,
  save: lua`
    do
      local clearAt = keptUntil
      ${SAVE_STRING}
    end`,
  helpers: lua`
    -- The ticks of an earlier charge that the refill has not yet given back.
    local function notRefilled(units, clearAt)
      return min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
    end

    local function addTicks(ticks)
      spent = max(0, spent + ticks)
      ${NEW_HEAD}
      save(clearAt, head)
    end`,
  timeUntil: lua`
    ${refill('max(1, spent - units * ticksPerToken)')}
    return clearAt`,
  refund: lua`
    local owed = notRefilled(units, clearAt)
    if owed > 0 and spent > 0 then addTicks(-owed) end`,
  backfill: lua`
    local owed = notRefilled(units, clearAt)
    if owed <= 0 then return now end
    addTicks(owed)
    return clearAt`,
};
