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
