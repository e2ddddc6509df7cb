import { describe, expect, test } from 'vitest';
import { memoryStore } from '../../src/index.js';
import { loadPolicy } from '../../src/policy/index.js';
import { FRAMEWORKS } from '../http/frameworks.js';
import { save } from './files.js';
import { sha256 } from './full-policy.js';

const POLICY = save(
  'policy.yaml',
  `
trustProxy: 1
callers:
  keys:
    - { id: acme, tier: pro, sha256: ${sha256('acme-key').toUpperCase()} }
rules:
  - name: api
    paths: [/api/*]
    limit: 1/1m
    tiers: { pro: 2/1m }
  - name: devices
    paths: [/any]
    key: { header: X-Device }
    limit: 1/1m
    respond: { error: busy }
`,
);

describe.each(FRAMEWORKS)('a policy on $name', ({ guard }) => {
  test('knows callers by their keys, and takes any other key for anonymous', async () => {
    const { statuses } = await guard(await loadPolicy(POLICY));
    const call = (key, from) => ['/api/search', { from, headers: { 'x-api-key': key } }];
    const known = ['192.0.2.1', '192.0.2.2', '192.0.2.3'].map((from) => call('acme-key', from));
    expect(await statuses(...known)).toEqual([200, 200, 429]);
    const madeUp = [call('guess', '192.0.2.1'), call(sha256('acme-key'), '192.0.2.1'), call('guess', '192.0.2.2')];
    expect(await statuses(...madeUp)).toEqual([200, 429, 200]);
  });

  test('counts by a header, on a store that the application adds', async () => {
    const { statuses, send } = await guard({ ...(await loadPolicy(POLICY)), store: memoryStore() });
    const device = (name) => ['/any', { headers: { 'x-device': name } }];
    expect(await statuses(device('a'), device('b'), device('a'), '/any', '/any')).toEqual([200, 200, 429, 200, 429]);
    expect((await send(...device('b'))).json()).toEqual({ error: 'busy' });
  });
});
