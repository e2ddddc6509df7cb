import { DAY_MS } from '../common/duration.js';
import { invalid } from '../common/errors.js';
import { firstDayOf } from './calendar.js';
import type { TimeZone } from './time-zone.js';

/** A date, an optional time, and an optional offset. `Date.parse` alone would guess at any other text. */
const ISO =
  /^\d{4}-(?:0[1-9]|1[0-2])-\d\d(?:[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?)?$/i;

const MINUTE_MS = 60_000;
const ZERO = '0'.charCodeAt(0);

/** An anchor outside these years is a mistake. */
const [EARLIEST, LATEST] = [Date.UTC(1900, 0), Date.UTC(3000, 0)];

/** The `anchor` option, as a wall time in `zone`. */
export function toAnchorMs(anchor: unknown, zone: TimeZone): number {
  const wallTime =
    typeof anchor === 'string' ? parse(anchor, zone) : wallTimeOf((anchor as Date | null)?.getTime?.(), zone);
  if (wallTime >= EARLIEST && wallTime < LATEST) return wallTime;
  const remedy = "Pass a valid Date, or an ISO string such as '2027-01-31' or '2027-01-31T09:30:00Z'.";
  throw invalid('INVALID_OPTION', 'anchor', anchor, remedy);
}

function wallTimeOf(instant: number | undefined, zone: TimeZone): number {
  return instant !== undefined && instant >= EARLIEST && instant < LATEST ? zone.wallTimeAt(instant) : Number.NaN;
}

/** Reads the digits where they stand, because a quota may be built for each request and `Date.parse` is slow. */
function parse(text: string, zone: TimeZone): number {
  if (!ISO.test(text)) return Number.NaN;
  const month = (twoDigits(text, 0) * 100 + twoDigits(text, 2) - 1970) * 12 + twoDigits(text, 5) - 1;
  const dayOfMonth = twoDigits(text, 8);
  const day = firstDayOf(month) + dayOfMonth - 1;
  if (dayOfMonth === 0 || (dayOfMonth > 28 && day >= firstDayOf(month + 1))) return Number.NaN;
  if (text.length === 10) return day * DAY_MS;

  let time = day * DAY_MS + (twoDigits(text, 11) * 60 + twoDigits(text, 14)) * MINUTE_MS;
  let at = 16;
  if (text[at] === ':') {
    time += twoDigits(text, 17) * 1000;
    at = text[19] === '.' ? 20 : 19;
    for (let placeMs = 100; isDigit(text, at); placeMs = Math.floor(placeMs / 10)) time += digit(text, at++) * placeMs;
  }
  // Text with no offset is already a wall time.
  return at === text.length ? time : wallTimeOf(time - offsetMs(text, at), zone);
}

/** The offset that starts at `at` and ends the text: `Z`, `+01`, `+0130` or `+01:30`. */
function offsetMs(text: string, at: number): number {
  const length = text.length - at;
  if (length === 1) return 0;
  const minutes = twoDigits(text, at + 1) * 60 + (length > 3 ? twoDigits(text, text.length - 2) : 0);
  return (text[at] === '-' ? -minutes : minutes) * MINUTE_MS;
}

const digit = (text: string, at: number): number => text.charCodeAt(at) - ZERO;
const twoDigits = (text: string, at: number): number => digit(text, at) * 10 + digit(text, at + 1);
const isDigit = (text: string, at: number): boolean => at < text.length && digit(text, at) >= 0 && digit(text, at) <= 9;
