import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startCluster } from '../../support/cluster.js';
import { eventually } from '../../support/process.js';
import { BOTH_FAMILIES, clients, EVERY_CLIENT, ready } from '../clients.js';
import { algorithms, own, PATIENT, sharedServer, subject } from '../subject.js';

const server = sharedServer();

// The rules under test are the manual's own.
const manual = readFileSync(new URL('../../../docs/redis.md', import.meta.url), 'utf8');
const RULES = /^ACL SETUSER headgate ([^`]+)/m.exec(manual)[1].trim().split(/\s+/);
const FOR_CLUSTER = /On Cluster, add `([^`]+)`/.exec(manual)[1].split(' ');
const LOGIN = { username: 'headgate', password: 'secret' };

/** Takes every path of the script, and gives the store's errors. */
async function useEverything(client) {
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
    const [first] = [await later(), await later(), await later()];
    await api.consume(key, { cost: 3 });
    await api.refund(first);
    await api.block(key, '1m');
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

test.each(RULES.filter((rule) => rule.startsWith('+')))('it is not enough without %s', async (needed) => {
  await server.call('ACL', 'SETUSER', 'headgate', 'reset', ...RULES.filter((rule) => rule !== needed));
  const client = clients.ioredis.single(server.port, { ...LOGIN, enableReadyCheck: false });
  expect(await useEverything(client)).not.toEqual([]);
});
