import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Ranking } from '../../src/command/replay/ranking.js';
import { CountsOverTime } from '../../src/command/replay/timeline.js';
import { START } from './logs.js';

test('a ranking stays small in a crowd, and keeps the refused and the busy', () => {
  const ranking = new Ranking(100);
  ranking.add('refused once', 'refused');
  expect(ranking.exact).toBe(true);
  for (let index = 0; index < 10_000; index++) ranking.add(index % 10 === 0 ? 'busy' : `passer-by ${index}`, 'allowed');
  expect(ranking.top(2)).toMatchObject([
    { name: 'refused once', requests: 1, refused: 1 },
    { name: 'busy', requests: 1000, refused: 0 },
  ]);
  expect(ranking.top(Infinity).length).toBeLessThanOrEqual(100);
  expect(ranking.exact).toBe(false);
});

test('a ranking shortens a long name', () => {
  const ranking = new Ranking();
  ranking.add('x'.repeat(10_000), 'allowed');
  expect(ranking.top(1)[0].name).toBe(`${'x'.repeat(200)}…`);
});

test('a timeline has each request in its own step, however long the log', () => {
  const offsetsMs = fc.array(fc.oneof(fc.nat(1e5), fc.nat(1e8), fc.integer({ min: 0, max: 1e12 })), { minLength: 1 });
  fc.assert(
    fc.property(offsetsMs, (offsets) => {
      const times = offsets.map((offset) => START + offset).sort((one, other) => one - other);
      const timeline = new CountsOverTime();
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
