import { Cache } from '../common/cache.js';
import { DAY_MS } from '../common/duration.js';
import { invalid } from '../common/errors.js';

/** A period of the calendar. Weeks start on Monday. */
export type CalendarUnit = 'day' | 'week' | 'month';

/** The instants from `startsAt` up to, but not including, `endsAt`. */
export interface Period {
  readonly startsAt: number;
  readonly endsAt: number;
}

/** No time zone is this far from UTC. */
const WIDEST_OFFSET_MS = DAY_MS;
const calendars = new Cache<Calendar>(2000);

/** The calendar of `per` in `timeZone`. Shared, so that a limit built for each request reuses its boundaries. */
export function calendarOf(per: CalendarUnit, timeZone: unknown): Calendar {
  if (typeof timeZone !== 'string') throw unknownZone(timeZone);
  const id = `${per} ${timeZone}`;
  let calendar = calendars.get(id);
  if (calendar === undefined) {
    calendar = new Calendar(per, dateFormat(timeZone));
    calendars.set(id, calendar);
  }
  return calendar;
}

function dateFormat(timeZone: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en-US', { timeZone, year: 'numeric', month: 'numeric', day: 'numeric' });
  } catch {
    throw unknownZone(timeZone);
  }
}

function unknownZone(timeZone: unknown): Error {
  return invalid('INVALID_OPTION', 'timeZone', timeZone, "Pass an IANA name, such as 'Europe/Berlin' or 'UTC'.");
}

/** Finds the day, week or month around an instant. Local dates are held as the UTC midnight of the same date. */
export class Calendar {
  #latest: Period = { startsAt: 0, endsAt: 0 };

  constructor(
    readonly per: CalendarUnit,
    private readonly format: Intl.DateTimeFormat,
  ) {}

  /** The period that holds `now`. Worked out once a period. */
  periodAt(now: number): Period {
    if (now < this.#latest.startsAt || now >= this.#latest.endsAt) {
      const [first, next] = this.#firstDates(new Date(this.#dateAt(now)));
      this.#latest = {
        startsAt: this.#dawnOf(first, first - WIDEST_OFFSET_MS, Math.min(now, first + WIDEST_OFFSET_MS)),
        endsAt: this.#dawnOf(next, Math.max(now, next - WIDEST_OFFSET_MS), next + WIDEST_OFFSET_MS),
      };
    }
    return this.#latest;
  }

  /** The first dates of the period that holds `date`, and of the next. */
  #firstDates(date: Date): [number, number] {
    if (this.per === 'month') {
      const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
      return [Date.UTC(year, month), Date.UTC(year, month + 1)];
    }
    const [daysIn, days] = this.per === 'week' ? [(date.getUTCDay() + 6) % 7, 7] : [0, 1];
    const first = date.getTime() - daysIn * DAY_MS;
    return [first, first + days * DAY_MS];
  }

  #dateAt(time: number): number {
    const parts = this.format.formatToParts(time);
    const field = (type: string): number => Number(parts.find((part) => part.type === type)?.value);
    return Date.UTC(field('year'), field('month') - 1, field('day'));
  }

  /** The first instant of `date`, by bisection: daylight saving can skip or repeat its midnight. */
  #dawnOf(date: number, before: number, within: number): number {
    while (within - before > 1) {
      const middle = Math.floor((before + within) / 2);
      if (this.#dateAt(middle) < date) before = middle;
      else within = middle;
    }
    return within;
  }
}
