import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { headgate } from '../command/command.js';
import { startCluster } from '../support/cluster.js';
import { eventually, freePort } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { startSentinel } from '../support/sentinel.js';
import { serve } from './serve.js';
import { check, policyFile, scratch } from './support.js';

async function runCheck(url, env = {}) {
  const { code, stdout } = await headgate(['check', '-p', policyFile(), '--redis', url], { env });
  return `${stdout.slice(stdout.indexOf('Redis at'))}exit ${code}`;
}

const PASSED = /ok +version.*\n +ok +scripts.*\n.*latency.*\n +ok +eviction.*\nexit 0$/;

let ids = 0;

/** Waits until Redis decides for a new caller in `one`, and `other` sees that charge. */
function untilShared(one, other) {
  return eventually(async () => {
    const id = `caller-${ids++}`;
    const answers = [await check(one.url, { id }), await check(other.url, { id })];
    return answers.every(({ degraded }) => !degraded) && answers[1].remaining === 1;
  });
}

async function expectCleanExit({ child }) {
  const exit = once(child, 'exit');
  child.kill('SIGTERM');
  expect(await exit).toEqual([0, null]);
}

describe('on a Cluster', () => {
  let cluster;
  let url;
  beforeAll(async () => {
    cluster = await startCluster();
    // The first host is down.
    const hosts = [await freePort(), cluster.ports[1]].map((port) => `127.0.0.1:${port}`);
    url = `redis+cluster://${hosts}`;
  });
  afterAll(() => cluster.stop());

  const countersOn = async (node) => (await node.call('KEYS', '*')).filter((key) => !key.includes('receipt:')).length;
  const counterTotals = () => Promise.all(cluster.primaries.map(countersOn));

  test("check passes with a Cluster URL or with one node's, and leaves no counter", async () => {
    expect(await runCheck(url)).toMatch(PASSED);
    expect(await runCheck(cluster.primaries[0].url)).toMatch(PASSED);
    expect(await counterTotals()).toEqual([0, 0, 0]);
  });

  test('check finds the one shard that is set up wrongly', async () => {
    const node = cluster.primaries[2];
    await node.call('CONFIG', 'SET', 'maxmemory', '100mb');
    await node.call('CONFIG', 'SET', 'maxmemory-policy', 'allkeys-lru');
    await node.call('ACL', 'SETUSER', 'default', '-@scripting');
    onTestFinished(() => node.call('ACL', 'SETUSER', 'default', '+@all'));
    const output = await runCheck(url);
    expect(output).toMatch(/failed +scripts .*NOPERM.*exit 1$/s);
    expect(output).toMatch(new RegExp(`warning +eviction +127.0.0.1:${node.port}: allkeys-lru`));
  });

  test('check says why it cannot connect', async () => {
    const closed = `redis+cluster://127.0.0.1:${await freePort()}`;
    expect(await runCheck(closed)).toMatch(/failed +connection .*ECONNREFUSED.*\nexit 1$/);
    const stranger = `redis+cluster://nobody:hunter2@127.0.0.1:${cluster.ports[0]}`;
    expect(await runCheck(stranger)).toMatch(/^(?!.*hunter2).*failed +connection +WRONGPASS.*exit 1$/s);
  });

  test('check fails for a Cluster that serves no slots', async () => {
    const lone = await startCluster({ primaries: 1 });
    onTestFinished(lone.stop);
    await lone.primaries[0].call('CLUSTER', 'DELSLOTS', 0);
    expect(await runCheck(`redis+cluster://127.0.0.1:${lone.ports[0]}`)).toMatch(
      /not part of a working Cluster.*\nexit 1$/,
    );
  });

  test("a service with a Cluster URL and one with a node's share their limits, on every shard", async () => {
    const one = await serve(['--redis', url]);
    const other = await serve(['--redis', cluster.primaries[0].url]);
    while ((await counterTotals()).includes(0)) await untilShared(one, other);
    expect(one.output() + other.output()).not.toMatch(/MOVED|CROSSSLOT/);
    await expectCleanExit(one);
  });
});

describe('with Sentinel', () => {
  let sentinel;
  let url;
  beforeAll(async () => {
    sentinel = await startSentinel();
    url = `redis+sentinel://127.0.0.1:${await freePort()},127.0.0.1:${sentinel.port}/${sentinel.name}/2`;
  });
  afterAll(() => sentinel.stop());

  test('check passes', async () => {
    expect(await runCheck(url)).toMatch(PASSED);
  });

  test('check explains a plain URL to a Sentinel, and a wrong name', async () => {
    const host = `127.0.0.1:${sentinel.port}`;
    expect(await runCheck(`redis://${host}`)).toMatch(/This is a Sentinel. Pass redis\+sentinel:.*\nexit 1$/);
    expect(await runCheck(`redis+sentinel://${host}/other`)).toMatch(/failed +connection .*No such master.*\nexit 1$/);
  });

  test('services follow a failover from a primary that hangs', async () => {
    const one = await serve(['--redis', url]);
    const other = await serve(['--redis', url]);
    await untilShared(one, other);
    sentinel.primary.freeze();
    await eventually(sentinel.failedOver);
    await untilShared(one, other);
    expect(await sentinel.replica.call('INFO', 'keyspace')).toMatch(/db2:keys/);
    await expectCleanExit(one);
  });
});

test.each(['redis+cluster://HOST', 'redis+sentinel://HOST/main'])('serve decides while %s is down', async (url) => {
  const service = await serve(['--redis', url.replace('HOST', `127.0.0.1:${await freePort()}`)]);
  expect(await check(service.url)).toMatchObject({ allowed: true, degraded: true });
  await expectCleanExit(service);
});

test('check reaches each topology over TLS, with passwords', async () => {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratch(), name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=localhost'.split(' ');
  const names = ['-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  execFileSync('openssl', [...request, ...names, '-keyout', key, '-out', cert], { stdio: 'pipe' });
  const tlsOn = (port) => `tls-port ${port}
    tls-key-file ${key}\ntls-cert-file ${cert}\ntls-ca-cert-file ${cert}
    tls-auth-clients no\ntls-replication yes\n`;
  async function start(config, args = []) {
    const tlsPort = await freePort();
    const server = await startRedis({ config: tlsOn(tlsPort) + config, args });
    onTestFinished(server.stop);
    return { ...server, tlsPort };
  }

  const single = await start('requirepass hunter2');
  const monitor = `sentinel monitor main 127.0.0.1 ${single.tlsPort} 1\nsentinel auth-pass main hunter2`;
  const sentinel = await start(`requirepass hunter3\n${monitor}`, ['--sentinel']);
  const node = await start(`cluster-enabled yes\ntls-cluster yes\ncluster-port ${await freePort()}`);
  await node.call('CONFIG', 'SET', 'cluster-announce-ip', '127.0.0.1');
  await node.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
  await eventually(async () => /cluster_state:ok/.test(await node.call('CLUSTER', 'INFO')));
  await node.call('CONFIG', 'SET', 'requirepass', 'hunter2');

  for (const url of [
    `rediss://:hunter2@localhost:${single.tlsPort}`,
    `rediss+sentinel://:hunter2@localhost:${sentinel.tlsPort}/main?sentinelPassword=hunter3`,
    `rediss+cluster://:hunter2@localhost:${node.tlsPort}`,
  ]) {
    const output = await runCheck(url, { NODE_EXTRA_CA_CERTS: cert });
    expect(output).toMatch(PASSED);
    expect(output).not.toContain('hunter');
  }
  expect(await runCheck(`rediss://localhost:${single.tlsPort}`)).toMatch(/failed +connection .*certificate/);
});

test('a plain URL to a Cluster of one shard gives one shared limit, as on a hosted serverless Redis', async () => {
  const cluster = await startCluster({ primaries: 1 });
  onTestFinished(cluster.stop);
  const [{ url }] = cluster.primaries;
  expect(await runCheck(url)).toMatch(PASSED);
  await untilShared(await serve(['--redis', url]), await serve(['--redis', url]));
});
