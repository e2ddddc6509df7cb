import { Cache } from '../common/cache.js';
import { DAY_MS } from '../common/duration.js';
import { invalid } from '../common/errors.js';

// A *wall time* is what the clocks of a zone show, held as the instant at which UTC's clocks show the same.

/** A zone's offsets from UTC in one UTC day. No zone changes twice in a day. */
interface DayOffsets {
  readonly before: number;
  readonly after: number;
  readonly changesAt: number;
}

const zones = new Cache<TimeZone>(1000);
/** By zone and day. Asking `Intl` takes microseconds, and each customer's anchor can lie in another day. */
const days = new Cache<DayOffsets>(50_000);
const DAYS_A_ZONE = 2 ** 28;
let zonesMade = 0;

/** The zone with an IANA name. It throws for an unknown one. */
export function timeZoneOf(name: unknown): TimeZone {
  let zone = zones.get(name);
  if (zone === undefined) {
    zone = new TimeZone(wallClockOf(name));
    zones.set(name, zone);
  }
  return zone;
}

function wallClockOf(timeZone: unknown): Intl.DateTimeFormat {
  try {
    if (typeof timeZone === 'string') return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  } catch {
    // Reported below, with a remedy.
  }
  throw invalid('INVALID_OPTION', 'timeZone', timeZone, "Pass an IANA name, such as 'Europe/Berlin' or 'UTC'.");
}

/** Converts between instants and a zone's wall times. */
export class TimeZone {
  readonly #firstDayId = zonesMade++ * DAYS_A_ZONE;
  readonly #isUtc: boolean;

  constructor(private readonly format: Intl.DateTimeFormat) {
    this.#isUtc = format.resolvedOptions().timeZone === 'UTC';
  }

  wallTimeAt(instant: number): number {
    return instant + this.#offsetAt(instant);
  }

  /** A wall time that daylight saving repeats gives the first instant. One that it skips moves forward by the gap. */
  instantOf(wallTime: number): number {
    const byEarlierOffset = wallTime - this.#offsetAt(wallTime - DAY_MS);
    if (this.wallTimeAt(byEarlierOffset) === wallTime) return byEarlierOffset;
    const byLaterOffset = wallTime - this.#offsetAt(wallTime + DAY_MS);
    return this.wallTimeAt(byLaterOffset) === wallTime ? byLaterOffset : byEarlierOffset;
  }

  #offsetAt(instant: number): number {
    if (this.#isUtc) return 0;
    const day = Math.floor(instant / DAY_MS);
    let offsets = days.get(this.#firstDayId + day);
    if (offsets === undefined) {
      offsets = this.#offsetsFrom(day * DAY_MS);
      days.set(this.#firstDayId + day, offsets);
    }
    return instant < offsets.changesAt ? offsets.before : offsets.after;
  }

  /** Finds the change of offset in a day by bisection, if there is one. */
  #offsetsFrom(start: number): DayOffsets {
    let [unchanged, changesAt] = [start, start + DAY_MS];
    const [before, after] = [this.#askOffset(unchanged), this.#askOffset(changesAt)];
    while (before !== after && changesAt - unchanged > 1) {
      const middle = Math.floor((unchanged + changesAt) / 2);
      if (this.#askOffset(middle) === before) unchanged = middle;
      else changesAt = middle;
    }
    return { before, after, changesAt };
  }

  #askOffset(instant: number): number {
    // Such as 'GMT-03:30', or 'GMT' alone.
    const offset = this.format.formatToParts(instant).find(({ type }) => type === 'timeZoneName')?.value ?? '';
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(\D)(\d+):(\d+)(?::(\d+))?/.exec(offset) ?? [];
    return (
      (sign === '+' || sign === undefined ? 1000 : -1000) *
      (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
    );
  }
}
