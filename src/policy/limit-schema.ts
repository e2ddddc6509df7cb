import * as z from 'zod';
import { parseRate } from '../common/duration.js';
import { invalid } from '../common/errors.js';
import { calendarQuota } from '../limits/calendar-quota.js';
import { concurrency } from '../limits/concurrency.js';
import { fixedWindow } from '../limits/fixed-window.js';
import { type Limit, MAX_UNITS } from '../limits/limit.js';
import { slidingWindow } from '../limits/sliding-window.js';
import { slidingWindowCounter } from '../limits/sliding-window-counter.js';
import { slidingWindowLog } from '../limits/sliding-window-log.js';
import { type LimitSpec, MAX_LIMITS, toLimits } from '../limits/spec.js';
import { tokenBucket } from '../limits/token-bucket.js';
import { choice, lowered, name, readBy } from './fields.js';

/** A limit's size, or a cost. */
export const units = z.int().min(0).max(MAX_UNITS);

const DURATION_REMEDY = 'Write a duration with its unit, such as 500ms, 60s or 15m.';
const LIMIT_REMEDY =
  'Write a rate such as 100/1m (a whole number, and a window of up to 366 days), unlimited, or a mapping with an algorithm.';

/** A length of time, not yet read. */
export const duration = z.string(DURATION_REMEDY).describe('A duration with its unit, such as 500ms, 15m or 30d.');

const named = {
  name: name.optional().describe('Shown in headers. Needed for two limits of one algorithm and window.'),
};
const windowed = { limit: units.describe('The most units in a window.'), window: duration, ...named };

const soft = z.boolean().optional().describe('Never refuses, and goes on counting.');

const withAlgorithm = z.discriminatedUnion('algorithm', [
  z.strictObject({
    algorithm: z.literal(['sliding-window', 'sliding-window-log', 'sliding-window-counter']),
    ...windowed,
  }),
  z.strictObject({
    algorithm: z.literal('fixed-window'),
    ...windowed,
    start: choice(['clock', 'first-hit']).optional().describe('When a window opens. clock by default.'),
    soft,
  }),
  z.strictObject({
    algorithm: z.literal('token-bucket'),
    capacity: units.describe('The largest burst.'),
    refill: z.string('Write a rate such as 10/s.').describe('The lasting rate, such as 10/s or 1/10s.'),
    ...named,
  }),
  z.strictObject({
    algorithm: z.literal('calendar-quota'),
    limit: units.describe('The most units in a period.'),
    per: choice(['day', 'week', 'month']),
    timeZone: z.string().optional().describe('An IANA time zone, such as Europe/Berlin. UTC by default.'),
    anchor: z
      .string()
      .optional()
      .describe('Periods begin on this day and time, such as 2027-01-15 or 2027-01-15T09:00:00Z.'),
    soft,
    ...named,
  }),
  z.strictObject({
    algorithm: z.literal('concurrency'),
    limit: units.describe('The most requests in progress at one time.'),
    ttl: duration.optional().describe('How long the slots of a process that has died stay taken. 30s by default.'),
    ...named,
  }),
]);

const BUILDERS = {
  'sliding-window': slidingWindow,
  'sliding-window-log': slidingWindowLog,
  'sliding-window-counter': slidingWindowCounter,
  'fixed-window': fixedWindow,
  'token-bucket': tokenBucket,
  'calendar-quota': calendarQuota,
  concurrency,
};

function build(written: string | z.output<typeof withAlgorithm>): string | Limit {
  if (typeof written !== 'string') {
    const { algorithm, ...options } = written;
    // The schema has matched the options to the algorithm, which the compiler cannot follow.
    return BUILDERS[algorithm](options as never);
  }
  if (lowered(written) === 'unlimited') return 'unlimited';
  if (Number.isInteger(parseRate(written)?.amount)) return written;
  throw invalid('INVALID_LIMIT', 'limit', written, LIMIT_REMEDY);
}

function withLoweredAlgorithm(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || !('algorithm' in value)) return value;
  return { ...value, algorithm: lowered(value.algorithm) };
}

const rate = z.string().describe('A rate such as 100/1m, which is a sliding window; or unlimited.');
const oneLimit = z
  .union([rate, z.preprocess(withLoweredAlgorithm, withAlgorithm)], LIMIT_REMEDY)
  .meta({ id: 'limit' })
  .transform(readBy(build));

function checkTogether(spec: LimitSpec): LimitSpec {
  toLimits(spec);
  return spec;
}

/** One limit or several, built. */
export const limits = z
  .union([oneLimit, z.array(oneLimit).min(1).max(MAX_LIMITS)], LIMIT_REMEDY)
  .meta({ id: 'limits', description: 'A limit, or a list of limits that must all admit a request.' })
  .transform(readBy(checkTogether));
