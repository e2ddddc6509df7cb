import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Tally } from '../../src/command/replay/tally.js';
import { Timeline } from '../../src/command/replay/timeline.js';
import { START } from './logs.js';

test('a tally stays small in a crowd, and keeps the refused and the busy', () => {
  const tally = new Tally(100);
  tally.add('refused once', 'refused');
  expect(tally.exact).toBe(true);
  for (let index = 0; index < 10_000; index++) tally.add(index % 10 === 0 ? 'busy' : `passer-by ${index}`, 'allowed');
  expect(tally.top(2)).toMatchObject([
    { name: 'refused once', requests: 1, refused: 1 },
    { name: 'busy', requests: 1000, refused: 0 },
  ]);
  expect(tally.top(Infinity).length).toBeLessThanOrEqual(100);
  expect(tally.exact).toBe(false);
});

test('a tally shortens a long name', () => {
  const tally = new Tally();
  tally.add('x'.repeat(10_000), 'allowed');
  expect(tally.top(1)[0].name).toBe(`${'x'.repeat(200)}…`);
});

test('a timeline has each request in its own step, however long the log', () => {
  const offsetsMs = fc.array(fc.oneof(fc.nat(1e5), fc.nat(1e8), fc.integer({ min: 0, max: 1e12 })), { minLength: 1 });
  fc.assert(
    fc.property(offsetsMs, (offsets) => {
      const times = offsets.map((offset) => START + offset).sort((one, other) => one - other);
      const timeline = new Timeline();
      for (const time of times) timeline.add(time, time % 2 ? 'refused' : 'allowed');
      const steps = timeline.steps();
      const within = steps.map(({ from }) => {
        const start = Date.parse(from);
        return times.filter((time) => time >= start && time < start + timeline.stepMs);
      });
      expect(steps.length).toBeLessThanOrEqual(360);
      expect(within.flat()).toEqual(times);
      expect(steps.map(({ requests, refused }) => [requests, refused])).toEqual(
        within.map((each) => [each.length, each.filter((time) => time % 2).length]),
      );
    }),
  );
});
