import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { redisStore } from '../../src/stores/redis/index.js';
import { send, serviceFor } from '../service/support.js';
import { scriptCalls, startRedis } from '../support/redis.js';

async function service() {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const client = new Redis(redis.url).on('error', () => {});
  onTestFinished(() => client.disconnect());
  const { url } = await serviceFor({ store: redisStore({ client, timeout: '500ms', logger: { warn() {} } }) });
  return { redis, status: async () => (await send(`${url}/healthz`)).json.status };
}

test.each([
  ['kill', 'restart'],
  ['freeze', 'thaw'],
])('with no traffic, /healthz follows a %s and a %s of Redis', async (fail, recover) => {
  const { redis, status } = await service();
  const eventualStatus = () => expect.poll(status, { timeout: 15_000 });
  await eventualStatus().toBe('ok');
  await redis[fail]();
  await eventualStatus().toBe('degraded');
  await redis[recover]();
  await eventualStatus().toBe('ok');
});

test('a flood of /healthz does not become a flood on Redis', async () => {
  const { redis, status } = await service();
  await Promise.all(Array.from({ length: 200 }, status));
  expect(await scriptCalls(redis)).toBeLessThan(30);
  expect(await redis.call('KEYS', '*probe*')).toEqual([]);
});
