import { expect, test } from 'vitest';
import { ShardsChanged } from '../../src/stores/remote/index.js';
import { createWorld } from './world.js';

const LIMIT = '1000000/1h';
const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

test('calls of one turn travel together, in order, and no batch is large', async () => {
  const { spawn, run } = createWorld();
  const app = spawn();
  const limiter = app.limiter(LIMIT);
  const decisions = await run(many(5000, () => limiter.consume('k')));
  expect(decisions.map(({ remaining }) => remaining)).toEqual(decisions.map((_, index) => 999_999 - index));
  expect(app.batches.length).toBeLessThan(20);
  expect(Math.max(...app.batches.map(({ calls }) => calls.length))).toBeLessThanOrEqual(512);
});

test('a lone call waits for nothing but the store', async () => {
  const { spawn, timed } = createWorld({ latencyMs: 2 });
  expect((await timed(spawn().limiter(LIMIT).consume('k'))).tookMs).toBe(2);
});

test('a backend gets one batch at a time unless it asks for more', async () => {
  const { spawn, advance } = createWorld({ latencyMs: 100, maxInFlight: undefined });
  const app = spawn();
  const limiter = app.limiter(LIMIT);
  void many(2000, (key) => limiter.consume(key));
  await advance(99);
  expect(app.batches).toHaveLength(1);
});

test('a store 100 ms away decides 10,000 calls a second of three limits', async () => {
  const { spawn, advance } = createWorld({ latencyMs: 100 });
  const limiter = spawn().limiter([LIMIT, '1000000/1m', '1000000/1d']);
  const calls = [];
  let answered = 0;
  for (let ms = 0; ms < 1000; ms++) {
    calls.push(many(10, (key) => limiter.consume(key)).finally(() => answered++));
    await advance(1);
  }
  await advance(150);
  expect(answered).toBe(1000);
  expect((await Promise.all(calls)).flat().filter(({ degraded }) => degraded)).toEqual([]);
});

test('silence ends a call after the timeout, and later calls do not wait', async () => {
  const { spawn, timed } = createWorld();
  const app = spawn({ timeout: '200ms' });
  const limiter = app.limiter(LIMIT);
  app.fault = 'stall';
  expect(await timed(limiter.consume('k'))).toMatchObject({ value: { degraded: true }, tookMs: 200 });
  expect(await timed(limiter.consume('k'))).toMatchObject({ value: { degraded: true }, tookMs: 0 });
});

test('a stalled event loop does not count against the store, even when the batch misses its deadline', async () => {
  const { spawn, advance, jump, run, usedInStore } = createWorld({ latencyMs: 10 });
  const app = spawn();
  const deciding = app.limiter(LIMIT).consume('k');
  await advance(1);
  jump(5000);
  expect(await run(deciding)).toMatchObject({ degraded: false, remaining: 999_999 });
  expect(app.batches).toHaveLength(2);
  expect(await usedInStore(LIMIT)).toEqual([1]);
});

test.each([-3_600_000, 3_600_000])(
  "deadlines follow a store whose clock is %i ms from this machine's",
  async (skewMs) => {
    const { spawn, run, advance, admitted, usedInStore } = createWorld({ skewMs });
    const app = spawn();
    const limiter = app.limiter(LIMIT, { onStoreError: 'deny' });
    await admitted(limiter, 10);
    expect(app.batches.length).toBeLessThanOrEqual(11);
    app.fault = 'stall';
    await run(limiter.consume('k'));
    await advance(5);
    app.heal();
    // Read before the process can give anything back, so only the deadline can have stopped the charge.
    expect(await usedInStore(LIMIT)).toEqual([10]);
  },
);

test.each([
  ['a reconnect', false, 250],
  ['a first connection', true, 1000],
])('%s is waited for, but not for ever', async (_, starting, patienceMs) => {
  const { spawn, timers, timed } = createWorld();
  for (const backAfterMs of [patienceMs - 50, 5000]) {
    const app = spawn({}, { obstacle: () => (app.fault ? { reason: 'not connected', starting } : undefined) });
    app.fault = 'stall';
    timers.after(backAfterMs, app.heal);
    const { value, tookMs } = await timed(app.limiter(LIMIT).consume('k'));
    expect(value.degraded).toBe(backAfterMs > patienceMs);
    expect(Math.floor(tookMs / 10) * 10).toBe(Math.min(backAfterMs, patienceMs));
    expect(app.lines.join()).toMatch(value.degraded ? /not connected/ : /^$/);
  }
});

test('calls that queue too long are decided by the policy, reported, and charged later', async () => {
  const { spawn, timed, advance, usedInStore } = createWorld({ latencyMs: 40, maxInFlight: 1 });
  const app = spawn({ timeout: '50ms' });
  const limiter = app.limiter(LIMIT);
  const { value, tookMs } = await timed(many(20_000, () => limiter.consume('k')));
  expect(tookMs).toBeLessThanOrEqual(20 * 50);
  expect(new Set(value.map(({ degraded }) => degraded)).size).toBe(2);
  await advance(1000);
  expect(app.events).toEqual(['down', 'up']);
  expect(app.lines[0]).toMatch(/queuing faster/);
  expect(await usedInStore(LIMIT)).toEqual([20_000]);
});

test('calls follow their keys when the shards change, and nothing is reported as down', async () => {
  const { spawn, run, usedInStore } = createWorld();
  let split = false;
  const app = spawn({}, { shardOf: ({ key }) => (split ? 1 + (Number(key) % 2) : 0) });
  const { execute } = app.backend;
  app.backend.execute = async (batch) => {
    if (batch.shard > 0) return execute(batch);
    split = true;
    throw new ShardsChanged();
  };
  const limiter = app.limiter(LIMIT);
  const decisions = await run(many(100, (index) => limiter.consume(index % 4)));
  expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
  expect(app.events).toEqual([]);
  expect(await usedInStore(LIMIT, '3')).toEqual([25]);
});

test("a limited client's flood costs the store a few batches a second", async () => {
  const { spawn, run, advance, admitted } = createWorld();
  const app = spawn();
  const limiter = app.limiter('5/1h');
  await admitted(limiter, 5);
  app.batches.length = 0;
  for (let turn = 0; turn < 20; turn++) {
    expect((await run(many(100, () => limiter.consume('k')))).some(({ allowed }) => allowed)).toBe(false);
    await advance(90);
  }
  expect(app.batches.flatMap(({ calls }) => calls)).toHaveLength(2);
});

test('a backend that gives too few results is an outage with a clear cause', async () => {
  const { spawn, run } = createWorld({ execute: async () => ({ time: Date.now(), results: [] }) });
  const app = spawn();
  expect(await run(app.limiter(LIMIT).consume('k'))).toMatchObject({ allowed: true, degraded: true });
  expect(app.lines[0]).toMatch(/did not give results for each call/);
});
