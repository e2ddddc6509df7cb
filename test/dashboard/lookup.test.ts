import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { apiKeys, rateLimit } from '../../src/adapters/express/index.js';
import { LivePage } from '../../src/dashboard/live-page.js';
import { calendarQuota, memoryStore } from '../../src/index.js';
import { loadPolicy } from '../../src/policy/index.js';
import { API_KEY, policyFile } from '../service/support.js';
import { ADDRESS, pageFor } from './support.js';

const TIERED = { name: 'api', limit: '5/1h', tiers: { pro: '20/1h', staff: 'unlimited' } };
const ACME = { id: 'acme', tier: 'pro' };

/** The page of a process that has seen none of the requests, and the `request` of one that serves them. */
function twoProcesses(options, findClient = undefined) {
  const store = memoryStore();
  return { ...pageFor({ ...options, store }, findClient), request: pageFor({ ...options, store }).request };
}

describe('the tier', () => {
  const spent = {
    verdict: 'refused',
    usage: [{ used: 20, limit: 20, detail: expect.stringMatching(/^0 of 20 left/) }],
  };

  test('comes from the policy, by id or by API key', async () => {
    const { lookUp, request } = twoProcesses(await loadPolicy(policyFile()));
    await request({ path: '/api/a', headers: { 'x-api-key': API_KEY } }, 100);
    for (const query of ['acme', API_KEY, 'id:acme']) {
      const report = await lookUp(query);
      expect(report).toMatchObject({ title: 'acme', verdict: 'refused', rules: [{ usage: [{ limit: 100 }] }, {}] });
      expect(report.rules[0].notes).toContain('Tier pro, as the policy says.');
    }
  });

  test('comes from the application', async () => {
    const { lookUp, request } = twoProcesses(TIERED, async (text) => text === 'Acme Ltd' && { ...ACME, name: text });
    await request(ACME, 20);
    expect(await lookUp('Acme Ltd')).toMatchObject({ title: 'Acme Ltd', verdict: 'refused', rules: [spent] });
  });

  test('comes from `apiKeys`, for an API key', async () => {
    const identify = apiKeys({ lookup: async (key) => key === API_KEY && ACME });
    const { lookUp, request } = twoProcesses({ ...TIERED, identify });
    await request({ headers: { 'x-api-key': API_KEY } }, 20);
    expect(await lookUp(API_KEY)).toMatchObject({ title: 'acme', rules: [spent] });
  });

  test('is otherwise that of the last request to this process', async () => {
    const { lookUp, request } = pageFor(TIERED);
    await request(ACME, 10);
    expect((await lookUp('acme')).verdict).toBe('allowed');
    await request(ACME, 10);
    expect((await lookUp('acme')).rules).toMatchObject([spent]);
    await request({ id: 'acme' });
    expect((await lookUp('acme')).rules[0].usage).toMatchObject([{ limit: 5 }]);
  });

  test('is never guessed', async () => {
    const { lookUp, request } = twoProcesses(TIERED);
    await request(ACME, 20);
    const { verdict, rules } = await lookUp('acme');
    expect(verdict).toBe('unknown');
    expect(rules[0].usage[0]).toMatchObject({ label: 'If its tier is pro: 20 in any hour', used: 20 });
  });
});

describe('a limit that is a function', () => {
  const options = { name: 'api', per: 'method', limit: ({ method }) => (method === 'GET' ? '9/1h' : '1/1d') };

  test('is taken from the last request, and can be reset', async () => {
    const { lookUp, run, request } = pageFor(options);
    await request();
    await request({ method: 'PUT' });
    expect((await lookUp(ADDRESS)).rules[0]).toMatchObject({
      verdict: 'refused',
      usage: [{ label: 'PUT: 1 in any day' }, { label: 'GET: 9 in any hour' }],
    });
    await run({ action: 'reset', query: ADDRESS });
    expect(await request({ method: 'PUT' })).toBe(true);
  });

  test('is taken from the application', async () => {
    const { lookUp, run, request } = twoProcesses(options, () => ({ id: 7, limits: { api: '1/1d' } }));
    await request({ id: 7, method: 'PUT' });
    expect((await lookUp('ann@example.com')).verdict).toBe('refused');
    await run({ action: 'reset', query: 'ann@example.com' });
    expect(await request({ id: 7, method: 'PUT' })).toBe(true);
  });

  test('is otherwise said to be unknown, though a block is still seen', async () => {
    const { lookUp, run, request } = twoProcesses(options);
    await request({ method: 'PUT' });
    expect((await lookUp(ADDRESS)).verdict).toBe('unknown');
    expect((await run({ action: 'reset', query: ADDRESS })).sentences.join()).toContain('usage may remain');
    await run({ action: 'block', query: ADDRESS, duration: '1h' });
    expect((await lookUp(ADDRESS)).verdict).toBe('blocked');
    expect(await request()).toBe(false);
  });
});

describe('a rule with a key', () => {
  const rules = [
    { name: 'login', limit: '1/1h', key: () => 'a-secret' },
    { name: 'api', limit: '9/1h' },
  ];

  test('is found by the key, which is listed and stored only as a digest', async () => {
    const { lookUp, run, request } = pageFor({ rules });
    await request({}, 2);
    expect((await lookUp('a-secret')).rules).toMatchObject([{ verdict: 'refused' }, { verdict: 'unknown' }]);
    await run({ action: 'block', query: 'a-secret', duration: '1h' });
    const lists = [await run({ action: 'overview' }), await run({ action: 'blocks' })];
    expect(JSON.stringify(lists)).not.toContain('a-secret');
    await run({ action: 'reset', query: lists[0].clients[0].client });
    expect(await request()).toBe(true);
  });

  test('is not called allowed for an id, unless the application gives the key', async () => {
    const { lookUp, request } = pageFor({ rules }, (text) => text === 'Ann' && { id: 7, keys: { login: 'a-secret' } });
    await request({ id: 7 });
    expect(await lookUp('7')).toMatchObject({ verdict: 'unknown', rules: [{ usage: [] }, { verdict: 'allowed' }] });
    expect((await lookUp('Ann')).rules).toMatchObject([{ verdict: 'refused' }, { verdict: 'allowed' }]);
  });
});

describe('a change', () => {
  const rules = ['a', 'b'].map((name) => ({ name, limit: '2/1h' }));

  test('resets one rule, or frees the client under all', async () => {
    const { lookUp, run, request } = pageFor({ rules });
    await request({}, 2);
    await run({ action: 'reset', query: ADDRESS, rule: '0/a' });
    expect(await lookUp(ADDRESS)).toMatchObject({ verdict: 'refused', summary: 'It is refused under b.' });
    await run({ action: 'reset', query: ADDRESS });
    expect(await request()).toBe(true);
  });

  test('lifts a block and keeps the usage', async () => {
    const { engine, lookUp, run, request } = pageFor({ rules });
    await request(ACME);
    await engine.block('b', 'acme', '1h');
    expect((await run({ action: 'blocks' })).blocks).toMatchObject([{ ruleName: 'b', client: 'id:acme' }]);
    expect((await lookUp('acme')).rules[1]).toMatchObject({ verdict: 'blocked', usage: [{ used: 1 }] });
    await run({ action: 'unblock', query: 'acme' });
    expect((await lookUp('acme')).rules[1]).toMatchObject({ verdict: 'allowed', usage: [{ used: 1 }] });
  });

  test.each([127, 300])('lifts the listed block of an id of %i characters', async (length) => {
    const { engine, run, request } = pageFor({ rules });
    const id = 'x'.repeat(length);
    await engine.block('b', id, '1h');
    const [{ client, rule }] = (await run({ action: 'blocks' })).blocks;
    await run({ action: 'unblock', query: client, rule });
    expect(await request({ id })).toBe(true);
  });

  test('says what a block will not stop', async () => {
    const { lookUp, run, request } = pageFor({ ...TIERED, exempt: { addresses: ['198.51.100.0/24'] } });
    const block = async (query) => (await run({ action: 'block', query, duration: '1h' })).sentences.join(' ');
    await request({ id: 'bob', tier: 'staff' });
    expect(await block('bob')).toContain('will not stop a caller whose tier is unlimited');
    expect((await lookUp('bob')).rules).toMatchObject([{ verdict: 'allowed', hasBlock: true }]);
    expect(await request({ id: 'bob', tier: 'staff' })).toBe(true);
    expect(await block('198.51.100.1')).toContain('because it is exempt');
    expect(await block('nobody')).toContain('blocked exactly as typed');
    expect((await lookUp('nobody')).rules[0].notes.join()).toContain('the block does not stop it');
    expect(await block(ADDRESS)).toBe('Blocked for 1 hour under api.');
  });
});

test('limits and waits are exact and in words, with overage', async () => {
  const store = memoryStore({ clock: () => Date.UTC(2030, 0, 31, 22, 30) });
  const limit = ['9/90s', calendarQuota({ limit: 3, per: 'month', soft: true })];
  const { lookUp, request } = pageFor({ name: 'api', store, limit });
  await request({}, 5);
  const { verdict, usage } = (await lookUp(ADDRESS)).rules[0];
  expect(verdict).toBe('allowed');
  expect(usage).toMatchObject([
    { label: '9 in any 90 seconds', used: 5, state: 'within' },
    { used: 5, state: 'overage', detail: '2 of overage. Full again in 1 hour 30 minutes.' },
  ]);
  expect(usage[1].label).toContain('3 each calendar month');
});

test('addresses are found in any spelling, and those in `refuse` are refused', async () => {
  const { lookUp, request } = pageFor({ limit: '1/1h', refuse: { addresses: ['192.0.2.0/24', '2001:db8:1::1'] } });
  await request({ address: '2001:db8::1' });
  await request();
  for (const query of ['2001:DB8:0::2', '2001:db8::/56', `::ffff:${ADDRESS}`, '192.0.2.9', '2001:db8:1::1']) {
    expect((await lookUp(query)).verdict, query).toBe('refused');
  }
  expect((await lookUp('2001:db8:1::/56')).verdict).toBe('unknown');
  expect((await lookUp('203.0.113.8')).verdict).toBe('allowed');
});

test('a shadow rule does not decide the verdict', async () => {
  const { lookUp, request } = pageFor({ limit: '1/1h', shadow: true });
  await request();
  const summary = 'If this rule were enforced, its next request would be refused.';
  expect(await lookUp(ADDRESS)).toMatchObject({ verdict: 'allowed', rules: [{ summary }] });
});

test('a listed id is not taken for another customer that has the same name', async () => {
  const { run, request } = pageFor({ limit: '9/1h' }, (text) => text === 'acme' && { id: 'other' });
  await run({ action: 'block', query: 'id:acme', duration: '1h' });
  expect([await request({ id: 'acme' }), await request({ id: 'other' })]).toEqual([false, true]);
});

test('a typing mistake is not called allowed', async () => {
  const { lookUp, request } = pageFor({ limit: '1/1h' });
  await request(ACME);
  expect(await lookUp('Acme')).toMatchObject({ verdict: 'unknown', summary: expect.stringContaining('spelling') });
});

test('a rule that counts only addresses says nothing about an id', async () => {
  const page = new LivePage(() => ACME);
  page.show([rateLimit({ limit: '1/1h' })]);
  expect((await page.run({ action: 'lookup', query: 'acme' })).rules).toMatchObject([{ verdict: 'unknown' }]);
  await expect(page.run({ action: 'block', query: 'acme', duration: '1h' })).rejects.toThrow('Nothing was changed');
});

test('a `findClient` that fails or gives nonsense is reported, and its error stays in the log', async () => {
  const log = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const lookUpWith = (findClient) => pageFor(TIERED, findClient).lookUp('acme');
  await expect(lookUpWith(() => Promise.reject(new Error('a password')))).rejects.toThrow(/^The application failed/);
  expect(log).toHaveBeenCalledOnce();
  await expect(lookUpWith(() => ({ plan: 'pro' }))).rejects.toThrow(/findClient's result/);
  await expect(lookUpWith(() => ({ limits: { api: 'lots' } }))).rejects.toThrow(/limits\.api/);
});
