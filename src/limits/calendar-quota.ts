import { DAY_MS } from '../common/duration.js';
import { checkOptions, oneOf } from '../common/options.js';
import { escapeName } from '../common/text.js';
import { type Calendar, type CalendarUnit, calendarOf } from './calendar.js';
import { PeriodCounter, periodCounterLua } from './fixed-window.js';
import { type Algorithm, type AlgorithmName, type Limit, type LimitOptions, type Sizing, toSizing } from './limit.js';
import type { LuaTwin } from './lua.js';

/** Options of {@link calendarQuota}. */
export interface CalendarQuotaOptions extends LimitOptions {
  /** The most units in a period, from 0 to 10^12. */
  limit: number;
  /** The period. Weeks start on Monday. */
  per: CalendarUnit;
  /** An IANA time zone, such as `'America/New_York'`. `'UTC'` by default. */
  timeZone?: string;
}

const USUAL_DAYS = { day: 1, week: 7, month: 30 };
/** The shortest period is three days under the usual: February, less an hour of daylight saving. */
const SHORTEST_SHARE = 0.9;

/** A quota that starts afresh at local midnight each day, week or month: the limit to bill by. */
export function calendarQuota(options: CalendarQuotaOptions): Limit {
  checkOptions('calendarQuota', options, ['limit', 'per', 'timeZone', 'name']);
  const { timeZone = 'UTC' } = options;
  const per = oneOf('per', options.per, ['day', 'week', 'month']);
  const sizing = toSizing(options.name, 'limit', options.limit, USUAL_DAYS[per] * DAY_MS);
  return new CalendarQuota(sizing, calendarOf(per, timeZone), timeZone);
}

/** A period counter whose periods are the calendar's. */
export class CalendarQuota extends PeriodCounter {
  readonly algorithm: AlgorithmName = 'calendar-quota';

  constructor(
    sizing: Sizing,
    readonly calendar: Calendar,
    readonly timeZone: string,
  ) {
    // The zone as written, not as Intl names it: that differs between versions of Node, which must share state.
    super(sizing, `${calendar.per}@${escapeName(timeZone.toLowerCase())}`);
  }

  protected endOfPeriod(now: number): number {
    return this.calendar.periodAt(now).endsAt;
  }

  luaArguments(now: number): number[] {
    const { startsAt, endsAt } = this.calendar.periodAt(now);
    return [startsAt, endsAt];
  }

  share(processes: number): Algorithm {
    return new CalendarQuota(this.sizing(processes), this.calendar, this.timeZone);
  }

  override leastSpanMs(units: number, cost: number): number {
    return super.leastSpanMs(units, cost) * SHORTEST_SHARE;
  }
}

/** Lua knows no time zones, so it is sent the period that should hold Redis's time, and asks again if it does not. */
export const calendarQuotaLua: LuaTwin = {
  parameters: ['periodStart', 'periodEnd'],
  requires: 'now >= periodStart and now < periodEnd',
  ...periodCounterLua('periodEnd'),
};
