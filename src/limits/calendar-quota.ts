import { DAY_MS } from '../common/duration.js';
import { checkOptions, oneOf, toFlag } from '../common/options.js';
import { escapeName } from '../common/text.js';
import { type Calendar, type CalendarUnit, calendarOf } from './calendar.js';
import {
  baseLimit,
  type CalendarQuotaLimit,
  type Limit,
  type LimitOptions,
  type SoftOption,
  toSizing,
} from './limit.js';
import { PeriodCounter } from './period-counter.js';

/** Options of {@link calendarQuota}. */
export interface CalendarQuotaOptions extends LimitOptions, SoftOption {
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

/** A quota that starts from 0 at local midnight each day, week or month: the limit to bill by. */
export function calendarQuota(options: CalendarQuotaOptions): Limit {
  checkOptions('calendarQuota', options, ['limit', 'per', 'timeZone', 'soft', 'name']);
  const { timeZone = 'UTC' } = options;
  const per = oneOf('per', options.per, ['day', 'week', 'month']);
  const sizing = toSizing(options.name, 'limit', options.limit, USUAL_DAYS[per] * DAY_MS);
  // Throws here for an unknown time zone.
  calendarOf(per, timeZone);
  // The zone as written, not as Intl names it: that differs between versions of Node, which must share state.
  const state = `${per}@${escapeName(timeZone.toLowerCase())}`;
  const soft = toFlag('soft', options.soft);
  return { ...baseLimit('calendar-quota', sizing, state, soft ? 'soft' : ''), per, timeZone, soft };
}

/** A period counter whose periods are the calendar's. */
export class CalendarQuota extends PeriodCounter {
  private readonly calendar: Calendar;

  constructor(limit: CalendarQuotaLimit) {
    super(limit);
    this.calendar = calendarOf(limit.per, limit.timeZone);
  }

  protected endOfPeriod(now: number): number {
    return this.calendar.periodAt(now).endsAt;
  }

  override minSpanMs(units: number, cost: number): number {
    return super.minSpanMs(units, cost) * SHORTEST_SHARE;
  }
}
