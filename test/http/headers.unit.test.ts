import fc from 'fast-check';
import { parseDictionary, parseItem, parseList } from 'structured-headers';
import { expect, test } from 'vitest';
import { plainEngine } from '../../src/http/plain-request.js';
import { problemDetails } from '../../src/http/public.js';
import { fixedWindow, slidingWindow, tokenBucket } from '../../src/index.js';
import { clocked, START } from './client.js';

const REQUEST = { address: '203.0.113.7' };
const engineOf = (options) => plainEngine({ ...clocked().stored, ...options });
const headersOf = (options) => engineOf(options).check(REQUEST).headers();
const items = (field) => parseList(field).map(([value, parameters]) => [value, Object.fromEntries(parameters)]);
const limit = ['1000/1d', '10/1m'];
const bySize = [
  [1000, { w: 86400 }],
  [10, { w: 60 }],
];
const byName = [
  ['api-86400s', { q: 1000, w: 86400 }],
  ['api-60s', { q: 10, w: 60 }],
];

test('a soft limit is listed as a policy, and nothing says how little of it is left', async () => {
  const soft = fixedWindow({ name: 'plan', limit: 0, window: '1d', soft: true });
  expect(headersOf({ limit: soft })).toEqual({ 'RateLimit-Policy': '"plan";q=0;w=86400' });
  expect(headersOf({ limit: soft, headers: ['legacy'] })).toEqual({});
  expect(headersOf({ rules: [soft, '10/1m'].map((limit, at) => ({ name: `r${at}`, limit })) })).toMatchObject({
    RateLimit: '"r1";r=9;t=60',
    'RateLimit-Policy': '"plan";q=0;w=86400, "r1";q=10;w=60',
  });
});

test('legacy', () => {
  expect(headersOf({ limit, headers: ['legacy'] })).toEqual({
    'X-RateLimit-Limit': '10',
    'X-RateLimit-Remaining': '9',
    'X-RateLimit-Reset': String(START / 1000 + 60),
  });
});

test('draft-6', () => {
  const { 'RateLimit-Policy': policy, ...rest } = headersOf({ limit, headers: ['draft-6'] });
  expect(items(policy)).toEqual(bySize);
  expect(Object.entries(rest).map(([name, value]) => [name, parseItem(value)[0]])).toEqual([
    ['RateLimit-Limit', 10],
    ['RateLimit-Remaining', 9],
    ['RateLimit-Reset', 60],
  ]);
});

test('draft-7', () => {
  const headers = headersOf({ limit, headers: ['draft-7'] });
  const state = [...parseDictionary(headers.RateLimit)].map(([name, [value]]) => [name, value]);
  expect(Object.fromEntries(state)).toEqual({ limit: 10, remaining: 9, reset: 60 });
  expect(items(headers['RateLimit-Policy'])).toEqual(bySize);
});

test.each([
  ['draft-8', { r: 9, t: 60 }],
  ['draft-12', { a: 9, w: 60 }],
])('%s', (draft, state) => {
  const headers = headersOf({ limit, headers: [draft] });
  expect(Object.keys(headers)).toEqual(['RateLimit', 'RateLimit-Policy']);
  expect(items(headers.RateLimit)).toEqual([['api-60s', state]]);
  expect(items(headers['RateLimit-Policy'])).toEqual(byName);
});

test('the early drafts list no size twice, and keep the binding one', () => {
  expect(headersOf({ limit: ['10/1m', '10/1s'], headers: ['draft-7'] })['RateLimit-Policy']).toBe('10;w=60');
});

test('a window under a second is given as one second', () => {
  expect(headersOf({ limit: '5/300ms' })['RateLimit-Policy']).toBe('"api";q=5;w=1');
});

test('with headers off, a refusal still says when to retry', async () => {
  const engine = engineOf({ limit: '1/1m', headers: false });
  engine.check(REQUEST);
  const refused = engine.check(REQUEST);
  expect(refused.headers()).toEqual({});
  expect(refused.refusal().headers['Retry-After']).toBe('60');
});

test('a stacked middleware with headers off shows in no header', () => {
  const hidden = plainEngine({ name: 'hidden', limit: '1/1m', headers: false }).check(REQUEST);
  const headers = engineOf({ limit: '9/1m' }).check(REQUEST, hidden).headers();
  expect(headers).toMatchObject({ 'X-RateLimit-Remaining': '8', 'RateLimit-Policy': '"api";q=9;w=60' });
});

test("a bucket's refusal resets when its next token comes, not when it is full", () => {
  const engine = engineOf({ limit: tokenBucket({ capacity: 5, refill: '0.1/s' }), cost: 5 });
  expect(engine.check(REQUEST).headers().RateLimit).toBe('"api";r=0;t=50');
  const refused = engine.check({ ...REQUEST, cost: 1 });
  expect(refused.refusal().headers['Retry-After']).toBe('10');
  expect(refused.headers()).toMatchObject({ RateLimit: '"api";r=0;t=10', 'X-RateLimit-Reset': `${START / 1000 + 10}` });
});

test('any names and tiers make valid headers, in which no name repeats', () => {
  const name = fc.oneof(
    fc.constantFrom('a', 'A', 'a-2', '"\\', '\r\n', '\ud800'),
    fc.string({ unit: 'binary', minLength: 1 }),
  );
  const property = fc.property(fc.uniqueArray(name, { minLength: 1, maxLength: 4 }), name, (names, tier) => {
    const named = slidingWindow({ name: names[0], limit: 1e12, window: '366d' });
    const rules = names.map((name) => ({ name, limit: '1/1s', tiers: { [tier]: ['5/1m', named] } }));
    const headers = engineOf({ rules }).check({ id: 1, tier }).headers();
    for (const value of Object.values(headers)) expect(value).toMatch(/^[ -~]+$/);
    const listed = items(headers['RateLimit-Policy']).map(([each]) => each.toLowerCase());
    expect(new Set(listed).size).toBe(names.length * 2);
    expect(listed).toContain(items(headers.RateLimit)[0][0].toLowerCase());
  });
  fc.assert(property, { numRuns: 300 });
});

test('problem details name the limits that were broken', () => {
  const engine = engineOf({ limit: ['1/1m', '9/1h'], respond: problemDetails, refuse: { addresses: ['6.6.6.6'] } });
  engine.check(REQUEST);
  expect(JSON.parse(engine.check(REQUEST).refusal().body)).toEqual({
    type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
    title: 'Quota Exceeded',
    status: 429,
    detail: 'Rate limit exceeded. Try again in 60 seconds.',
    'violated-policies': ['api-60s'],
    retry_after: 60,
  });
  const forbidden = JSON.parse(engine.check({ address: '6.6.6.6' }).refusal().body);
  expect(forbidden).toMatchObject({ type: 'about:blank', title: 'Forbidden', status: 403 });
});
