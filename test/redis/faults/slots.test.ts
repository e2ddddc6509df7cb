import { expect, test } from 'vitest';
import { concurrency } from '../../../src/index.js';
import { eventually } from '../../support/process.js';
import { startRedis } from '../../support/redis.js';
import { clients, ready } from '../clients.js';
import { own, PATIENT, subject } from '../subject.js';

// With this ttl no renewal is due, so only the end of the outage can write the slots.
const LIMIT = concurrency({ limit: 20, ttl: '1h' });

test('slots that were kept, released and taken while Redis was gone are right when it is back, empty', async () => {
  const server = await own(startRedis());
  const { limiter, prefix, store } = subject(await ready(clients.ioredis.single(server.port)));
  const api = limiter(LIMIT);
  const take = (cost) => api.consume('k', { cost });
  const held = [await take(1), await take(2)];
  await server.stop();
  held.push(await take(4), await take(8));
  expect(held[3]).toMatchObject({ allowed: true, degraded: true, used: 15 });
  await Promise.all([api.release(held[1]), api.release(held[3])]);

  await own(startRedis({ port: server.port }));
  await eventually(async () => store.status().up && !(await api.peek('k')).degraded);
  const other = subject(await ready(clients.ioredis.single(server.port)), { ...PATIENT, prefix }).limiter(LIMIT);
  expect((await other.peek('k')).used).toBe(5);
  await store.close();
  await eventually(async () => (await other.peek('k')).used === 0);
  expect(await api.release(held[0])).toBe(false);
});
