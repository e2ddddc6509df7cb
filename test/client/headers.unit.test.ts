import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readAdvice } from '../../src/client/headers.js';

const NOW = Date.parse('2027-03-01T12:00:00.300Z');
const SECOND = Math.floor(NOW / 1000);
const read = (headers, now = NOW, status = 200) => readAdvice({ status, headers: new Headers(headers) }, now);

afterEach(() => vi.unstubAllEnvs());

const STYLES = {
  'draft 6': (left, reset) => ({ 'RateLimit-Remaining': left, 'RateLimit-Reset': reset }),
  'draft 7': (left, reset) => ({ RateLimit: `limit=100, remaining=${left}, reset=${reset}` }),
  'draft 8': (left, reset) => ({ RateLimit: `"api";r=${left};t=${reset}` }),
  'draft 8 with spaces': (left, reset) => ({ RateLimit: `"a, b; r=9"; r=${left}; t=${reset}` }),
  'draft 12': (left, reset) => ({ RateLimit: `api;a=${left};w=${reset}` }),
  'legacy in seconds from now': (left, reset) => ({ 'X-RateLimit-Remaining': left, 'X-RateLimit-Reset': reset }),
  'legacy in epoch seconds': (left, reset) => ({ 'X-RateLimit-Remaining': left, 'X-RateLimit-Reset': SECOND + reset }),
  'a reset in ms': (left, reset) => ({ 'X-RateLimit-Remaining': left, 'X-RateLimit-Reset-Ms': reset * 1000 }),
  'a reset at a time': (left, reset) => ({ 'X-RateLimit-Remaining': left, 'X-RateLimit-Reset-At': SECOND + reset }),
  'legacy in epoch ms': (left, reset) => ({
    'X-RateLimit-Remaining': left,
    'X-RateLimit-Reset': (SECOND + reset) * 1000,
  }),
};

describe('the quota', () => {
  test.each(Object.entries(STYLES))('is read from %s', (_, write) => {
    fc.assert(
      fc.property(fc.nat(1e9), fc.nat(366 * 86_400), (remaining, reset) => {
        expect(read(write(remaining, reset), SECOND * 1000).quota).toMatchObject({
          remaining,
          resetAfterMs: reset * 1000,
        });
      }),
    );
  });

  test.each([
    ['"second";r=9;t=1, "day";r=2;t=500', { remaining: 2, resetAfterMs: 500_000 }],
    ['"second";r=0;t=1, "day";r=0;t=500, "hour";r=0;t=20', { remaining: 0, resetAfterMs: 500_000 }],
    ['"odd";r=-1, "fine";r=4;t=2', { remaining: 4, resetAfterMs: 2000 }],
    ['"costly";a=11;w=3;c=5', { remaining: 2, resetAfterMs: 3000 }],
    ['"free";a=11;w=3;c=0', { remaining: 11, resetAfterMs: 3000 }],
    ['"timeless";r=3', { remaining: 3, resetAfterMs: 0 }],
  ])('of %s is the tightest', (RateLimit, quota) => {
    expect(read({ RateLimit }).quota).toEqual(quota);
  });

  test('falls back on an older style when the newer is malformed', () => {
    expect(read({ RateLimit: '"open', 'X-RateLimit-Remaining': '3' }).quota?.remaining).toBe(3);
  });

  test('of a cached response is ignored', () => {
    expect(read({ RateLimit: '"api";r=0;t=9', Age: '4' }).quota).toBeUndefined();
  });

  test.each([-3_600_000, 3_600_000])('is right to a second on a clock that is %i ms out', (skewMs) => {
    const headers = {
      Date: new Date(NOW).toUTCString(),
      'X-RateLimit-Remaining': '0',
      'X-RateLimit-Reset': SECOND + 10,
    };
    expect(Math.abs(read(headers, NOW + skewMs).quota.resetAfterMs - 9700)).toBeLessThan(1000);
  });
});

const TIMES = [
  ['90', 90_000],
  ['90.25', 90_250],
  [SECOND + 90, 89_700],
  [`${SECOND + 90}.5`, 90_200],
  [NOW + 90_000, 90_000],
  [`${NOW + 90_000}000`, 90_000],
  ['1m30s', 90_000],
  ['1h0m0.5s', 3_600_500],
  ['17ms', 17],
  ['2027-03-01T12:01:30Z', 89_700],
  ['2027-03-01T13:01:30.300+01:00', 90_000],
  ['2027-03-01T12:02Z', 119_700],
  ['2027-03-01 12:01:30', 89_700],
  ['2027-03-01 12:01:30 UTC', 89_700],
  ['Mon, 01 Mar 2027 12:01:30 GMT', 89_700],
  ['Mon Mar 01 2027 13:01:30 GMT+0100 (Central European Standard Time)', 89_700],
];

describe.each([
  ['RateLimit-Remaining', 'RateLimit-Reset'],
  ['X-RateLimit-Remaining', 'X-RateLimit-Reset'],
  ['X-Rate-Limit-Remaining', 'X-Rate-Limit-Reset'],
  ['X-RateLimit-Remaining', 'X-RateLimit-Reset-After'],
  ['x-ratelimit-remaining-requests', 'x-ratelimit-reset-requests'],
  ['x-ratelimit-remaining-tokens-minute', 'x-ratelimit-reset-tokens-minute'],
  ['anthropic-ratelimit-requests-remaining', 'anthropic-ratelimit-requests-reset'],
])('%s with %s', (remaining, reset) => {
  test('takes a time in any form', () => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    const quotas = TIMES.map(([time]) => read({ [remaining]: '3', [reset]: time }).quota);
    expect(quotas).toMatchObject(TIMES.map(([, resetAfterMs]) => ({ remaining: 3, resetAfterMs })));
  });
});

test.each([
  [
    'requests and tokens',
    {
      'x-ratelimit-remaining-requests': '9',
      'x-ratelimit-reset-requests': '1s',
      'x-ratelimit-remaining-tokens': '0',
      'x-ratelimit-reset-tokens': '6m0s',
    },
    { remaining: 0, resetAfterMs: 360_000 },
  ],
  [
    'a list',
    { 'X-RateLimit-Remaining': '1, 0', 'X-RateLimit-Reset': '1, 900' },
    { remaining: 0, resetAfterMs: 900_000 },
  ],
  [
    'a list with an unlimited period',
    { 'X-RateLimit-Limit': '5, 0', 'X-RateLimit-Remaining': '4, 0', 'X-RateLimit-Reset': '1, 900' },
    { remaining: 4, resetAfterMs: 1000 },
  ],
  ['a parameter', { 'RateLimit-Remaining': '76;w=21600' }, { remaining: 76, resetAfterMs: 0 }],
  ['an epoch time in draft 8', { RateLimit: `"a";r=1;t=${SECOND + 1}` }, { remaining: 1, resetAfterMs: 700 }],
])('the tightest quota is found in %s', (_, headers, quota) => {
  expect(read(headers).quota).toMatchObject(quota);
});

test.each([-3_600_000, -5000, 5000, 3_600_000])('a clock that is %i ms out never makes a wait too short', (skewMs) => {
  const { retryAfterMs } = read({ Date: new Date(NOW).toUTCString(), 'Retry-After': SECOND + 10 }, NOW + skewMs);
  expect(retryAfterMs).toBe(10_000);
});

describe('Retry-After', () => {
  test.each(TIMES)('may be %s', (value, waitMs) => {
    expect(read({ 'Retry-After': value }).retryAfterMs).toBe(waitMs);
  });

  test.each(['retry-after-ms', 'x-ms-retry-after-ms'])('gives way to the more exact %s', (name) => {
    expect(read({ 'Retry-After': '1', [name]: '250' }).retryAfterMs).toBe(250);
  });

  test('is a reset header, on a 429 that has nothing else', () => {
    expect([429, 403].map((status) => read({ 'X-RateLimit-Reset': '4' }, NOW, status).retryAfterMs)).toEqual([
      4000,
      undefined,
    ]);
  });

  test.each([
    ['7', 7000],
    ['0.5', 500],
    ['5, 7', 7000],
    ['Mon, 01 Mar 2027 12:00:10 GMT', 9700],
    ['Monday, 01-Mar-27 12:00:10 GMT', 9700],
    ['Mon Mar  1 12:00:10 2027', 9700],
  ])('%s is %i ms in any time zone', (value, waitMs) => {
    vi.stubEnv('TZ', 'Asia/Tokyo');
    expect(read({ 'Retry-After': value }).retryAfterMs).toBe(waitMs);
  });

  test.each([
    '',
    '0',
    '-5',
    'soon 1',
    '1e9',
    '0x10',
    'NaN',
    'Infinity',
    '9'.repeat(400),
    'Mon, 01 Mar 2021 12:00:10 GMT',
    'Mon, 99 Foo 2027 12:00:10 GMT',
  ])('%j counts as absent', (value) => expect(read({ 'Retry-After': value }).retryAfterMs).toBeUndefined());
});

test('no headers make it throw, or give a number that is negative or not finite', () => {
  const pieces = [
    '"a"',
    'a',
    'r',
    't',
    'w',
    'c',
    'remaining',
    'reset',
    '=',
    ';',
    ',',
    ' ',
    '(',
    ')',
    '?1',
    ':',
    '@',
    '%"',
    '-',
    '.',
  ];
  const number = fc.oneof(fc.integer(), fc.double(), fc.bigInt()).map(String);
  const soup = fc.array(fc.oneof(fc.constantFrom(...pieces), number), { maxLength: 12 }).map((all) => all.join(''));
  const item = fc.tuple(number, number, number).map(([a, w, c]) => `"x";a=${a};w=${w};c=${c}`);
  const latin1 = fc.string({ unit: fc.integer({ min: 32, max: 255 }).map((code) => String.fromCharCode(code)) });
  const value = fc.oneof(
    fc.nat().map(String),
    number,
    soup,
    item,
    latin1,
    fc.date().map((date) => date.toUTCString()),
  );
  const names = ['RateLimit', 'Retry-After', 'Date', 'Age'].concat(
    ['Limit', 'Remaining', 'Reset'].flatMap((field) => [`RateLimit-${field}`, `X-RateLimit-${field}`]),
  );
  let quotas = 0;
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom(...names), value), { maxLength: 10 }), (headers) => {
      const { quota, retryAfterMs = 1 } = read(headers);
      expect(retryAfterMs > 0 && Number.isFinite(retryAfterMs)).toBe(true);
      if (quota === undefined) return;
      quotas++;
      expect(Number.isSafeInteger(quota.remaining) && quota.remaining >= 0).toBe(true);
      expect(Number.isFinite(quota.resetAfterMs) && quota.resetAfterMs >= 0).toBe(true);
    }),
    { numRuns: 5000 },
  );
  expect(quotas).toBeGreaterThan(100);
});

test.each([
  ['Contentful', { 'X-Contentful-RateLimit-Second-Remaining': '0', 'X-Contentful-RateLimit-Reset': '3' }],
  ['BigCommerce', { 'X-Rate-Limit-Requests-Left': '0', 'X-Rate-Limit-Time-Reset-Ms': '3000' }],
])('a refusal waits for a reset that belongs to no header for what remains, as at %s', (_vendor, headers) => {
  expect(read(headers, NOW, 429).retryAfterMs).toBe(3000);
  expect(read(headers, NOW, 200).retryAfterMs).toBeUndefined();
});
