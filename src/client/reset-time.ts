/** The time until a reset, or until a retry. */
export interface Reset {
  /** 0 if the time has passed. */
  readonly afterMs: number;
  /** Whether it came from a timestamp in whole seconds, which a server rounds up. */
  readonly rounded: boolean;
}

export const SECOND_MS = 1000;

const NUMBER = /^\d{1,19}(\.\d{1,20})?$/;
/** Only its size tells a timestamp from a wait. This is the year 2001 as a timestamp, and 31 years as a wait. */
const MIN_EPOCH_SECONDS = 1e9;

const DURATION = /^(\d{1,9}(\.\d{1,20})? ?(ms|[dhms]) ?){1,5}$/;
const DURATION_PART = /([\d.]+) ?(ms|[dhms])/g;
const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: SECOND_MS, m: 60_000, h: 3_600_000, d: 86_400_000 };

const ISO_DATE = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:UTC|(Z|[+-]\d\d:?\d\d))?$/i;
const HTTP_DATE = /^(mon|tue|wed|thu|fri|sat|sun).{16,80}$/i;

/** A response's `Date` is cut to a second, and takes time to arrive. Clocks this close to it are taken to agree. */
const MAX_DATE_AGE_MS = 2000;

/**
 * Reads a time in any form that servers use, whatever the header: seconds from now, epoch time in any unit,
 * a duration such as `6m0s`, an HTTP date or ISO 8601. Gives undefined for anything else.
 * `unitMs` is the unit of a plain number, where the header's name says that it is not seconds.
 */
export function readReset(text: string, serverNow: number, unitMs = SECOND_MS): Reset | undefined {
  const number = toNumber(text);
  const isWait = number !== undefined && number * unitMs < MIN_EPOCH_SECONDS * SECOND_MS;
  if (isWait) return { afterMs: number * unitMs, rounded: false };
  if (DURATION.test(text)) {
    const parts = [...text.matchAll(DURATION_PART)];
    return { afterMs: parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit], 0), rounded: false };
  }
  const time = number === undefined ? toDate(text) : fromEpoch(number);
  return time === undefined ? undefined : { afterMs: Math.max(0, time - serverNow), rounded: time % SECOND_MS === 0 };
}

/** The time on the server's clock, in epoch milliseconds. `now` is the time on ours, which may be wrong. */
export function serverTime(headers: Headers, now: number): number {
  const date = toDate(headers.get('date') ?? '');
  if (date === undefined) return now;
  // Where the clocks differ, the start of the second is the safe guess: a wait is then never too short.
  return now < date || now > date + MAX_DATE_AGE_MS ? date : Math.min(now, date + SECOND_MS);
}

/** A plain decimal number that is not negative, or undefined. */
export function toNumber(text: string | null | undefined): number | undefined {
  return NUMBER.test(text ?? '') ? Number(text) : undefined;
}

/** From seconds, milliseconds, microseconds or nanoseconds. */
function fromEpoch(count: number): number {
  let time = count * SECOND_MS;
  while (time >= MIN_EPOCH_SECONDS * SECOND_MS * 1000) time /= 1000;
  return time;
}

/** A date with no zone is in UTC. The form is checked first, because `Date.parse` finds a date in "-5" and "soon 1". */
function toDate(text: string): number | undefined {
  const iso = ISO_DATE.exec(text);
  if (iso === null && !HTTP_DATE.test(text)) return undefined;
  const time = Date.parse(
    iso === null ? text.replace(/:\d\d \d{4}$/, '$& GMT') : `${iso[1]}T${iso[2]}${iso[3] ?? 'Z'}`,
  );
  return Number.isNaN(time) ? undefined : time;
}
