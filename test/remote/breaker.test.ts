import { expect, test } from 'vitest';
import { createWorld } from './world.js';

async function down(options = {}, features = {}) {
  const world = createWorld(features);
  const app = world.spawn(options);
  const limiter = app.limiter('5/1h');
  app.fault = 'error';
  await world.run(limiter.consume('k'));
  return { ...world, app, limiter };
}

test('an outage shows in the status, the events and the log, once each way', async () => {
  const { app, advance } = await down();
  await advance(10_000);
  expect(app.store.status()).toMatchObject({ kind: 'fake', up: false });
  app.heal();
  await advance(260);
  expect(app.store.status().up).toBe(true);
  expect(app.events).toEqual(['down', 'up']);
  expect(app.lines).toEqual([
    expect.stringMatching(/fake is unavailable: refused\./),
    expect.stringMatching(/is back after/),
  ]);
});

test('while it is open, only probes reach the store, four a second', async () => {
  const { app, limiter, advance, run } = await down();
  app.batches.length = 0;
  for (let call = 0; call < 100; call++) await run(limiter.consume(call)).then(() => advance(10));
  expect(app.batches.map(({ calls }) => calls.length)).toEqual([0, 0, 0]);
});

test('a store that answers more slowly than the timeout stays down', async () => {
  const { app, advance } = await down({}, { latencyMs: 300 });
  app.heal();
  await advance(5000);
  expect(app.events).toEqual(['down']);
});

test('a connection that becomes ready is tried at once', async () => {
  let announce;
  const { app, advance } = await down({}, { onReady: (listener) => (announce = listener) });
  app.heal();
  announce();
  await advance(5);
  expect(app.events).toEqual(['down', 'up']);
});

test('with no timer running, the next call finds the store back, and the store decides it', async () => {
  const { app, limiter, spawn, admitted, dropTimers, jump, run } = await down();
  dropTimers();
  await admitted(spawn().limiter('5/1h'), 5, 'spent');
  app.heal();
  jump(600_000);
  expect(await run(limiter.consume('spent'))).toMatchObject({ allowed: false, degraded: false });
});

test('a cause that needs action is logged with its remedy, once, even in the middle of an outage', async () => {
  const { app, advance } = await down();
  app.error = Object.assign(new Error('permission denied'), { remedy: 'Grant it.' });
  await advance(10_000);
  expect(app.lines.slice(1)).toEqual([expect.stringContaining('permission denied. Grant it.')]);
  expect(app.events).toEqual(['down']);
});

test('a store that flaps is logged once a minute, and each change is an event', async () => {
  const { app, limiter, advance, run } = await down();
  for (let flap = 0; flap < 10; flap++) {
    app.heal();
    await advance(500);
    app.fault = 'error';
    await run(limiter.consume(flap));
  }
  expect(app.events).toHaveLength(21);
  expect(app.lines).toHaveLength(2);
  await advance(2000);
  expect(app.lines).toHaveLength(3);
});

test("a password in the client's error is in no message", async () => {
  const { spawn, run } = createWorld();
  const app = spawn();
  Object.assign(app, { fault: 'error', error: new Error('cannot reach db://ann:s3cret@host:5432') });
  await expect(run(app.limiter('5/1h').reset('k'))).rejects.toThrow('cannot reach db://…@host:5432');
  expect(app.lines.join()).not.toContain('s3cret');
});

test('one shard fails alone', async () => {
  const { spawn, run } = createWorld({ shardOf: ({ key }) => Number(key) });
  const app = spawn();
  const { execute } = app.backend;
  app.backend.execute = (batch) => (batch.shard === 1 ? Promise.reject(new Error('gone')) : execute(batch));
  const limiter = app.limiter('5/1h');
  expect((await run(limiter.consume(1))).degraded).toBe(true);
  expect((await run(limiter.consume(0))).degraded).toBe(false);
  expect(app.store.status().up).toBe(false);
});

test('a block sent to a frozen store rejects, says that it was sent, and does not take effect', async () => {
  const { spawn, run, advance } = createWorld();
  const app = spawn();
  const limiter = app.limiter('5/1h');
  app.fault = 'stall';
  await expect(run(limiter.block('k', '1h'))).rejects.toThrow('may have taken effect');
  await expect(run(limiter.block('k', '1h'))).rejects.toThrow(/no answer in 250 ms$/);
  await advance(5);
  app.heal();
  await advance(1000);
  expect(await run(limiter.consume('k'))).toMatchObject({ allowed: true, degraded: false });
});

test('close writes what is owed, or says how much it could not', async () => {
  const { app, limiter, run, usedInStore } = await down();
  await run(limiter.consume('k'));
  await run(app.store.close());
  expect(app.lines.at(-1)).toMatch(/closed while fake was down, so \d+ charges/);
  app.heal();
  await run(app.store.close());
  expect(await usedInStore('5/1h')).toEqual([2]);
});

test('close ends while calls keep coming, and writes what was owed before it', async () => {
  const { app, limiter, run, timed, timers, usedInStore } = await down({}, { latencyMs: 10 });
  const busy = app.limiter('100000/1h', { name: 'busy' });
  const keepCalling = () => {
    void busy.consume('k');
    timers.after(3, keepCalling);
  };
  await run(limiter.consume('k'));
  app.heal();
  keepCalling();
  expect((await timed(app.store.close())).tookMs).toBeLessThan(100);
  expect(await usedInStore('5/1h')).toEqual([2]);
});
