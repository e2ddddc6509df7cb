import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.js';
import { eventually } from '../../support/process.js';
import { infoField } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, ready } from '../clients.js';
import { algorithms, own, PATIENT, sharedServer, subject, together } from '../subject.js';

const server = sharedServer();

// The rules under test are the manual's own.
const manual = readFileSync(new URL('../../../docs/redis.md', import.meta.url), 'utf8');
const RULES = /^ACL SETUSER headgate ([^`]+)/m.exec(manual)[1].trim().split(/\s+/);
const FOR_CLUSTER = /On Cluster, add `([^`]+)`/.exec(manual)[1].split(' ');
const RELEASED_RULES =
  'on >secret ~headgate:* +eval +evalsha +time +info +mget +set +setrange +del +pttl +exists +pexpire +zadd +zcard +zrange +zrangebyscore +zrank +zrem +zremrangebyscore';
const LOGIN = { username: 'headgate', password: 'secret' };

/** Takes every path of the script, and gives the store's errors. */
async function useEverything(client, { listsBlocks = true } = {}) {
  const { store, limiter } = subject(await ready(client), { ...PATIENT, prefix: 'headgate:' });
  const errors = [];
  store.on('error', ({ error }) => errors.push(error));
  const api = limiter([...Object.values(algorithms(4))]);
  const key = Math.random().toString();
  const later = async (options) => {
    const decision = await api.consume(key, options);
    await eventually(() => Date.now() > decision.at + 1);
    return decision;
  };
  try {
    const [first, , last] = [await later(), await later(), await later()];
    await api.consume(key, { cost: 3 });
    await api.refund(first);
    await api.refund(last);
    await api.block(key, '1m');
    if (listsBlocks) expect((await api.blocks()).map((block) => block.key)).toContain(key);
    await api.reset(key);
    await store.usedBytes();
  } catch (error) {
    errors.push(error);
  }
  return errors;
}

test.each(EVERY_CLIENT)('the ACL in the manual is enough for %s', async (name) => {
  await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RULES);
  expect(await useEverything(clients[name].single(server.port, LOGIN))).toEqual([]);
});

test('it is enough on Cluster, with what the manual adds', async () => {
  const cluster = await own(startCluster({ primaries: 2 }));
  for (const node of cluster.nodes) await node.call('ACL', 'SETUSER', 'headgate', ...RULES, ...FOR_CLUSTER);
  for (const name of BOTH_FAMILIES) {
    const client = clients[name].cluster(cluster, { redisOptions: LOGIN, defaults: LOGIN });
    expect(await useEverything(client)).toEqual([]);
  }
});

test.each(RULES.filter((rule) => rule.startsWith('+') && rule !== '+select'))(
  'it is not enough without %s',
  async (needed) => {
    await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RULES.filter((rule) => rule !== needed));
    const client = clients.ioredis.single(server.port, { ...LOGIN, enableReadyCheck: false });
    expect(await useEverything(client)).not.toEqual([]);
  },
);

test('the ACL that was published with 0.1.0 is still enough', async () => {
  await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RELEASED_RULES.split(' '));
  for (const name of BOTH_FAMILIES) {
    const client = clients[name].single(server.port, LOGIN);
    expect(await useEverything(client, { listsBlocks: false })).toEqual([]);
    expect(String(await useEverything(client))).toContain('Add +scan');
  }
});

test.each(BOTH_FAMILIES)('with the ACL in the manual, %s counts in the database that it was given', async (name) => {
  await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RULES);
  await server.call('FLUSHALL');
  expect(await useEverything(clients[name].single(server.port, { ...LOGIN, db: 1, database: 1 }))).toEqual([]);
  expect([await infoField(server, 'db0'), await infoField(server, 'db1')]).toEqual([
    '',
    expect.stringContaining('keys'),
  ]);
});

describe.each(BOTH_FAMILIES)('%s', (name) => {
  test.each([
    ['one server', async () => [server], (nodes) => clients[name].single(nodes[0].port, LOGIN)],
    [
      'a Cluster',
      async () => (await own(startCluster({ primaries: 2 }))).nodes,
      (nodes) => clients[name].cluster({ ports: [nodes[0].port] }, { redisOptions: LOGIN, defaults: LOGIN }),
    ],
  ])('on %s, an ACL without sorted sets degrades only the exact log, and one line says so', async (_, start, open) => {
    const nodes = await start();
    const allow = (...rules) => Promise.all(nodes.map((node) => node.call('ACL', 'SETUSER', 'headgate', ...rules)));
    await allow('reset', ...RULES, ...FOR_CLUSTER, '-@sortedset');
    const { store, limiter, log, events } = subject(await ready(open(nodes)), {
      ...PATIENT,
      prefix: `headgate:${name}`,
    });
    const [api, login] = [limiter('100/1h'), limiter(algorithms(5).slidingWindowLog, { name: 'login' })];
    for (let round = 0; round < 3; round++) {
      const decisions = await together(4, (key) => Promise.all([api.consume(key), login.consume(key)]));
      expect(decisions.map((pair) => pair.map(({ degraded }) => degraded))).toEqual(Array(4).fill([false, true]));
      // Long enough for a probe.
      await sleep(300);
    }
    expect(log).toEqual([expect.stringMatching(/slidingWindowLog.* Add \+zadd \+zcard/)]);
    expect(events).toEqual(['down']);

    await allow(...RULES);
    await eventually(() => store.status().up);
    expect(await Promise.all([api.peek(0), login.peek(0)])).toMatchObject([{ remaining: 97 }, { remaining: 2 }]);
    expect(events).toEqual(['down', 'up']);
  });

  test.each([
    ['a command', ['-mget'], /every limiter needs. Add \+mget to/],
    ['its keys', ['resetkeys', '~other:*'], /NOPERM.* reach the store's keys/],
    ['the keys of one limiter', ['resetkeys', '~headgate:v1:[bpr]*'], /NOPERM.* reach the store's keys/],
  ])('a user without %s is told what to add, and the store stays down', async (_, rules, line) => {
    await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RULES, ...rules);
    const { store, limiter, log, events } = subject(clients[name].single(server.port, LOGIN), {
      ...PATIENT,
      prefix: 'headgate:',
    });
    const errors = [];
    store.on('error', (event) => errors.push(event));
    expect(await limiter('5/1h').consume('sk_live_123')).toMatchObject({ degraded: true });
    // Closing probes first.
    await store.close();
    expect([log[0], events]).toEqual([expect.stringMatching(line), ['down']]);
    expect(inspect([errors, log], { depth: 9 })).not.toContain('sk_live_123');
  });

  test('a wrong password is named as the cause, and is in no line or event', async () => {
    const { store, limiter, log } = subject(clients[name].single(server.port, { ...LOGIN, password: 'hunter2' }));
    const errors = [];
    store.on('error', (event) => errors.push(event));
    expect(await limiter('5/1h').consume('ann')).toMatchObject({ degraded: true });
    expect(log[0]).toContain('WRONGPASS');
    expect(inspect([errors, log], { depth: 9 })).not.toContain('hunter2');
  });
});
