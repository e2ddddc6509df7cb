import ms from 'ms';
import { invalid } from './errors.js';

/** A length of time with its unit: `'500ms'`, `'15m'`, `'30d'`, `'1 minute'`. */
export type Duration = string;

export const DAY_MS = 86_400_000;
const MAX_MS = 366 * DAY_MS;

/** Other libraries mean months by a capital M, and up to twelve of those would be a valid duration too. */
const MINUTES_OR_MONTHS = /^(?:\d|1[0-2]) *M$/;

/** Whole milliseconds, or undefined. A bare number is no duration: half the field means seconds by it. */
function read(option: string, value: unknown, text: string): number | undefined {
  if (MINUTES_OR_MONTHS.test(text)) {
    const remedy =
      'A capital M could mean minutes or months. Write m for minutes; for months, days or a calendar quota.';
    throw invalid('INVALID_DURATION', option, value, remedy);
  }
  if (!/[a-z]$/i.test(text)) return undefined;
  const exact = ms(text as ms.StringValue);
  const whole = Math.round(exact);
  // '1.1s' comes out as 1100.0000000000002.
  return Math.abs(exact - whole) < 1e-5 && whole <= MAX_MS ? whole : undefined;
}

/** A duration in milliseconds, from `leastMs` to 366 days. `option` names it in the error. */
export function parseDuration(option: string, value: unknown, leastMs = 1): number {
  const durationMs = typeof value === 'string' ? read(option, value, value.trim()) : undefined;
  if (durationMs !== undefined && durationMs >= leastMs) return durationMs;
  const remedy = `Pass a duration with its unit, such as '500ms', '60s' or '15m', in whole milliseconds from ${leastMs} ms to 366 days.`;
  throw invalid('INVALID_DURATION', option, value, remedy);
}

/** An amount per period, as in `'100/1m'` or `'0.1/s'`. */
export interface Rate {
  amount: number;
  periodMs: number;
}

const RATE = /^(\d{1,13}(?:\.\d{1,6})?) *\/ *(\S.{0,30})$/;

/** Reads a rate, or gives undefined. A unit alone means one of it. */
export function parseRate(value: unknown, option = 'limit'): Rate | undefined {
  const match = typeof value === 'string' ? RATE.exec(value.trim()) : null;
  if (match === null) return undefined;
  const [, amount, period] = match;
  const periodMs = read(option, value, /^[a-z]/i.test(period) ? `1${period}` : period);
  return periodMs !== undefined && periodMs > 0 ? { amount: Number(amount), periodMs } : undefined;
}
