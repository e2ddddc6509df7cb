import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { HASH_TAGS, shardOf } from '../../../src/stores/redis/keys.js';
import { startCluster } from '../../support/cluster.js';
import { startRedis } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { keyPerShard, own, PATIENT, sharedServer, subject } from '../subject.js';

const V1 = JSON.parse(readFileSync(new URL('format-v1.json', import.meta.url), 'utf8'));
/** Ten seconds after bob was blocked and cat was locked out, each for a minute. */
const clock = () => Date.UTC(2027, 0, 15, 8, 0, 30);

const server = sharedServer();
const cluster = sharedServer(startCluster);
const oneNode = sharedServer(() => startCluster({ primaries: 1, args: ['--cluster-announce-ip', '127.0.0.1'] }));

const SET_UPS = {
  'one server': { isTagged: false, connect: (name, options) => clients[name].single(server.port, options) },
  Cluster: { isTagged: true, connect: (name, options) => clients[name].cluster(cluster, options) },
  'a one-node cluster behind a plain client': {
    isTagged: true,
    connect: (name, options) => clients[name].single(oneNode.ports[0], options),
  },
};

describe.each(Object.entries(SET_UPS))('on %s', (_, { isTagged, connect }) => {
  /** Stores the strings of release 0.1.0 under `prefix`. */
  async function restore(prefix) {
    const writer = await ready(connect('ioredis'));
    for (const [stored, hex] of Object.entries(V1.strings)) {
      const tag = isTagged ? `{${HASH_TAGS[shardOf(stored.split(':').at(-1))]}}:` : '';
      await writer.set(`${prefix}v1:${tag}${stored.slice('headgate:v1:'.length)}`, Buffer.from(hex, 'hex'));
    }
  }

  describe.each(BOTH_FAMILIES)('with %s', (name) => {
    test.each([
      ['plain:', undefined],
      ['limits:', 'app[1]:'],
      ['[a-z]*?\\^%(:', undefined],
    ])('the blocks of release 0.1.0 are listed under the prefix %s, with the keyPrefix %s', async (own, keyPrefix) => {
      const prefix = name + own;
      await restore((keyPrefix ?? '') + prefix);
      const { limiter } = subject(connect(name, keyPrefix && { keyPrefix }), { ...PATIENT, prefix, clock });
      expect(await limiter('1/1s').blocks()).toEqual([{ key: 'bob', retryAfterMs: 50_000 }]);
      expect(await limiter('1/1s', { name: 'login' }).blocks()).toEqual([{ key: 'cat', retryAfterMs: 50_000 }]);
    });

    test('every shard is listed, and no prefix that a pattern would match', async () => {
      const client = connect(name);
      const [starred, other] = ['*:', 'x:'].map((end) => subject(client, { ...PATIENT, prefix: name + end }));
      const keys = keyPerShard();
      await Promise.all(keys.map((key) => starred.limiter('1/1s').block(key, '1h')));
      await other.limiter('1/1s').block('other', '1h');
      expect((await starred.limiter('1/1s').blocks()).map(({ key }) => key).sort()).toEqual(keys.sort());
    });
  });
});

test('among a million keys, Redis is held only for a thousand at a time', async () => {
  const redis = await own(startRedis());
  const client = await ready(clients.ioredis.single(redis.port));
  const { limiter, prefix } = subject(client, { ...PATIENT, prefix: 'h:' });
  await client.eval(`for key = 1, 1e6 do redis.call('SET', ARGV[1] .. key, 1) end`, 0, `${prefix}v1:api:w1000:`);
  await limiter('1/1s').block('bob', '1h');
  await client.config('RESETSTAT');
  expect(await limiter('1/1s').blocks()).toMatchObject([{ key: 'bob' }]);

  const stats = await client.info('commandstats');
  const callsOf = (command) => Number(new RegExp(`cmdstat_${command}:calls=(\\d+)`).exec(stats)?.[1] ?? 0);
  expect(callsOf('keys')).toBe(0);
  expect(callsOf('scan')).toBeGreaterThan(900);
  expect(callsOf('eval') + callsOf('evalsha')).toBeGreaterThanOrEqual(callsOf('scan'));
}, 120_000);
