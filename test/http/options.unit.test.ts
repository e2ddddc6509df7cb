import { expect, test } from 'vitest';
import { plainEngine } from '../../src/http/plain-request.js';
import { memoryStore } from '../../src/index.js';

const limit = '1/1m';

function errorOf(action) {
  try {
    action();
  } catch (error) {
    return error;
  }
  return undefined;
}

test.each([
  ['max', { max: 5 }],
  ['limit', { limit: undefined }],
  ['limit', { rules: [] }],
  ['name', { store: memoryStore() }],
  ['store', { name: 'api', store: {} }],
  ['tiers.pro', { tiers: { pro: 100 } }],
  ['tiers', { tiers: new Map() }],
  ['cost', { cost: 1.5 }],
  ['key', { key: 'email' }],
  ['per', { per: 'path' }],
  ['methods', { methods: ['PSOT'] }],
  ['methods', { methods: [] }],
  ['paths', { paths: '/login' }],
  ...['login', '/a*', '/*/b', '/:a.json', '/a-:b', '/a?b', '/a/../b', /a/].map((path) => ['paths', { paths: [path] }]),
  ['except', { except: ['*'] }],
  ['skip', { skip: true }],
  ['count', { count: 'errors' }],
  ['lockout', { lockout: [900] }],
  ['shadow', { shadow: 'yes' }],
  ['onStoreError', { onStoreError: 'open' }],
  ['respond', { respond: 429 }],
  ['identify', { identify: 'x-api-key' }],
  ...[true, '1', '', null, -1, 1.5, ['nginx']].map((trustProxy) => ['trustProxy', { trustProxy }]),
  ['proxyHeader', { proxyHeader: 'x-real-ip' }],
  ['ipv6Prefix', { ipv6Prefix: 129 }],
  ['preflight', { preflight: 5 }],
  ...[true, 'draft-8', ['draft-9'], ['draft-6', 'draft-7']].map((headers) => ['headers', { headers }]),
  ['exempt.addresses', { exempt: { addresses: ['127.0.0.1'] } }],
  ...[undefined, '', { sha256: 'abc' }].map((token) => ['exempt.tokens[0]', { exempt: { tokens: [token] } }]),
  ['refuse.addresses', { refuse: {} }],
])('a wrong %s is named at set-up: %j', (option, options) => {
  const error = errorOf(() => plainEngine({ limit, ...options }));
  expect(error).toMatchObject({ name: 'HeadgateError', option });
  expect(error.message).toContain(option);
});

test('a mistake in a list says which rule has it', () => {
  const error = errorOf(() => plainEngine({ rules: [{ limit }, { name: 'b', limit, paths: ['b'] }] }));
  expect(error).toMatchObject({ option: 'rules[1].paths', message: expect.stringMatching(/^rules\[1\]: paths/) });
});

test('two rules that would share counters are refused', () => {
  expect(errorOf(() => plainEngine({ rules: [{ limit }, { limit: '9/1h' }] })).code).toBe('SHARED_STATE');
});

test('options that were not awaited are refused', () => {
  expect(() => plainEngine(Promise.resolve({ limit }))).toThrow(/await it/);
});

test.each([
  ['INVALID_LIMIT', { limit: () => undefined }],
  ['INVALID_COST', { cost: () => Number.NaN }],
  ['INVALID_KEY', { key: () => ['a'] }],
  ['INVALID_KEY', { identify: () => ({ id: {} }) }],
  ['INVALID_OPTION', { identify: () => ({ id: 1, tier: {} }) }],
  ['INVALID_OPTION', { address: () => ({}) }],
])("a callback's wrong result is %s (%#)", (code, options) => {
  expect(errorOf(() => plainEngine({ limit, ...options }).check({})).code).toBe(code);
});

test('no error repeats a secret', () => {
  const errors = [
    errorOf(() => plainEngine({ limit, exempt: { tokens: ['s3cret'] } })),
    errorOf(() => plainEngine({ limit, exempt: { tokens: 's3cret' } })),
    errorOf(() => plainEngine({ limit, identify: () => 's3cret' }).check({})),
  ];
  for (const { message, value } of errors) expect(`${message} ${value}`).not.toContain('s3cret');
});

test.each([
  ['UNKNOWN_RULE', 'typo', 'ann'],
  ['INVALID_KEY', 'default', ''],
  ['INVALID_KEY', 'default', {}],
  ['INVALID_KEY', 'default', { id: 1, key: 2 }],
  ['INVALID_KEY', 'default', { address: 'nowhere' }],
  ['UNKNOWN_OPTION', 'default', { ip: '1.2.3.4' }],
])('reset rejects with %s for rule %s and %j', async (code, rule, subject) => {
  await expect(plainEngine({ limit }).reset(rule, subject)).rejects.toMatchObject({ code });
});
