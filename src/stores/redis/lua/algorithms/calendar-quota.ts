import type { LuaTwin } from '../twin.js';
import { periodCounterLua } from './fixed-window.js';

/** Lua knows no time zones, so it is sent the period that should hold Redis's time, and asks again if it does not. */
export const calendarQuotaLua: LuaTwin = {
  parameters: ['periodStart', 'periodEnd', 'window'],
  requires: 'now >= periodStart and now < periodEnd',
  ...periodCounterLua('periodEnd'),
};
