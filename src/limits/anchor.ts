import { invalid } from '../common/errors.js';
import type { TimeZone } from './time-zone.js';

/** A date, an optional time, and an optional offset. `Date.parse` alone would guess at any other text. */
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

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

/** Text with no offset is already a wall time. */
function parse(text: string, zone: TimeZone): number {
  const [, date, time = '00:00', offset] = ISO.exec(text) ?? [];
  // `Date.parse` would take 30 February for a day in March.
  if (date === undefined || new Date(date).getUTCDate() !== Number(date.slice(-2))) return Number.NaN;
  if (offset === undefined) return Date.parse(`${date}T${time}Z`);
  return wallTimeOf(Date.parse(`${date}T${time}${offset.length === 3 ? `${offset}:00` : offset.toUpperCase()}`), zone);
}
