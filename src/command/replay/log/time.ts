const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];

const COMMON = /^(\d\d)\/([a-z]{3})\/(\d{4})[: ](\d\d:\d\d:\d\d(?:\.\d{1,9})?)( [+-]\d{4})?$/i;
const ISO = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(Z|[+-]\d\d:?\d\d)?$/i;
const HTTP_DATE = /^[a-z]{3}, \d\d [a-z]{3} \d{4} \d\d:\d\d:\d\d GMT$/i;
const EPOCH = /^\d{9,19}(?:\.\d{1,9})?$/;

/** From 1973 to 5138 in milliseconds. The ranges of the four units of epoch time do not overlap. */
const EARLIEST = 1e11;
const LATEST = 1e14;

// The last result is kept, since neighbouring lines usually have the same time.
let lastText = '';
let lastTime: number | undefined;

/**
 * A log's time in epoch milliseconds: from `29/Jan/2025:00:00:13 +0000`, ISO 8601, an HTTP date, or epoch time in
 * seconds, milliseconds, microseconds or nanoseconds. A time with no zone is UTC, wherever the replay runs.
 */
export function parseTime(value: unknown): number | undefined {
  if (typeof value === 'number') return fromEpoch(value);
  if (typeof value !== 'string') return undefined;
  if (value !== lastText) {
    lastText = value;
    lastTime = fromText(value);
  }
  return lastTime;
}

function fromText(text: string): number | undefined {
  const iso = ISO.exec(text);
  if (iso !== null) return inRange(Date.parse(text.replace(',', '.') + (iso[1] === undefined ? 'Z' : '')));
  if (HTTP_DATE.test(text)) return inRange(Date.parse(text));
  const common = COMMON.exec(text);
  if (common === null) return EPOCH.test(text) ? fromEpoch(Number(text)) : undefined;
  const [, day, monthName, year, clock, zone = 'Z'] = common;
  const month = String(MONTHS.indexOf(monthName.toLowerCase()) + 1).padStart(2, '0');
  return inRange(Date.parse(`${year}-${month}-${day}T${clock}${zone.trim()}`));
}

function fromEpoch(count: number): number | undefined {
  return inRange(count) ?? inRange(count * 1e3) ?? inRange(count / 1e3) ?? inRange(count / 1e6);
}

function inRange(time: number): number | undefined {
  return time >= EARLIEST && time < LATEST ? Math.round(time) : undefined;
}
