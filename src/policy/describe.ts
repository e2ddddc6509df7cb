import { DAY_MS } from '../common/duration.js';
import type { LimitsDescription, RuleDescription } from '../http/rules/describe.js';
import { CALENDAR_ANCHOR_MS } from '../limits/calendar.js';
import type { Limit } from '../limits/limit.js';

const UNITS: readonly [name: string, unitMs: number][] = [
  ['day', DAY_MS],
  ['hour', 3_600_000],
  ['minute', 60_000],
  ['second', 1000],
];

const COUNTED = {
  failures: 'Only failures count: responses of 400 to 499, other than 429.',
  successes: 'Only successes count: responses below 400.',
  function: 'The application says which responses count.',
};

const WITHOUT_STORE = {
  fallback: 'the limits apply in each process',
  allow: 'everything passes',
  deny: 'nothing passes',
};

/** `1,234.5`. */
export function figure(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: 6 });
}

/** `15 minutes`, in the largest unit that is exact. */
export function describeDuration(durationMs: number): string {
  const [name, unitMs] = UNITS.find(([, each]) => durationMs % each === 0) ?? ['millisecond', 1];
  return `${figure(durationMs / unitMs)} ${name}${durationMs === unitMs ? '' : 's'}`;
}

/** The duration as it reads after "any" or "every". */
function period(durationMs: number): string {
  return describeDuration(durationMs).replace(/^1 /, '');
}

/** Whether a fixed window opens at a client's first hit, and not on the clock. */
export function opensAtFirstHit(limit: Limit): boolean {
  return limit.algorithm === 'fixed-window' && limit.start === 'first-hit';
}

/** `100 in any 15 minutes`. */
export function describeLimit(limit: Limit): string {
  return limit.soft ? `${describeCount(limit)}, with more counted as overage` : describeCount(limit);
}

function describeCount(limit: Limit): string {
  const size = figure(limit.size);
  const window = period(limit.windowMs);
  switch (limit.algorithm) {
    case 'sliding-window':
    case 'sliding-window-log':
      return `${size} in any ${window}`;
    case 'sliding-window-counter':
      return `about ${size} in any ${window}`;
    case 'fixed-window':
      return `${size} every ${window}, ${opensAtFirstHit(limit) ? 'from the first request' : 'on the clock'}`;
    case 'token-bucket': {
      const { ticksPerMs, scale, periodMs } = limit;
      return `${size} at once, then ${figure(ticksPerMs / scale)} every ${period(periodMs)}`;
    }
    case 'calendar-quota': {
      const { per, timeZone, anchorMs } = limit;
      if (anchorMs === CALENDAR_ANCHOR_MS) return `${size} each calendar ${per} (${timeZone})`;
      return `${size} each ${per}, counted from ${new Date(anchorMs).toISOString().slice(0, 16).replace('T', ' ')} (${timeZone})`;
    }
    case 'concurrency':
      return `${size} in progress at one time`;
  }
}

/** A rule's or a tier's limits, in words. */
export function describeLimits(limits: LimitsDescription): string {
  if (limits === 'function') return 'a limit chosen for each request';
  if (limits.length === 0) return 'unlimited';
  return limits.some(({ size }) => size === 0) ? 'nothing' : limits.map(describeLimit).join(', and ');
}

/** What a rule covers and allows, in sentences. `keyHeader` is the header of its `key`, if it has one. */
export function describeRule(rule: RuleDescription, keyHeader?: string): string[] {
  const { cost, count, lockoutMs } = rule;
  return [
    coverage(rule),
    ...allowances(rule),
    counting(rule, keyHeader),
    cost !== 1 && `A request costs ${cost === 'function' ? 'what the application says' : figure(cost)}.`,
    count !== 'all' && COUNTED[count],
    lockoutMs.length > 0 && `Going over locks a client out for ${lockoutMs.map(describeDuration).join(', then ')}.`,
    rule.shadow && 'A shadow: it refuses nothing.',
  ].filter((sentence) => sentence !== false);
}

/** What a rule does while its shared store is down, in one sentence. A shadow has none, since it refuses nothing. */
export function describeOutage({ shadow, onStoreError }: RuleDescription, storeName: string): string[] {
  return shadow ? [] : [`While ${storeName} is down, ${WITHOUT_STORE[onStoreError]}.`];
}

function coverage({ methods, paths, except }: RuleDescription): string {
  const where = paths === undefined ? '' : ` to ${paths.join(', ')}`;
  return `Covers ${methods?.join(', ') ?? 'all'} requests${where}${except.length > 0 ? `, except ${except.join(', ')}` : ''}.`;
}

function allowances({ limit, tiers }: RuleDescription): string[] {
  const entries = Object.entries(tiers);
  if (entries.length === 0) return [`Allows ${describeLimits(limit)}.`];
  const who = (tier: string): string => (tier === 'default' ? 'other known callers' : `tier ${tier}`);
  return [
    ...entries.map(([tier, limits]) => `Allows ${who(tier)}: ${describeLimits(limits)}.`),
    `Allows ${'default' in tiers ? 'anonymous callers' : 'anyone else'}: ${describeLimits(limit)}.`,
  ];
}

function counting({ keyed, per }: RuleDescription, keyHeader: string | undefined): string {
  const key = keyHeader === undefined ? 'its own key' : `the ${keyHeader} header`;
  const apart = per.length > 0 ? `, for each ${per.join(' and ')} apart` : '';
  return `Counts by ${keyed ? `${key}, else by ` : ''}caller, else by address${apart}.`;
}
