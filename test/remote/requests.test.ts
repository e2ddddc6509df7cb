// A backend with `waitUntil`, whose callers' timers and I/O can be dropped at any moment.
import { expect, test } from 'vitest';
import { createWorld } from './world.js';

const LIMIT = '100/1h';

function setUp() {
  const world = createWorld({ latencyMs: 2, waitUntil() {} });
  const app = world.spawn();
  return { world, app, limiter: app.limiter(LIMIT) };
}

test.each([
  ['before it arrives', 0],
  ['after it was applied', 1],
])('a refund that is dropped %s is written once, and no later call is degraded', async (_, travelledMs) => {
  const { world, limiter } = setUp();
  await world.run(limiter.consume('k', { cost: 10 }));
  void limiter.refund(await world.run(limiter.consume('k', { cost: 4 })));
  await world.advance(travelledMs);
  world.dropTimers();

  // These must not take the dropped batch's sender, whose receipt is still needed.
  expect(await world.admitted(limiter, 3)).toBe(3);
  await world.advance(10_000);
  expect(await world.run(limiter.consume('k'))).toMatchObject({ degraded: false, remaining: 86 });
  expect(await world.usedInStore(LIMIT)).toEqual([14]);
});

test.each([0, 1, 2, 3, 4, 5, 6, 7])('a recovery that is dropped after %i ms is finished by later calls', async (ms) => {
  const { world, app, limiter } = setUp();
  app.fault = 'cut';
  expect(await world.admitted(limiter, 5)).toBe(5);
  app.heal();
  await world.advance(300);
  void limiter.peek('other');
  await world.advance(ms);
  world.dropTimers();

  await world.advance(10_000);
  expect(await world.run(limiter.peek('other'))).toMatchObject({ degraded: false });
  await world.advance(100);
  expect(await world.usedInStore(LIMIT)).toEqual([5]);
  expect(app.store.status().up).toBe(true);
});

test('close does not hang on the batch of a request that was dropped', async () => {
  const { world, app, limiter } = setUp();
  void limiter.consume('k');
  await world.advance(0);
  world.dropTimers();
  expect((await world.timed(app.store.close())).tookMs).toBeLessThan(10_000);
});

test('a call does not wait for a dropped call that asked about the same limited key', async () => {
  const { world, limiter } = setUp();
  await world.run(limiter.consume('k', { cost: 100 }));
  void limiter.consume('k');
  await world.advance(0);
  world.dropTimers();
  const { value, tookMs } = await world.timed(limiter.consume('k'));
  expect([value.allowed, value.degraded, tookMs]).toEqual([false, false, 2]);
});

/** A busy key whose first request for a lease has been dropped, along with the timer of the sweeps. */
async function withDroppedLease() {
  const { world, app } = setUp();
  const limiter = app.limiter('100000/1h', { lease: true });
  await world.admitted(limiter, 3);
  void limiter.consume('k');
  await world.advance(0);
  expect(app.batches.at(-1).calls.some(({ claims }) => claims[0].cost > 1)).toBe(true);
  world.dropTimers();
  return { world, app, limiter };
}

test('a reset does not hang on a lease that was dropped on its way', async () => {
  const { world, limiter } = await withDroppedLease();
  expect((await world.timed(limiter.reset('k'))).tookMs).toBeLessThan(1100);
});

test('a key whose lease was dropped on its way gets leases again, and their rest is given back', async () => {
  const { world, app, limiter } = await withDroppedLease();
  await world.advance(1100);
  await world.admitted(limiter, 1);
  await world.advance(300);
  app.batches.length = 0;
  expect(await world.admitted(limiter, 200)).toBe(200);
  expect(app.batches.length).toBeLessThan(50);
  await world.advance(3000);
  expect(await world.usedInStore('100000/1h')).toEqual([204]);
});
