import { expect, test } from 'vitest';
import { createLimiter, fixedWindow } from '../../src/index.js';
import { durableObjectStore } from '../../src/stores/cloudflare/index.js';
import { fromJson } from '../../src/stores/cloudflare/wire.js';

/** What the store sends for one call. */
async function sentFor(key, options = {}) {
  let sent;
  const namespace = {
    idFromName: (name) => name,
    get: (name) => ({
      async fetch(url, { body }) {
        sent = { name, path: new URL(url).pathname, body };
        return new Response('{"time":0,"results":[[]]}', {
          headers: { 'content-type': 'application/vnd.headgate+json' },
        });
      },
    }),
  };
  const store = durableObjectStore({ namespace, ...options });
  await createLimiter({ name: 'api', store, limit: fixedWindow({ limit: 5, window: '1m' }) }).block(key, '1m');
  return sent;
}

// These names are a stored format. If one changes, users lose their counts.
test.each([
  ['203.0.113.7', {}, 'headgate:v1:64:47'],
  ['acme', {}, 'headgate:v1:64:18'],
  ['Acme', {}, 'headgate:v1:64:38'],
  ['é😀', {}, 'headgate:v1:64:45'],
  ['acme', { objects: 1000, prefix: 'shop:' }, 'shop:v1:1000:394'],
  ['acme', { objects: 1 }, 'headgate:v1:1:0'],
])('the key %j with %j is in the object %s', async (key, options, name) => {
  expect((await sentFor(key, options)).name).toBe(name);
});

test('a batch holds its limits, and nothing of the process that sent it', async () => {
  const { path, body } = await sentFor('k');
  const [{ claims, ...call }] = fromJson(body).calls;
  expect([path, call]).toEqual(['/v1/batch', { op: 'block', durationMs: 60_000 }]);
  expect(claims).toMatchObject([{ key: 'k', limitSet: { name: 'api', limits: [{ size: 5, windowMs: 60_000 }] } }]);
  expect(body).not.toContain('"store"');
});

const namespace = { idFromName() {} };
test.each([
  [{ namespace: undefined }, 'such as env.LIMITS'],
  [{ namespace: { get() {}, put() {} } }, 'such as env.LIMITS'],
  [{ namespace, objects: 0 }, 'from 1 to 1,024'],
  [{ namespace, prefix: '' }, 'prefix'],
  [{ namespace, table: 'limits' }, 'table'],
])('%j is refused', (options, message) => {
  expect(() => durableObjectStore(options)).toThrow(message);
});
