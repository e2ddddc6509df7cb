import { Cache } from '../common/cache.js';
import { DAY_MS } from '../common/duration.js';
import { checkOptions, oneOf, toFlag, wholeNumber } from '../common/options.js';
import { escapeName } from '../common/text.js';
import { toAnchorMs } from './anchor.js';
import { CALENDAR_ANCHOR_MS, type CalendarUnit, periodAt } from './calendar.js';
import {
  baseLimit,
  type CalendarQuotaLimit,
  type Limit,
  type LimitOptions,
  MAX_UNITS,
  type SoftOption,
  toSizing,
} from './limit.js';
import { PeriodCounter } from './period-counter.js';
import { type TimeZone, timeZoneOf } from './time-zone.js';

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

const OPTIONS = ['limit', 'per', 'anchor', 'soft', 'name', 'timeZone'];
const USUAL_DAYS = { day: 1, week: 7, month: 30 };
/** The shortest period is three days under the usual: February, less an hour of daylight saving. */
const SHORTEST_SHARE = 0.9;

/** A quota that starts from 0 each day, week or month: the limit to bill by. */
export function calendarQuota(options: CalendarQuotaOptions): Limit {
  checkOptions('calendarQuota', options, OPTIONS);
  const { anchor, timeZone = 'UTC' } = options;
  const { zone, name, per, windowMs, stateId } = familyOf(options.name, options.per, timeZone);
  return {
    algorithm: 'calendar-quota',
    name,
    size: wholeNumber('INVALID_LIMIT', 'limit', options.limit, 0, MAX_UNITS),
    windowMs,
    stateId,
    family: stateId,
    per,
    timeZone,
    anchorMs: anchor === undefined ? CALENDAR_ANCHOR_MS : toAnchorMs(anchor, zone),
    soft: toFlag('soft', options.soft),
  };
}

/** What the quotas of different customers have in common, checked. */
interface Family extends Pick<CalendarQuotaLimit, 'name' | 'per' | 'windowMs' | 'stateId'> {
  readonly zone: TimeZone;
}

/** By time zone. A program may build a quota for each request, and this is most of that work. */
const families = new Cache<Family[]>(1000);
const MAX_FAMILIES_A_ZONE = 8;

function familyOf(name: unknown, givenPer: unknown, timeZone: string): Family {
  const known = families.get(timeZone) ?? [];
  for (const family of known) if (family.per === givenPer && family.name === name) return family;
  const per = oneOf('per', givenPer, ['day', 'week', 'month']);
  const zone = timeZoneOf(timeZone);
  // The zone as written, not as Intl names it: that differs between versions of Node, which must share state.
  const state = `${per}@${escapeName(timeZone.toLowerCase())}`;
  const family = {
    ...baseLimit('calendar-quota', toSizing(name, 'limit', 0, USUAL_DAYS[per] * DAY_MS), state),
    per,
    zone,
  };
  families.set(timeZone, [family, ...known].slice(0, MAX_FAMILIES_A_ZONE));
  return family;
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
