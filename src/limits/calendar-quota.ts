import { DAY_MS } from '../common/duration.js';
import { checkOptions, oneOf, toFlag } from '../common/options.js';
import { escapeName } from '../common/text.js';
import { toAnchorMs } from './anchor.js';
import { CALENDAR_ANCHOR_MS, type CalendarUnit, periodAt } from './calendar.js';
import {
  baseLimit,
  type CalendarQuotaLimit,
  type Limit,
  type LimitOptions,
  type SoftOption,
  toSizing,
} from './limit.js';
import { PeriodCounter } from './period-counter.js';
import { timeZoneOf } from './time-zone.js';

/** Options of {@link calendarQuota}. */
export interface CalendarQuotaOptions extends LimitOptions, SoftOption {
  /** The most units in a period, from 0 to 10^12. */
  limit: number;
  /** The period. Without an `anchor`, weeks start on Monday. */
  per: CalendarUnit;
  /** An IANA time zone, such as `'America/New_York'`. `'UTC'` by default. */
  timeZone?: string;
  /**
   * Periods begin on this day and time of day, in `timeZone`. A month that is too short uses its last day. A changed
   * anchor applies once the current period ends. By default they begin at midnight, on Mondays or the first of the month.
   */
  anchor?: Date | string;
}

const USUAL_DAYS = { day: 1, week: 7, month: 30 };
/** The shortest period is three days under the usual: February, less an hour of daylight saving. */
const SHORTEST_SHARE = 0.9;

/** A quota that starts from 0 each day, week or month: the limit to bill by. */
export function calendarQuota(options: CalendarQuotaOptions): Limit {
  checkOptions('calendarQuota', options, ['limit', 'per', 'timeZone', 'anchor', 'soft', 'name']);
  const { timeZone = 'UTC', anchor } = options;
  const per = oneOf('per', options.per, ['day', 'week', 'month']);
  const sizing = toSizing(options.name, 'limit', options.limit, USUAL_DAYS[per] * DAY_MS);
  const zone = timeZoneOf(timeZone);
  const anchorMs = anchor === undefined ? CALENDAR_ANCHOR_MS : toAnchorMs(anchor, zone);
  // The zone as written, not as Intl names it: that differs between versions of Node, which must share state.
  const state = `${per}@${escapeName(timeZone.toLowerCase())}`;
  const soft = toFlag('soft', options.soft);
  return {
    ...baseLimit('calendar-quota', sizing, state, `${anchorMs}${soft ? 'soft' : ''}`),
    per,
    timeZone,
    anchorMs,
    soft,
  };
}

/** A period counter whose periods are the calendar's. */
export class CalendarQuota extends PeriodCounter {
  constructor(private readonly quota: CalendarQuotaLimit) {
    super(quota);
  }

  protected endOfPeriod(now: number): number {
    return periodAt(this.quota, now).endsAt;
  }

  override minSpanMs(units: number, cost: number): number {
    return super.minSpanMs(units, cost) * SHORTEST_SHARE;
  }
}
