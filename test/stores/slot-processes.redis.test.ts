import { fork } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { concurrency, createLimiter } from '../../src/index.js';
import { eventually } from '../support/process.js';
import { useStores } from './stores.js';

const { open, url, redis } = useStores();
let workers = [];

async function ask(worker, message) {
  worker.send(message);
  return (await once(worker, 'message'))[0];
}

beforeAll(() => {
  const start = () => fork(new URL('slot-worker.ts', import.meta.url), [url()], { execArgv: ['--import', 'tsx'] });
  workers = [start(), start(), start()];
  return Promise.all(workers.map((worker) => once(worker, 'message')));
});
afterAll(() => {
  for (const worker of workers) worker.kill();
});

test('three processes never hold more than the limit, and do reach it', async () => {
  const most = await Promise.all(workers.map((worker) => ask(worker, { job: 'race', limit: 5, calls: 40 })));
  expect(Math.max(...most)).toBe(5);
});

test("a live process keeps its slot past the ttl, and a killed one's comes back", async () => {
  const options = { limit: 2, ttl: '2s' };
  const limiter = createLimiter({
    name: 'hold',
    store: open('ioredis', undefined, 'headgate:'),
    limit: concurrency(options),
  });
  const [living, dying] = workers;
  for (const worker of [living, dying]) expect(await ask(worker, { job: 'hold', ...options })).toBe(true);
  expect((await limiter.peek('k')).allowed).toBe(false);
  dying.kill('SIGKILL');
  // The living process took its slot first, so without renewals that slot would have gone by now.
  await eventually(async () => (await limiter.peek('k')).used === 1);
  const [key] = await redis().keys('headgate:v1:hold:slots:k');
  const before = await redis().getBuffer(key);
  await eventually(async () => !before.equals(await redis().getBuffer(key)));
  expect((await limiter.peek('k')).used).toBe(1);
});

test('a held slot does not keep its process alive', async () => {
  const worker = workers[2];
  expect(await ask(worker, { job: 'hold', limit: 9, ttl: '1h' })).toBe(true);
  worker.disconnect();
  expect(await once(worker, 'exit')).toEqual([0, null]);
});
