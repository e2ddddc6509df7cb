import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseDuration } from '../../src/common/duration.js';
import * as headgate from '../../src/index.js';

const { calendarQuota, createLimiter, HeadgateError, tokenBucket } = headgate;
const DAY = 86_400_000;

const mistake = (option) => expect.objectContaining({ option, message: expect.stringContaining(option) });

const BUILDERS = {
  slidingWindow: { limit: 5, window: '1m' },
  slidingWindowLog: { limit: 5, window: '1m' },
  slidingWindowCounter: { limit: 5, window: '1m' },
  fixedWindow: { limit: 5, window: '1m', start: 'clock' },
  tokenBucket: { capacity: 5, refill: '1/s' },
  calendarQuota: { limit: 5, per: 'day', timeZone: 'UTC' },
};

const SIZES = [Number.NaN, -1, 1.5, Infinity, 1e12 + 1, '5', undefined];
const WRONG = {
  limit: SIZES,
  capacity: SIZES,
  window: [60, '60', '0s', '-1s', '0.5ms', '367d', '1 month', '1h30m', '', undefined],
  refill: [10, '10', '0/s', '-1/s', '1/0s', '1/60', '0.0000001/s', undefined],
  start: ['first', true],
  per: ['year', 'Day', undefined],
  timeZone: ['Mars/Olympus', '', 2, null, ['UTC']],
  name: ['', 5, 'x'.repeat(201)],
};

describe.each(Object.entries(BUILDERS))('%s', (builder, right) => {
  const build = Reflect.get(headgate, builder);

  test.each([...Object.keys(right), 'name'])('names %s when it is wrong', (option) => {
    for (const value of WRONG[option])
      expect(() => build({ ...right, [option]: value }), `${value}`).toThrow(mistake(option));
  });

  test('refuses an unknown option, and no options', () => {
    expect(() => build({ ...right, max: 5 })).toThrow(mistake('max'));
    expect(() => build()).toThrow(HeadgateError);
  });

  test('whatever an option is given, it makes a working limit or throws a HeadgateError', () => {
    const property = fc.property(fc.constantFrom(...Object.keys(right), 'name'), anything(), (option, value) =>
      worksOrExplains(() => build({ ...right, [option]: value })),
    );
    fc.assert(property, { numRuns: 300 });
  });
});

function anything() {
  return fc.oneof(fc.anything({ withBigInt: true, withNullPrototype: true }), fc.nat(), fc.constant(Symbol('odd')));
}

/** Expects the limit to decide in whole numbers, or `make` to explain itself. */
function worksOrExplains(make) {
  let limiter;
  try {
    limiter = createLimiter({ limit: make() });
  } catch (error) {
    expect(error).toBeInstanceOf(HeadgateError);
    expect(error.message).toMatch(/^.{1,600}$/s);
    return;
  }
  const { limit, remaining, resetAfterMs } = limiter.consumeSync('k');
  expect([limit, remaining, resetAfterMs].filter((number) => !Number.isSafeInteger(number) || number < 0)).toEqual([]);
}

describe('rates', () => {
  test.each([
    ['100/1m', 100, 60_000],
    ['10/s', 10, 1000],
    ['5/minute', 5, 60_000],
    [' 5 / 15 Minutes\r\n', 5, 900_000],
    ['3/1.5h', 3, 5_400_000],
    ['0/500ms', 0, 500],
    ['1000000000000/366d', 1e12, 366 * DAY],
  ])('%j is %d in %d ms', async (limit, size, windowMs) => {
    expect((await createLimiter({ limit }).peek('k')).limits).toMatchObject([{ limit: size, windowMs }]);
  });

  test.each(['100', '100/60', '1.5/s', '-1/s', '1e3/s', '1,000/h', '/s', '5/', '5/s/s', '5/month', '5/367d', '5/0s'])(
    '%j is refused',
    (limit) => expect(() => createLimiter({ limit })).toThrow(mistake('limit')),
  );

  test('text like a rate gives a working limit or a HeadgateError', () => {
    const number = fc.oneof(fc.nat(), fc.nat(400), fc.double(), fc.stringMatching(/^[-\d.]{0,16}$/));
    const unit = fc.oneof(fc.constantFrom('ms', 's', 'm', 'H', 'days', 'w', 'y', ''), fc.string({ maxLength: 3 }));
    const rate = fc.tuple(number, fc.constantFrom('/', ' / ', '//'), number, unit).map((parts) => parts.join(''));
    const property = fc.property(rate, fc.oneof(fc.nat(), fc.constant(1e12)), (text, capacity) => {
      worksOrExplains(() => text);
      worksOrExplains(() => tokenBucket({ capacity, refill: text }));
    });
    fc.assert(property, { numRuns: 2000 });
  });

  test('a huge string is refused with a short message', () => {
    for (const filler of ['1', ' ', 's']) {
      const long = `1${filler.repeat(1e6)}x`;
      for (const make of [() => long, () => `1/${long}`, () => calendarQuota({ limit: 1, per: long })]) {
        expect(() => createLimiter({ limit: make() })).toThrow(/^.{1,400}$/);
      }
      expect(() => parseDuration('window', long)).toThrow(/^.{1,400}$/);
    }
  });
});

test('a duration is read exactly, or refused if it is not whole milliseconds up to 366 days', () => {
  const UNITS = { ms: 1, s: 1000, ' seconds': 1000, m: 60_000, ' min': 60_000, h: 3_600_000, d: DAY, w: 7 * DAY };
  const thousandths = fc.oneof(
    fc.nat(400_000),
    fc.nat(400).map((whole) => whole * 1000),
  );
  const property = fc.property(thousandths, fc.constantFrom(...Object.keys(UNITS)), (amount, unit) => {
    const read = () => parseDuration('window', `${(amount / 1000).toFixed(3)}${unit}`);
    const exactMs = (amount * UNITS[unit]) / 1000;
    if (Number.isInteger(exactMs) && exactMs >= 1 && exactMs <= 366 * DAY) expect(read()).toBe(exactMs);
    else expect(read).toThrow(mistake('window'));
  });
  fc.assert(property, { numRuns: 3000 });
});

test.each(['1000/1M', '1000/M', '1000/12 M'])('%s is refused, since it could mean months', (limit) => {
  expect(() => createLimiter({ limit })).toThrow(/^limit cannot be .*minutes or months/);
});
