import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { timersOver } from '../../src/stores/remote/timers.js';
import { SWEEP_STEP, Sweeper } from '../../src/stores/rows/sweeper.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const END = { seen: 10, deleted: 0 };
const newRows = (count) => Array(count).fill({ isNew: true });

function sweeperFinding(find) {
  const step = vi.fn(async () => find());
  return { step, sweeper: new Sweeper(timersOver(globalThis, Date), step) };
}

test('a store that has gone idle clears a million expired rows within half a minute, a step at a time', async () => {
  let expired = 1_000_000;
  const { sweeper } = sweeperFinding(() => {
    const deleted = Math.min(expired, SWEEP_STEP);
    expired -= deleted;
    return { seen: deleted, deleted };
  });
  sweeper.onCommit([]);
  await vi.advanceTimersByTimeAsync(30_000);
  expect(expired).toBe(0);
});

test('live rows are walked slowly, unless new rows come quickly', async () => {
  const { sweeper, step } = sweeperFinding(() => ({ seen: SWEEP_STEP, deleted: 0 }));
  sweeper.onCommit([]);
  await vi.advanceTimersByTimeAsync(15_000);
  expect(step.mock.calls.length).toBeLessThan(45);
  step.mockClear();
  sweeper.onCommit(newRows(10 * SWEEP_STEP));
  await vi.advanceTimersByTimeAsync(100);
  expect(step).toHaveBeenCalledTimes(20);
});

test('an idle store is swept ever more rarely, and an unused or closed one never', async () => {
  const { sweeper, step } = sweeperFinding(() => END);
  expect(vi.getTimerCount()).toBe(0);
  sweeper.onCommit(newRows(1));
  await vi.advanceTimersByTimeAsync(24 * 3_600_000);
  expect(step.mock.calls.length).toBeGreaterThan(24);
  expect(step.mock.calls.length).toBeLessThan(40);
  sweeper.stop();
  sweeper.onCommit(newRows(SWEEP_STEP));
  expect(vi.getTimerCount()).toBe(0);
});

test('after a failed step it waits for the next commit', async () => {
  const { sweeper, step } = sweeperFinding(() => Promise.reject(new Error('down')));
  for (const steps of [1, 2]) {
    sweeper.onCommit([]);
    await vi.advanceTimersByTimeAsync(3_600_000);
    expect(step).toHaveBeenCalledTimes(steps);
  }
});
