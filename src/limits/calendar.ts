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
let latest: { schedule: Schedule | undefined; period: Period } = {
  schedule: undefined,
  period: { startsAt: 0, endsAt: 0 },
};

/** The period that holds `now`. */
export function periodAt(schedule: Schedule, now: number): Period {
  const { period } = latest;
  if (latest.schedule === schedule && now >= period.startsAt && now < period.endsAt) return period;
  const zone = timeZoneOf(schedule.timeZone);
  const startOf = (index: number): number => zone.instantOf(wallStartOf(schedule, index));
  let index = Math.floor((now - schedule.anchorMs) / AVERAGE_MS[schedule.per]);
  let [startsAt, endsAt] = [startOf(index), startOf(index + 1)];
  while (now < startsAt) [startsAt, endsAt] = [startOf(--index), startsAt];
  while (now >= endsAt) [startsAt, endsAt] = [endsAt, startOf(++index + 1)];
  latest = { schedule, period: { startsAt, endsAt } };
  return latest.period;
}

/** The wall time at which the period begins that is `index` periods after the anchor's. */
function wallStartOf({ per, anchorMs }: Schedule, index: number): number {
  if (per !== 'month') return anchorMs + index * AVERAGE_MS[per];
  const anchor = new Date(anchorMs);
  const [year, month] = [anchor.getUTCFullYear(), anchor.getUTCMonth()];
  const intoMonthMs = anchorMs - Date.UTC(year, month);
  // A month that is too short uses its last day. Each month goes by the anchor, so the 31st comes back after February.
  const onLastDay = Date.UTC(year, month + index + 1, 0) + (intoMonthMs % DAY_MS);
  return Math.min(Date.UTC(year, month + index) + intoMonthMs, onLastDay);
}
