// The manual's examples, on the built package.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { blocksIn } from '../docs/pages.js';
import { bundle, startWorkers } from './workerd.js';

const blockOf = (file) => blocksIn('js', 'jsonc').find(({ code }) => code.startsWith(`// ${file}\n`)).code;
const wrangler = JSON.parse(blockOf('wrangler.jsonc').replace(/^\/\/.*/, ''));
const [{ name, class_name: className }] = wrangler.durable_objects.bindings;
const useSQLite = wrangler.migrations[0].new_sqlite_classes.includes(className);

const hono = blockOf(wrangler.main);
const SET_UPS = {
  'Hono on Durable Objects': { code: hono, durableObjects: { [name]: { className, useSQLite } } },
  'the same with Node compatibility': {
    code: hono,
    durableObjects: { [name]: { className, useSQLite } },
    compatibilityDate: '2026-04-01',
    compatibilityFlags: ['nodejs_compat'],
  },
  'Hono in memory': { code: hono.replace(/^const store.*/m, '').replace(' store,', '') },
  'a Fetch handler in memory': { code: blockOf('plain-worker.js') },
};

let workers;
beforeAll(async () => {
  const options = Object.values(SET_UPS).map(async ({ code, ...more }, index) => ({
    name: `worker${index}`,
    script: await bundle(code),
    compatibilityDate: wrangler.compatibility_date,
    ...more,
  }));
  workers = await startWorkers(...(await Promise.all(options)));
});
afterAll(() => workers.stop());

test.each(Object.keys(SET_UPS).map((setUp, index) => [setUp, index]))('%s limits each address', async (_, index) => {
  async function get(address) {
    const response = await fetch(workers.urls[index], { headers: { 'cf-connecting-ip': address } });
    await response.text();
    return response.status;
  }
  const statuses = [];
  for (let round = 0; round < 21; round++) {
    statuses.push(...(await Promise.all(Array.from({ length: 5 }, () => get('203.0.113.7')))));
  }
  expect(statuses).toEqual([...Array(100).fill(200), ...Array(5).fill(429)]);
  expect(await get('203.0.113.8')).toBe(200);
  expect(workers.output()).not.toMatch(/error|different request/i);
});
