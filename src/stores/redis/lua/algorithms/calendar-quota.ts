import { periodAt } from '../../../../limits/calendar.js';
import type { CalendarQuotaLimit } from '../../../../limits/limit.js';
import type { LuaAlgorithm } from '../algorithm.js';
import { periodCounterLua } from './period-counter.js';

/**
 * The steps of `CalendarQuota`. Lua knows no time zones, so Node sends the period that it expects Redis's time to be
 * in. If that is wrong, the script asks for the batch again.
 */
export const calendarQuotaLua: LuaAlgorithm<CalendarQuotaLimit> = {
  parameters: ['window', 'periodEnd'],
  argumentsOf: (limit, now) => [limit.windowMs, periodAt(limit, now).endsAt],
  validPeriod: periodAt,
  ...periodCounterLua('periodEnd'),
};
