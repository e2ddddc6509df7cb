import { type LuaTwin, luaSane } from '../twin.js';

/** The twin of {@link PeriodCounter}, given Lua for `endOfPeriod`. State: the period's end and the units used. */
export function periodCounterLua(endOfPeriod: string): Omit<LuaTwin, 'parameters'> {
  return {
    load: `
      local used, wasClearAt = 0
      if state and #state == 16 then
        local endsAt, count = unpack('<dd', state)
        if now < endsAt and count % 1 == 0 and ${luaSane('endsAt', 'count')} then used, wasClearAt = count, endsAt end
      end`,
    charge: `
      local clearAt = wasClearAt or ${endOfPeriod}
      local head = pack('<dd', clearAt, used + cost)`,
    drain: `
      local drainedAt = wasClearAt`,
    backfill: `
      local endsAt = wasClearAt or min(clearAt, ${endOfPeriod})
      if clearAt <= endsAt - window / 2 then return now end
      keep(i, endsAt, pack('<dd', endsAt, used + units), wasClearAt)
      return endsAt`,
    credit: `
      if wasClearAt == clearAt then keep(i, clearAt, pack('<dd', clearAt, max(0, used - units)), wasClearAt) end`,
  };
}

export const fixedWindowLua: LuaTwin = {
  parameters: ['window', 'aligned'],
  ...periodCounterLua('(aligned == 1 and now - now % window or now) + window'),
};
