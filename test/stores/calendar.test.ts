import { describe, expect, test } from 'vitest';
import { calendarQuota } from '../../src/index.js';
import { admitted, KINDS, useStores } from './stores.js';

const { scene } = useStores();

const PERIODS = [
  ['a month of 31 days', 'month', 'UTC', '2026-12-01T00:00Z', '2027-01-01T00:00Z'],
  ['a month of 30 days', 'month', 'UTC', '2027-04-01T00:00Z', '2027-05-01T00:00Z'],
  ['February', 'month', 'UTC', '2027-02-01T00:00Z', '2027-03-01T00:00Z'],
  ['February of a leap year', 'month', 'UTC', '2028-02-01T00:00Z', '2028-03-01T00:00Z'],
  ['February 2100', 'month', 'UTC', '2100-02-01T00:00Z', '2100-03-01T00:00Z'],
  ['a month that loses an hour', 'month', 'Europe/Berlin', '2024-03-01T00:00+01:00', '2024-04-01T00:00+02:00'],
  ['a week across New Year', 'week', 'Asia/Tokyo', '2026-12-28T00:00+09:00', '2027-01-04T00:00+09:00'],
  ['a day of 23 hours', 'day', 'America/New_York', '2024-03-10T00:00-05:00', '2024-03-11T00:00-04:00'],
  ['a day of 25 hours', 'day', 'America/New_York', '2024-11-03T00:00-04:00', '2024-11-04T00:00-05:00'],
  ['a day of 23.5 hours', 'day', 'Australia/Lord_Howe', '2024-10-06T00:00+10:30', '2024-10-07T00:00+11:00'],
  ['a day with no midnight', 'day', 'America/Santiago', '2024-09-08T01:00-03:00', '2024-09-09T00:00-03:00'],
  ['a day with two midnights', 'day', 'America/Havana', '2024-11-03T00:00-04:00', '2024-11-04T00:00-05:00'],
  ['the eve of a skipped date', 'day', 'Pacific/Apia', '2011-12-29T00:00-10:00', '2011-12-31T00:00+14:00'],
];

describe.each(KINDS)('%s', (kind) => {
  test.each(PERIODS)('a calendar quota lasts exactly %s', async (_, per, timeZone, from, to) => {
    const [startsAt, endsAt] = [Date.parse(from), Date.parse(to)];
    const { time, limiterOf } = scene(kind, startsAt - 1);
    const limiter = limiterOf(calendarQuota({ limit: 3, per, timeZone }));
    expect(await limiter.consume('k', { cost: 3 })).toMatchObject({ resetAfterMs: 1 });
    time.now = startsAt;
    expect(await limiter.consume('k')).toMatchObject({ remaining: 2, resetAfterMs: endsAt - startsAt });
    time.now = endsAt - 1;
    expect(await admitted(limiter, 3)).toBe(2);
    expect(await limiter.consume('k')).toMatchObject({ retryAfterMs: 1 });
    time.now = endsAt;
    expect(await admitted(limiter, 4)).toBe(3);
  });

  test('a day, a month and a rate are charged together, and peek shows the usage of each', async () => {
    const { time, limiterOf } = scene(kind, Date.parse('2027-01-30T23:59:59Z'));
    const quotas = [calendarQuota({ limit: 10, per: 'day' }), calendarQuota({ limit: 15, per: 'month' })];
    const limiter = limiterOf([...quotas, '100/1h']);
    await limiter.consume('k', { cost: 10 });
    time.now += 1000;
    expect(await limiter.consume('k', { cost: 6 })).toMatchObject({ allowed: false, limit: 15 });
    expect((await limiter.peek('k')).limits.map(({ remaining }) => remaining)).toEqual([10, 5, 90]);
  });
});
