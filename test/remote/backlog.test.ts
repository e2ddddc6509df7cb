import { expect, test } from 'vitest';
import { Backlog, lateCharge } from '../../src/stores/remote/backlog.js';

function backlogOf(maxSize) {
  const lines = [];
  const backlog = new Backlog({ shardOf: () => 0, onOwed() {}, log: (line) => lines.push(line) }, maxSize);
  const limitSet = { name: 'api' };
  const owe = (key, clearAt, now) => backlog.add(lateCharge({ limitSet, key, cost: 7 }, clearAt), now);
  return { backlog, lines, owe };
}

test('past its bound it keeps what it has, and the log says how much was dropped', () => {
  const { backlog, lines, owe } = backlogOf(3);
  for (const key of 'abcde') owe(key, 1000, 0);
  expect(backlog.take(0, 10, 0).map(({ key }) => key)).toEqual(['a', 'b', 'c']);
  backlog.reportDropped();
  backlog.reportDropped();
  expect(lines).toEqual([
    expect.stringContaining('Further ones are dropped'),
    expect.stringMatching(/^2 charges.* 14 units/),
  ]);
});

test('expired charges make room before anything is dropped', () => {
  const { backlog, lines, owe } = backlogOf(3);
  for (const key of 'abc') owe(key, 1000, 0);
  owe('d', 9000, 1000);
  expect(backlog.take(0, 10, 1000).map(({ key }) => key)).toEqual(['d']);
  expect(lines).toEqual([]);
});
