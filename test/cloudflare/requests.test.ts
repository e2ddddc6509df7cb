// Requests that overlap, end early or are cancelled, and objects that fail.
import { describe, expect, test } from 'vitest';
import { eventually, useWorkers } from './scenes.js';

const { scene, control } = useWorkers();

const times = (count, call) => Promise.all(Array.from({ length: count }, call));
const left = (app, key = 'k') => eventually(async () => (await app.peek(key)).remaining);
const held = () => eventually(async () => (await control()).held);

test.each([false, true])('cancelled requests hold up nobody (work is dropped: %s)', async (dropsWork) => {
  const { one, two } = scene({ limit: '100/1h', objects: 1, dropsWork });
  const cancel = new AbortController();
  await control({ fault: 'hangs after' });
  const cancelled = times(5, () => one.with(cancel.signal).consume('k'));
  await held().toBe(5);
  const others = times(5, () => one.consume('k'));
  await held().toBe(10);
  cancel.abort();
  await expect(cancelled).rejects.toThrow('aborted');
  await control({ fault: null });
  expect(await others).toMatchObject(Array(5).fill({ allowed: true, degraded: false }));
  expect((await two.peek('k')).remaining).toBe(90);
});

test('a request that asks about a limited key and ends does not hold up the next', async () => {
  const { one } = scene({ limit: '1/1h', objects: 1, dropsWork: true });
  await one.consume('k');
  await one.consumeAndLeave('k');
  expect(await one.consume('k')).toMatchObject({ allowed: false, degraded: false });
});

test('a refund that nobody awaits is written after the response', async () => {
  const { one, two } = scene({ limit: '10/1h' });
  await one.consume('k', 4);
  await one.refundAndLeave();
  await left(two).toBe(10);
});

test('requests that wait, each with a limiter of its own, all get their turn', async () => {
  const { one } = scene({ limit: '2/200ms' });
  expect(await times(6, () => one.wait('k'))).toMatchObject(Array(6).fill({ allowed: true, degraded: false }));
});

describe.each(['fails before', 'fails after', 'hangs before', 'hangs after'])(
  'an object that %s it applies',
  (fault) => {
    test('the fallback goes on from the last count, and the charges are written with no further request', async () => {
      const { one, two } = scene({ limit: '20/1h', objects: 1, timeout: '500ms' });
      await one.consume('k', 5);
      await left(two).toBe(15);
      await control({ fault });
      const decisions = await times(8, () => one.consume('k', 2));
      expect(decisions.filter(({ degraded }) => degraded)).toHaveLength(8);
      expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(7);
      await control({ fault: null });
      // The status does not reach the store, so it starts no work.
      await eventually(async () => (await one.status()).up).toBe(true);
      await held().toBe(0);
      await left(two).toBe(1);
      await one.close();
      expect((await two.peek('k')).remaining).toBe(1);
    });
  },
);

describe('when the platform has dropped the pending work', () => {
  const options = { limit: '20/1h', objects: 64, timeout: '2s', dropsWork: true };

  test("a later request, for any key, writes an outage's charges", async () => {
    const { one, two } = scene(options);
    await control({ fault: 'fails before' });
    expect(await one.consume('k', 3)).toMatchObject({ allowed: true, degraded: true });
    await control({ fault: null });
    // Each of these requests is dropped too, at whatever step its work has reached.
    await eventually(async () => {
      await one.skip(60_000);
      await one.linger('another');
      return (await two.peek('k')).remaining;
    }).toBe(17);
  });

  test('the next call waits for its own probe, and is decided by the object', async () => {
    const { one } = scene(options);
    await control({ fault: 'fails before' });
    await one.consume('k', 3);
    await control({ fault: null });
    await one.skip(60_000);
    expect(await one.consume('k')).toEqual({ allowed: true, remaining: 16, degraded: false });
  });
});
