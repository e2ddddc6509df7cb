import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { consumeAll, createLimiter, memoryStore } from '../../src/index.js';
import { postgresStore } from '../../src/stores/postgres/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { remoteStore } from '../../src/stores/remote/index.js';
import { sqliteStore } from '../../src/stores/sqlite/index.js';

const errorOf = (make) =>
  Promise.resolve()
    .then(make)
    .then(
      () => expect.unreachable(),
      (error) => error,
    );

test.each([
  'redis://ann:hunter2@host:6379',
  'redis://:hunter2/and@more@host',
  `postgres://ann:hunter2${'x'.repeat(80)}@host/db`,
  'postgres://host/db?password=hunter2',
  'host:6380,password=hunter2,ssl=True',
  new URL('redis://ann:hunter2@host'),
  { host: 'host', password: 'hunter2' },
])('%s, passed in the wrong place, leaves no password in what is logged of the error', async (wrong) => {
  for (const make of [
    () => redisStore(wrong),
    () => redisStore({ client: wrong }),
    () => redisStore({ url: wrong }),
    () => remoteStore(wrong),
    () => sqliteStore({ database: wrong }),
    () => postgresStore(wrong),
    () => postgresStore({ client: wrong }),
    () => memoryStore(wrong),
    () => createLimiter({ name: 'api', limit: '1/1s', store: wrong }),
  ]) {
    const error = await errorOf(make);
    expect(error.name).toBe('HeadgateError');
    expect(inspect(error, { depth: 5 }) + JSON.stringify(error)).not.toContain('hunter2');
    if (typeof wrong === 'string') expect(error.value).not.toContain('hunter2');
  }
});

test('an object of the wrong kind is told what it is not', async () => {
  const limiter = createLimiter({ limit: '1/1s' });
  const copy = { ...(await limiter.consume('ann')) };
  const errors = await Promise.all(
    [
      () => redisStore({ client: {} }),
      () => limiter.refund(copy),
      () => createLimiter({ name: 'api', limit: '1/1s', store: {} }),
      () => consumeAll([{ limiter: {}, key: 'ann' }]),
    ].map(errorOf),
  );
  expect(errors.map(({ message }) => message.split('.')[0])).toEqual([
    'client is not a client of ioredis, iovalkey or node-redis',
    'decision is not one that a limiter made',
    'store is not a store',
    'limiter is not a limiter',
  ]);
});
