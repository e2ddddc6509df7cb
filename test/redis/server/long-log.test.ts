// However long a log is, one call does a bounded amount of work in Redis. Work is counted in commands, not in time.
import { expect, test } from 'vitest';
import { slidingWindowLog } from '../../../src/index.js';
import { setOf } from '../../stores/executors.js';
import { HOUR, START } from '../../stores/stores.js';
import { scriptRunner } from '../script-runner.js';
import { sharedServer } from '../subject.js';

const server = sharedServer();
const runner = scriptRunner(server);

const APART_MS = 100;
const clearAtOf = (hit) => START + hit * APART_MS + HOUR;

/** A full log of `length` hits of 2 units. */
async function fullLog(length, prefix) {
  const limitSet = setOf(slidingWindowLog({ limit: 2 * length, window: '1h' }));
  const claims = (cost) => [{ limitSet, key: 'k', cost }];
  const execute = runner.inRedis(prefix);
  const now = START + length * APART_MS;
  const hits = Array.from({ length }, (_, hit) => ({ op: 'backfill', claims: claims(2), clearAt: clearAtOf(hit) }));
  for (let first = 0; first < length; first += 500) await execute(hits.slice(first, first + 500), now);

  return {
    claims,
    peek: async (time) => (await execute([{ op: 'peek', claims: claims(1) }], time))[0][0].limits[0],
    consume: (time) => execute([{ op: 'consume', claims: claims(1) }], time),
    /** Applies the calls, and gives the commands that Redis ran for each. */
    async commandsFor(calls) {
      const count = async () => Number(/total_commands_processed:(\d+)/.exec(await runner.client.info('stats'))[1]);
      const before = await count();
      await execute(calls, now);
      return ((await count()) - before) / calls.length;
    },
  };
}

test.each([1000, 5000])('100 lower settlements in the middle of a log of %i', async (length) => {
  const log = await fullLog(length);
  const settle = (_, index) => ({
    op: 'adjust',
    claims: log.claims(2),
    cost: 1,
    clearAt: [clearAtOf(length / 2 + index)],
  });
  expect(await log.commandsFor(Array.from({ length: 100 }, settle))).toBeLessThan(40);
  expect(await log.peek(START + HOUR - 1)).toMatchObject({ remaining: 100 });
  expect(await log.peek(clearAtOf(length / 2 + 49))).toMatchObject({ remaining: length + 100 + 50 });
});

test('2,000 backfills into the middle of a log of 5,000', async () => {
  const log = await fullLog(5000);
  for (let first = 1000; first < 3000; first += 100) {
    const backfill = (_, index) => ({ op: 'backfill', claims: log.claims(1), clearAt: clearAtOf(first + index) + 1 });
    expect(await log.commandsFor(Array.from({ length: 100 }, backfill))).toBeLessThan(100);
  }
  expect(await log.peek(START + HOUR - 1)).toMatchObject({ remaining: -2000 });
  expect(await log.peek(clearAtOf(1999) + 1)).toMatchObject({ remaining: 4000 - 1000 });
});

test('corrections go when the hits that they are for have expired', async () => {
  const log = await fullLog(200, 'corrected:');
  const nodes = () => runner.client.zcount('corrected:v1:api:l3600000:k', '-inf', 0);
  await log.commandsFor([{ op: 'adjust', claims: log.claims(2), cost: 0, clearAt: [clearAtOf(50)] }]);
  expect(await nodes()).toBeGreaterThan(0);
  await log.consume(clearAtOf(51));
  expect(await nodes()).toBe(0);
  expect(await log.peek(clearAtOf(51))).toMatchObject({ remaining: 2 * 52 - 1 });
});
