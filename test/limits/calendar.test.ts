import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { calendarQuota, createLimiter, memoryStore } from '../../src/index.js';
import { periodAt } from '../../src/limits/calendar.js';
import { periodName } from '../stores/model-meters.js';

afterEach(() => vi.restoreAllMocks());

test('in any zone, a period holds exactly the instants of its local dates, and the next starts where it ends', () => {
  const zone = fc.noBias(fc.constantFrom(...Intl.supportedValuesOf('timeZone')));
  const time = fc.noBias(fc.integer({ min: Date.UTC(2015, 0), max: Date.UTC(2045, 0) }));
  const property = fc.property(fc.constantFrom('day', 'week', 'month'), zone, time, (per, timeZone, now) => {
    const quota = calendarQuota({ limit: 1, per, timeZone });
    const { startsAt, endsAt } = periodAt(quota, now);
    const isInside = (at) => periodName(per, timeZone, at) === periodName(per, timeZone, now);
    expect([startsAt - 1, startsAt, endsAt - 1, endsAt].map(isInside)).toEqual([false, true, true, false]);
    expect(periodAt(quota, endsAt).startsAt).toBe(endsAt);
  });
  fc.assert(property, { numRuns: 500 });
});

test('a boundary is worked out once a period, even for a limit that is built on each call', () => {
  let now = Date.UTC(2027, 4, 10, 12);
  const limiter = createLimiter({ name: 'api', store: memoryStore({ clock: () => now }), limit: 'unlimited' });
  const consume = (key) =>
    limiter.consumeSync(key, { limit: calendarQuota({ limit: 5, per: 'day', timeZone: 'CET' }) });
  consume('first');
  const lookups = vi.spyOn(Intl.DateTimeFormat.prototype, 'formatToParts');
  for (let key = 0; key < 1000; key++, now += 1000) consume(key);
  expect(lookups).not.toHaveBeenCalled();
  now += 86_400_000;
  consume('first');
  expect(lookups).toHaveBeenCalled();
});
