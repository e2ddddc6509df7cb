import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { calendarQuota, tokenBucket } from '../../../src/index.js';
import { CANCELLED, NO_DEADLINE, RECEIPT_TTL_MS } from '../../../src/stores/remote/backend.js';
import { setOf } from '../../stores/executors.js';
import { scriptRunner } from '../script-runner.js';
import { algorithms, sharedServer } from '../subject.js';

const NOW = 1_800_000_000_000;
const server = sharedServer();
const runner = scriptRunner(server);

const consume = (limitSet, cost = 1) => ({ op: 'consume', claims: [{ limitSet, key: 'ann', cost }] });
const remaining = ({ results }) => results?.[0][0].limits[0].remaining;

function sender(limitSet) {
  const prefix = `${randomUUID()}:`;
  const send = (sequence, more = {}) =>
    runner.execute(prefix, { sequence, deadline: NO_DEADLINE, time: NOW, calls: [consume(limitSet)], ...more });
  return { send, prefix };
}

test.each(Object.entries(algorithms(10)))(
  '%s: a repeated batch gives its first results, and counts once',
  async (_, limit) => {
    const limitSet = setOf(limit);
    const { send } = sender(limitSet);
    const calls = [consume(limitSet), consume(limitSet, 10), consume(limitSet, 11)];
    const first = await send(1, { calls });
    expect(await send(1, { calls, time: NOW + 5, deadline: CANCELLED })).toEqual({ ...first, time: NOW + 5 });
    expect(remaining(await send(2))).toBe(8);
  },
);

test('a receipt keeps large numbers exact', async () => {
  const limitSet = setOf(tokenBucket({ capacity: 1e12, refill: '1/999ms' }));
  const { send } = sender(limitSet);
  const calls = [consume(limitSet, 999_999_999_997)];
  const first = await send(1, { calls });
  expect(first.results[0][0].limits[0].resetAfterMs).toBe(998_999_999_997_003);
  expect(await send(1, { calls })).toEqual(first);
});

test('a batch that is overtaken or late is never applied', async () => {
  const { send, prefix } = sender(setOf(algorithms(10).slidingWindow));
  expect(remaining(await send(2, { deadline: NOW }))).toBe(9);
  expect(await send(1)).toEqual({ time: NOW, results: undefined });
  expect(await send(3, { deadline: NOW - 1 })).toEqual({ time: NOW, results: undefined });
  expect(await send(3)).toEqual({ time: NOW, results: undefined });
  expect(remaining(await send(4))).toBe(8);
  expect(await server.call('PTTL', `${prefix}v1:receipt:test.0`)).toSatisfy(
    (ttl) => ttl > RECEIPT_TTL_MS - 600_000 && ttl <= RECEIPT_TTL_MS,
  );
});

test('a batch that Redis asks for again leaves no receipt', async () => {
  const { send } = sender(setOf(calendarQuota({ limit: 10, per: 'day' })));
  // The runner first describes the period of 1970, which Redis refuses.
  expect(remaining(await send(1, { time: undefined }))).toBe(9);
});
