import { isSane, type LuaAlgorithm } from '../algorithm.js';
import { lua } from '../template.js';

/**
 * The steps of `PeriodCounter`. The state is the period's end and the units used. It reads the parameter `window`.
 * `endOfPeriod` is an expression for the end of a period that opens now.
 */
export function periodCounterLua(endOfPeriod: string): Omit<LuaAlgorithm, 'parameters' | 'argumentsOf'> {
  return {
    variables: [],
    load: lua`
      local state = heads[i]
      used = 0
      if state and #state == 16 then
        local endsAt, count = unpackBytes('<dd', state)
        if now < endsAt and count % 1 == 0
          and ${isSane('endsAt', 'count')} then
          used, wasClearAt = count, endsAt
        end
      end`,
    charge: lua`
      local clearAt = wasClearAt or ${endOfPeriod}
      local head = packBytes('<dd', clearAt, used + cost)`,
    timeUntil: 'return wasClearAt',
    refund: "if wasClearAt == clearAt then save(clearAt, packBytes('<dd', clearAt, max(0, used - units))) end",
    backfill: lua`
      local endsAt = wasClearAt or min(clearAt, ${endOfPeriod})
      -- Two periods that overlap by half are the same period.
      if clearAt <= endsAt - window / 2 then return now end
      save(endsAt, packBytes('<dd', endsAt, used + units))
      return endsAt`,
  };
}
