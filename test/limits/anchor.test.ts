import { Temporal } from '@js-temporal/polyfill';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { calendarQuota } from '../../src/index.js';
import { periodAt } from '../../src/limits/calendar.js';

/** The starts of the next periods after `from`, as ISO strings. */
function startsAfter(options, from, count) {
  const quota = calendarQuota({ limit: 1, per: 'month', ...options });
  let time = Date.parse(from);
  return Array.from({ length: count }, () =>
    new Date((time = periodAt(quota, time).endsAt)).toISOString().slice(0, 16),
  );
}

test('the 31st gives the end of February, and then the 31st again', () => {
  const anchor = '2026-01-31T10:00:00Z';
  expect(startsAfter({ anchor }, '2027-02-01', 3)).toEqual([
    '2027-02-28T10:00',
    '2027-03-31T10:00',
    '2027-04-30T10:00',
  ]);
  expect(startsAfter({ anchor }, '2028-02-01', 1)).toEqual(['2028-02-29T10:00']);
});

test('the time of day is kept in the time zone, through daylight saving', () => {
  const options = { anchor: new Date('2027-01-14T02:30:00-05:00'), timeZone: 'America/New_York' };
  // 02:30 does not exist on 14 March, so that period begins at 03:30.
  expect(startsAfter(options, '2027-02-01', 3)).toEqual(['2027-02-14T07:30', '2027-03-14T07:30', '2027-04-14T06:30']);
});

test.each([
  '2027-01-15',
  '2027-01-15T00:00',
  '2027-01-15 00:00:00',
  '2027-01-15t05:00:00.000z',
  '2027-01-15 06:00:00+01',
  '2027-01-15T00:00-0500',
])('%s is midnight on the 15th in New York', (anchor) =>
  expect(startsAfter({ anchor, timeZone: 'America/New_York' }, '2027-02-01', 1)).toEqual(['2027-02-15T05:00']),
);

test.each([
  '2027-02-29',
  '2027-04-31',
  '2027-01-00',
  '2027-13-01',
  '2027-01-15T10:60',
  '2027-01-15T25:00',
  '01/02/2027',
  '15',
  '',
  1_800_000_000,
  null,
  {},
  new Date(Number.NaN),
  '0001-01-01',
])('%j is no anchor', (anchor) =>
  expect(() => calendarQuota({ limit: 1, per: 'month', anchor })).toThrow(/^anchor cannot be .*ISO string/),
);

test('an ISO string means the instant that Date.parse gives', () => {
  const date = fc.date({ min: new Date('1901-01-01'), max: new Date('2998-01-01'), noInvalidDate: true });
  const offset = fc.constantFrom('Z', '+00:00', '-03:30', '+1245', '+14:00');
  const digits = fc.constantFrom(16, 19, 21, 22, 23, 26);
  const anchorMsOf = (anchor) => calendarQuota({ limit: 1, per: 'month', anchor }).anchorMs;
  fc.assert(
    fc.property(fc.noBias(date), digits, offset, (date, digits, offset) => {
      const text = date.toISOString().replace('Z', '987').slice(0, digits) + offset;
      expect(anchorMsOf(text)).toBe(Date.parse(text));
    }),
    { numRuns: 2000 },
  );
});

test('periods agree with Temporal, on month ends, leap years and daylight saving', () => {
  const between = (min, max) => fc.noBias(fc.integer({ min, max }));
  const drawn = fc.record({
    per: fc.constantFrom('month', 'month', 'week', 'day'),
    timeZone: fc.constantFrom(
      'UTC',
      'Europe/Berlin',
      'America/New_York',
      'America/Santiago',
      'Australia/Lord_Howe',
      'Asia/Kathmandu',
    ),
    date: fc.record({
      year: between(2020, 2028),
      month: between(1, 12),
      day: fc.oneof(between(1, 31), between(25, 31)),
    }),
    time: fc.record({ hour: fc.constantFrom(0, 1, 2, 2, 13, 23), minute: fc.constantFrom(0, 15, 59) }),
    first: between(-30, 60),
  });
  const property = fc.property(drawn, ({ per, timeZone, date, time, first }) => {
    const anchor = Temporal.PlainDateTime.from({ ...date, ...time });
    const quota = calendarQuota({ limit: 1, per, timeZone, anchor: anchor.toString() });
    const startOf = (index) => anchor.add({ [`${per}s`]: index }).toZonedDateTime(timeZone).epochMilliseconds;
    for (let index = first, startsAt = startOf(index); index < first + 13; index++) {
      const period = { startsAt, endsAt: startOf(index + 1) };
      for (const now of [period.startsAt, period.endsAt - 1]) expect(periodAt({ ...quota }, now)).toEqual(period);
      startsAt = period.endsAt;
    }
  });
  fc.assert(property, { numRuns: 200 });
});
