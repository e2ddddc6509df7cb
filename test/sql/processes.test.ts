import { fork } from 'node:child_process';
import { once } from 'node:events';
import { get } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { DAILY } from '../stores/algorithms.js';
import { START } from '../stores/stores.js';
import { eventually } from '../support/process.js';
import { newFile, newTable, onPostgres, PATIENT, together, usedInStore, usePostgres } from './subject.js';

const server = usePostgres();

/** Starts a program of this folder, and waits for its first message. */
async function start(program, args) {
  const child = fork(new URL(program, import.meta.url), args, { execArgv: ['--import', 'tsx'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const next = async () => (await once(child, 'message'))[0];
  return { child, first: await next(), ask: (job) => child.send(job) && next() };
}

test.each([
  ['Postgres', ['pg', 'pg', 'postgres.js', 'postgres.js 3'], () => server.url],
  ['SQLite', Array(4).fill('better-sqlite3'), newFile],
])(
  'four processes on an empty %s admit exactly the limit, with keys in opposite orders',
  async (_, drivers, locate) => {
    const where = [locate(), newTable()];
    const racers = await together(4, (index) => start('racer.ts', [drivers[index], ...where]));
    const keys = ['a', 'b', 'c'];
    for (const algorithm of Object.keys(DAILY)) {
      const race = (index) => racers[index].ask({ job: 'race', algorithm, keys: index % 2 ? keys : keys.toReversed() });
      const decisions = (await together(4, race)).flat();
      const left = decisions.filter(({ allowed }) => allowed).map(({ remaining }) => remaining);
      expect(left.toSorted((a, b) => a - b)).toEqual([...Array(100).keys()]);
      expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
    }
    // A second attempt would hide a deadlock or a duplicate key from the callers, but not from the server's log.
    expect(server.log()).not.toContain('ERROR');
  },
);

test('four cluster workers on one SQLite file admit 10 under a limit of 10', async () => {
  const { first: port } = await start('cluster-app.ts', [newFile()]);
  const request = async () => (await once(get({ host: '127.0.0.1', port, agent: false }), 'response'))[0].resume();
  const responses = await together(80, request);
  expect(new Set(responses.map(({ headers }) => headers.worker)).size).toBeGreaterThan(1);
  expect(responses.map(({ statusCode }) => statusCode).sort()).toEqual([
    ...Array(10).fill(200),
    ...Array(70).fill(429),
  ]);
});

test('a process that freezes inside a transaction loses its locks, and its call counts once when it wakes', async () => {
  const { limiter, table } = onPostgres(server.url, { ...PATIENT, clock: () => START });
  const { child, ask } = await start('racer.ts', ['pg', server.url, table]);
  const frozenCall = ask({ job: 'freeze' });
  await eventually(() => server.log().includes('idle-in-transaction timeout'));
  expect(await limiter('10/1h').consume('ann')).toMatchObject({ remaining: 9, degraded: false });

  child.kill('SIGCONT');
  expect(await frozenCall).toEqual([{ allowed: true, remaining: 8, degraded: false }]);
  expect(await usedInStore(limiter('10/1h'), 'ann')).toBe(2);
});
