import { expect, test } from 'vitest';
import { barsOf } from '../../bench/publish/bars.js';
import { chart } from '../../bench/publish/chart.js';
import { tableIn, withRun } from '../../bench/publish/page.js';
import { read } from '../docs/pages.js';

const row = (work, ours, peer = 100) => ({
  work,
  unit: 'calls/s',
  ours,
  peer: { name: 'peer', value: peer },
  atLeast: 9,
});
const place = (name) => `<!-- table: ${name} -->\n<!-- end -->\n`;
const run = (suite, whole, ...rows) => ({ suite, whole, rows });
const PAGE = [
  run('new', true, row('a', 100), row('b', 200), row('b', 200, 50), row('c', 300)),
  run('redis', true, row('x, ioredis', 100), row('x, node-redis', 200), row('y, ioredis', 300), row('odd', 1)),
].reduce(withRun, `Text.\n${place('new')}${place('redis grid')}${place('redis')}`);

test('a new suite needs only its place on the page, and shows no target', () => {
  expect(PAGE).toContain(
    '| Work | Result | Against | Ratio |\n| --- | --- | --- | --- |\n| a | 100 calls/s | peer: 100 | 1.00× |\n',
  );
  expect(() => withRun(PAGE, run('other', true, row('a', 1)))).toThrow('<!-- table: other -->');
});

test('a run of some cases changes only their lines', () => {
  const page = withRun(PAGE, run('new', false, row('d', 400), row('b', 500)));
  expect(tableIn(page, 'new').lines.map((line) => `${line[0]} ${line[3]}`)).toEqual([
    'a 1.00×',
    'b 5.00×',
    'c 3.00×',
    'd 4.00×',
  ]);
  expect(withRun(PAGE, run('redis', false, row('x, node-redis', 700)))).toBe(PAGE.replace('200, 2.00×', '700, 7.00×'));
});

test('a run of a whole suite removes the lines that it no longer gives, and leaves other suites alone', () => {
  expect(tableIn(PAGE, 'redis').lines).toHaveLength(1);
  const page = withRun(PAGE, run('redis', true, row('y, ioredis', 400)));
  expect(tableIn(page, 'redis grid').lines).toEqual([['y', '400, 4.00×', '', '100', '']]);
  expect(tableIn(page, 'redis')).toBeUndefined();
  expect(tableIn(page, 'new')).toEqual(tableIn(PAGE, 'new'));
});

test('the chart in the manual shows the tables beside it', () => {
  expect(chart(barsOf(read('docs/benchmarks.md'))), 'Run: npm run bench:publish').toBe(read('docs/images/speed.svg'));
  expect(() => barsOf(PAGE)).toThrow('The chart needs a ratio');
});
