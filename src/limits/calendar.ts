import { DAY_MS } from '../common/duration.js';
import { timeZoneOf } from './time-zone.js';

/** A period of the calendar. */
export type CalendarUnit = 'day' | 'week' | 'month';

/** The instants from `startsAt` up to, but not including, `endsAt`. */
export interface Period {
  readonly startsAt: number;
  readonly endsAt: number;
}

/** When periods begin. */
export interface Schedule {
  readonly per: CalendarUnit;
  readonly timeZone: string;
  /** A wall time at which one period begins. The others begin on its day of the week or month, at its time of day. */
  readonly anchorMs: number;
}

/** Midnight on a Monday that is the first of a month. */
export const CALENDAR_ANCHOR_MS = Date.UTC(2001, 0, 1);

/** The average length of each period. */
const AVERAGE_MS = { day: DAY_MS, week: 7 * DAY_MS, month: (365.2425 / 12) * DAY_MS };

/** The last answer. Most programs have one schedule, and ask about the same period again and again. */
let latestSchedule: Schedule | undefined;
let latestPeriod: Period = { startsAt: 0, endsAt: 0 };

/** The period that holds `now`. */
export function periodAt(schedule: Schedule, now: number): Period {
  if (schedule === latestSchedule && now >= latestPeriod.startsAt && now < latestPeriod.endsAt) return latestPeriod;
  const zone = timeZoneOf(schedule.timeZone);
  let index = Math.floor((now - schedule.anchorMs) / AVERAGE_MS[schedule.per]);
  let startsAt = zone.instantOf(wallStartOf(schedule, index));
  while (now < startsAt) startsAt = zone.instantOf(wallStartOf(schedule, --index));
  let endsAt = startsAt;
  while (now >= endsAt) {
    startsAt = endsAt;
    endsAt = zone.instantOf(wallStartOf(schedule, ++index));
  }
  latestSchedule = schedule;
  latestPeriod = { startsAt, endsAt };
  return latestPeriod;
}

/** The wall time at which the period begins that is `index` periods after the anchor's. */
function wallStartOf({ per, anchorMs }: Schedule, index: number): number {
  if (per !== 'month') return anchorMs + index * AVERAGE_MS[per];
  const anchorDay = Math.floor(anchorMs / DAY_MS);
  const month = monthOf(anchorDay);
  // A month that is too short uses its last day. Each month goes by the anchor, so the 31st comes back after February.
  const day = Math.min(firstDayOf(month + index) + anchorDay - firstDayOf(month), firstDayOf(month + index + 1) - 1);
  return anchorMs + (day - anchorDay) * DAY_MS;
}

/** The month that holds a day. Both are counted from the start of 1970. */
function monthOf(day: number): number {
  const month = Math.round((day * DAY_MS) / AVERAGE_MS.month);
  return day < firstDayOf(month) ? month - 1 : month;
}

/** The Gregorian calendar repeats itself after 400 years. */
const CYCLE = { months: 4800, days: 146_097 };
/** The first day of each month of one cycle, filled in when needed. `Date.UTC` is too slow to ask for each customer. */
const firstDays = new Int32Array(CYCLE.months);

/** The first day of a month. Both are counted from the start of 1970. */
export function firstDayOf(month: number): number {
  const cycles = Math.floor(month / CYCLE.months);
  const inCycle = month - cycles * CYCLE.months;
  firstDays[inCycle] ||= Date.UTC(1970, inCycle) / DAY_MS;
  return cycles * CYCLE.days + firstDays[inCycle];
}
