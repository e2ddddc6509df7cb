import { expect, onTestFinished, test, vi } from 'vitest';
import { Activity } from '../../src/dashboard/activity.js';
import { Leaders } from '../../src/dashboard/leaders.js';
import { describeWait } from '../../src/dashboard/words.js';
import { memoryStore } from '../../src/index.js';
import { ADDRESS, pageFor } from './support.js';

const OVERVIEW = { action: 'overview' };

test('it shows the last ten minutes, by second, rule and client', async () => {
  vi.useFakeTimers({ now: 1_800_000_030_000 });
  onTestFinished(() => vi.useRealTimers());
  const { run, request } = pageFor({ rules: [{ name: 'a', limit: '1/1d' }] });
  for (const id of ['ann', 'bob']) await request({ id }, 2);
  vi.advanceTimersByTime(120_000);
  await request({ id: 'bob', path: '/last?token=secret' });

  const { timeline, ...overview } = await run(OVERVIEW);
  expect(overview).toMatchObject({
    allowed: 2,
    refused: 3,
    shed: undefined,
    rules: [{ name: 'a', sentences: expect.arrayContaining(['Allows 1 in any day.']), allowed: 2, refused: 3 }],
    clients: [
      { client: 'id:bob', refused: 2, request: 'GET /last', address: ADDRESS },
      { client: 'id:ann', refused: 1 },
    ],
    stores: [{ name: 'Memory', up: true, shared: false }],
  });
  expect(timeline.map((column) => column.at(-121))).toEqual([1_800_000_030, 2, 2, 0]);
  expect(timeline.map((column) => column.at(-1))).toEqual([1_800_000_150, 0, 1, 0]);

  vi.advanceTimersByTime(480_000);
  expect(await run(OVERVIEW)).toMatchObject({ allowed: 0, refused: 1, clients: [{ client: 'id:bob', refused: 1 }] });
});

test('an address in `refuse` is listed', async () => {
  const { run, request } = pageFor({ limit: '9/1h', refuse: { addresses: [ADDRESS] } });
  await request({}, 50);
  expect((await run(OVERVIEW)).clients).toMatchObject([{ client: ADDRESS, rule: undefined, refused: 50 }]);
});

test('a rule that a route adds later is shown and counted', async () => {
  const { engine, run } = pageFor({ rules: [{ name: 'api', limit: '9/1h' }] });
  engine.check({ address: ADDRESS });
  engine.with({ limit: '0/1h' }, 'GET /late').check({ address: ADDRESS });
  expect((await run(OVERVIEW)).rules).toMatchObject([{ name: 'api' }, { name: 'GET /late', refused: 1 }]);
});

test('shed requests are counted apart, and held against no client', async () => {
  expect((await pageFor({ shed: true }).run(OVERVIEW)).shed).toMatchObject({ total: 0 });
  const activity = new Activity();
  for (const priority of ['low', 'low', 'normal']) {
    activity.record({ decision: { allowed: false }, rules: [], shed: { priority, bottleneck: 'route' } }, undefined);
  }
  expect(activity.shedBy()).toEqual({ byPriority: { low: 2, normal: 1 }, byBottleneck: { route: 3 } });
  expect(
    activity
      .timeline()
      .slice(1)
      .map((column) => column.reduce((sum, count) => sum + count)),
  ).toEqual([0, 0, 3]);
  expect(activity.mostRefused(9)).toEqual([]);
});

test('a store of any kind goes by its own name', async () => {
  const store = Object.assign(memoryStore(), { status: () => ({ kind: 'etcd', up: true, keys: 0 }) });
  expect((await pageFor({ name: 'api', store, limit: '1/1h' }).run(OVERVIEW)).stores).toMatchObject([{ name: 'etcd' }]);
});

test('one heavy client stands out of a crowd, in bounded memory', () => {
  const leaders = new Leaders(10);
  for (let call = 0; call < 10_000; call++) leaders.add(call % 10 === 0 ? 'heavy' : `one-off ${call}`, undefined);
  expect(leaders.top(1)).toMatchObject([{ key: 'heavy', count: 1000 }]);
  expect(leaders.top(Infinity).length).toBeLessThanOrEqual(20);
});

test.each([
  [1, '1 second'],
  [90_000, '1 minute 30 seconds'],
  [5_400_000, '1 hour 30 minutes'],
  [86_399_001, '1 day'],
  [2_592_000_001, '30 days 1 minute'],
])('a wait of %i ms is %s', (waitMs, words) => {
  expect(describeWait(waitMs)).toBe(words);
});
