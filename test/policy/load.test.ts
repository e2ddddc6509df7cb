import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { plainEngine } from '../../src/http/plain-request.js';
import { loadPolicy } from '../../src/policy/index.js';
import { save } from './files.js';
import { FULL_POLICY, sha256 } from './full-policy.js';

const load = (content) => loadPolicy(save('policy.yaml', content));
const described = async (content) => plainEngine(await load(content)).describe();

/** The message of the policy's error, with the file's folder left out. */
async function mistakesIn(content) {
  const error = await load(content).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'HeadgateError', code: 'INVALID_POLICY' });
  return error.message.replace(/^.*?policy\.yaml/gm, 'policy.yaml');
}

const FIXED_WORDS = /(?<=[:-] )(?:unlimited|\w+-(?:bucket|window|quota|hit|\d+)|failures|deny|route|month|legacy)$/gm;

describe('a policy reads alike', () => {
  const yaml = stringify(FULL_POLICY);

  test.each([
    ['as JSON', JSON.stringify(FULL_POLICY)],
    ['as JSON indented with tabs', JSON.stringify(FULL_POLICY, undefined, '\t')],
    ['with a byte-order mark', `\uFEFF${yaml}`],
    ['with its fixed words in capitals', yaml.replace(FIXED_WORDS, (word) => word.toUpperCase())],
    ['with CRLF', yaml.replaceAll('\n', '\r\n')],
    ['with CR', yaml.replaceAll('\n', '\r')],
    ['with a marker, comments and blank lines', `---\n${yaml.replaceAll('\n', ' # why\n\n')}`],
  ])('%s', async (_, content) => {
    expect(await described(content)).toEqual(await described(yaml));
  });

  test('by URL', async () => {
    expect(await loadPolicy(pathToFileURL(save('a b.yaml', yaml)))).toMatchObject({ name: 'shop' });
  });

  test('with anchors, merges and hundreds of aliases', async () => {
    const more = Array.from({ length: 300 }, (_, index) => `  - { <<: *base, name: r${index} }\n`).join('');
    const { rules } = await described(`rules:\n  - &base { name: base, limit: 7/1m, methods: [GET] }\n${more}`);
    expect(rules[300]).toEqual({ ...rules[0], name: 'r299' });
  });
});

describe('a mistake has its line and remedy', () => {
  test.each([
    ['limit: 100', '3:5: rules[0].limit cannot be 100. Write a rate such as 100/1m'],
    ['limit: 100/15', '3:5: rules[0].limit cannot be "100/15". Write a rate'],
    ['limit: 99999999999999/s', '3:5: rules[0].limit cannot be "99999999999999/s". Write a rate'],
    ['limit: [1/s, 2/s]', '3:5: rules[0].limit has two limits with the same algorithm and window'],
    ['limit: { algorithm: leaky }', '3:14: rules[0].limit.algorithm cannot be "leaky". Write one of: sliding-window,'],
    [
      'limit: [{ algorithm: fixed-window, limit: 1, window: 60 }]',
      '3:50: rules[0].limit[0].window cannot be 60. Write a duration',
    ],
    [
      'limit: { algorithm: token-bucket, capacity: 1, refill: fast }',
      '3:52: rules[0].limit.refill cannot be "fast". Pass a rate',
    ],
    [
      'limit: { algorithm: calendar-quota, limit: 1, per: day, timeZone: Mars }',
      '3:61: rules[0].limit.timeZone cannot be "Mars".',
    ],
    ['shadow: true', '2:5: rules[0].limit is missing. Write a rate'],
    ['path: [/a]', '3:5: rules[0] has no field "path". It takes: name, limit, tiers,'],
    ['paths: [/a, b/*]', '3:17: rules[0].paths[1] cannot be "b/*". Pass a whole path'],
    ['paths: []', '3:5: rules[0].paths is empty. Fill it in'],
    ['methods: [GTE]', '3:15: rules[0].methods[0] cannot be "GTE". Pass HTTP methods'],
    ['lockout: [15m, soon]', '3:20: rules[0].lockout[1] cannot be "soon". Pass a duration'],
    ['cost: "2"', '3:5: rules[0].cost cannot be "2". Write a whole number, without quotes.'],
    ['cost: -1', '3:5: rules[0].cost cannot be -1. Write 0 or more.'],
    ['shadow:', '3:5: rules[0].shadow is empty. Write true or false.'],
    ['tiers: { pro: 5 }', '3:14: rules[0].tiers.pro cannot be 5. Write a rate'],
    ['key: ip', '3:5: rules[0].key cannot be "ip". Write { header: NAME }'],
    ['key: { header: a, from: b }', '3:23: rules[0].key has no field "from". Write { header: NAME }'],
    ['name: b', '3:5: "name" appears twice here. Keep one.'],
    [
      'paths: [*.php]',
      '3:13: This alias has no anchor before it. If the * is part of a value, put the value in quotes.',
    ],
    ['<<: 1', '3:5: This or a later << merges something that has no fields.'],
    [
      'limit: 1/s\n\tcost: 1',
      '4:1: This is not valid YAML or JSON. Tabs are not allowed as indentation. Indent with spaces.',
    ],
    ['limit: 1/s\n---\nrules: []', '4:1: A second document begins here.'],
    ['limit: 1/s\n  - { limit: 1/s, name: a }', '4:19: rules[1] is named "a", as rules[0] is'],
    ['limit: 1/s\ntrustProxy: true', '4:1: trustProxy cannot be true. Write the number of proxies'],
    ['limit: 1/s\ntrustProxy: 99', '4:1: trustProxy cannot be 99. Pass the number of proxies'],
    ['limit: 1/s\nheaders: [draft-6, draft-7]', '4:1: headers cannot be an array. Pass false, or an array'],
    ['limit: 1/s\nexempt:\n  addresses: [loopback]', '5:3: exempt.addresses covers loopback'],
    ['limit: 1/s\nrefuse: { addresses: [10.0.0.0/33] }', '4:23: refuse.addresses[0] cannot be "10.0.0.0/33".'],
  ])('%s', async (field, message) => {
    expect(await mistakesIn(`rules:\n  - name: a\n    ${field}\n`)).toContain(`policy.yaml:${message}`);
  });

  test('in JSON', async () => {
    expect(await mistakesIn('{\n"rules": [\n{ "limit": 5 }\n]}')).toContain(
      'policy.yaml:3:3: rules[0].limit cannot be 5.',
    );
    expect(await mistakesIn('{\n"rules": [\n{ "limit": "5/s" }\n}')).toContain('policy.yaml:4:1: This is not valid');
  });

  test('all at once, up to twenty', async () => {
    const lines = (await mistakesIn(`rules:\n${'  - limit: 5\n'.repeat(25)}`)).split('\n');
    expect(lines).toHaveLength(21);
    expect(lines.slice(-2)).toEqual([expect.stringContaining(':21:5: rules[19].limit'), 'policy.yaml: and 5 more.']);
  });

  test('when two callers have one key', async () => {
    const keys = ['a', 'b'].map((id) => ({ id, sha256: sha256('key') }));
    const message = await mistakesIn(stringify({ rules: [{ limit: '1/s' }], callers: { keys } }));
    expect(message).toBe('policy.yaml:8:7: callers.keys[1] has the same key as callers.keys[0]. Keep one.');
  });
});

test.each([
  'callers: SECRET',
  'callers: { keys: [SECRET] }',
  'callers: { keys: [{ id: a, sha256: SECRET }] }',
  'callers: { keys: [{ id: a, key: SECRET }] }',
  'callers: { keys: [{ SECRET: a }] }',
  'exempt: { tokens: [SECRET] }',
  'exempt: { tokens: [a] } SECRET',
  'exempt: { tokens: [!SECRET a] }',
  'exempt: { tokens: [*SECRET] }',
])('no message quotes the key in %s', async (field) => {
  const message = await mistakesIn(`rules: [{ limit: 1/s }]\n${field.replace('SECRET', 'sk_live_abcdefgh')}`);
  expect(message).toMatch(/^policy\.yaml:2:/);
  expect(message).not.toContain('abcdefgh');
});

describe('a file that is no policy is refused', () => {
  const laughs = Array.from({ length: 30 }, (_, at) => `l${at + 1}: &l${at + 1} [*l${at}, *l${at}, *l${at}]\n`);

  test.each([
    ['empty', '', 'policy.yaml:1:1: rules is missing.'],
    ['a list', '- limit: 1/s', 'policy.yaml:1:1: The policy cannot be this list. Write a mapping'],
    ['a secret', 'API_KEY=hunter2', 'policy.yaml:1:1: The policy is wrong. Write a mapping'],
    ['in a code fence', '```yaml\nrules: [{ limit: 1/s }]\n```', 'policy.yaml:1:1: This is a code fence.'],
    ['with a no-break space', 'rules:\n  - limit:\u00a01/s', 'policy.yaml:2:11: This is a no-break space.'],
    ['with a comment in JSON', '{\n// why\n"rules": []}', 'policy.yaml:2:1: This // starts no comment.'],
    ['UTF-16', Buffer.from('\uFEFFrules: []', 'utf16le'), 'Save it as UTF-8.'],
    ['over 10 MB', `rules: [{ limit: 1/s }] #`.padEnd(10_000_001, 'x'), 'is over 10 MB'],
    ['runaway aliases', `l0: &l0 ha\n${laughs.join('')}`, 'The aliases expand to over 10 MB'],
    ['one large value, aliased often', `a: &a ${'x'.repeat(1e5)}\nb: [${'*a,'.repeat(200)}]`, 'The aliases expand'],
    ['a circular alias', 'respond: &a { a: *a }', 'or without end'],
    ['countless aliases', `a: &a 1\nb: [${'*a,'.repeat(6000)}]`, 'over 5000 anchors and aliases'],
    ['endless nesting', '['.repeat(5e6), 'nested deeper than any policy'],
    ['endless faults', ']'.repeat(5e6), 'policy.yaml:1:1: This is not valid YAML'],
  ])('%s', async (_, content, message) => {
    expect(await mistakesIn(content)).toContain(message);
  });

  test('missing', async () => {
    await expect(loadPolicy('no-such.yaml')).rejects.toThrow(/Cannot read the policy no-such\.yaml: ENOENT/);
  });

  test('but not one of exactly 10 MB', async () => {
    expect((await load(`rules: [{ limit: 1/s }] #`.padEnd(10_000_000, 'x'))).rules).toHaveLength(1);
  });
});
