import { expect, onTestFinished, test } from 'vitest';
import { execute } from '../command/command.js';
import { startCluster } from '../support/cluster.js';
import { startRedis } from '../support/redis.js';
import { commandFor } from './support.js';

const program = (port) => `
  import { RedisClient } from 'bun';
  import { createLimiter, slidingWindowLog } from 'headgate';
  import { RedisStore } from 'headgate/express-rate-limit';
  import { redisStore } from 'headgate/redis';

  const [bun, admin] = [0, 1].map(() => new RedisClient('redis://127.0.0.1:${port}'));
  const sendCommand = (command, ...args) => bun.send(command, args);
  const lines = [];
  const store = redisStore({ sendCommand, timeout: '10s', logger: { warn: (line) => lines.push(line) } });
  const api = createLimiter({ name: 'api', store, limit: ['10/1h', slidingWindowLog({ limit: 10, window: '1d' })] });
  const summary = ({ remaining, degraded }) => [remaining, degraded];
  const seen = {};

  const burst = await Promise.all(Array.from({ length: 100 }, () => api.consume('ann')));
  seen.admitted = burst.filter(({ allowed, degraded }) => allowed && !degraded).length;
  await admin.send('SCRIPT', ['FLUSH']);
  seen.afterFlush = summary(await api.consume('bob'));

  await admin.send('CONFIG', ['SET', 'maxmemory', '1']);
  seen.inOutage = summary(await api.consume('bob'));
  await admin.send('CONFIG', ['SET', 'maxmemory', '0']);
  await store.close();
  seen.afterOutage = summary(await api.peek('bob'));
  seen.hasSize = (await store.usedBytes()) > 100_000;

  const dropIn = new RedisStore({ sendCommand, timeout: '10s' });
  await dropIn.increment('ann');
  seen.dropIn = [(await dropIn.increment('ann')).totalHits, dropIn.status().up];
  console.log(JSON.stringify({ ...seen, lines }));
  bun.close();
  admin.close();`;

test.each([
  ['one server', () => startRedis()],
  ['a server in cluster mode', async () => (await startCluster({ primaries: 1 })).nodes[0]],
])("sendCommand works over Bun's own client, on %s", async (_, start) => {
  const server = await start();
  onTestFinished(() => server.stop());
  const { stdout, stderr } = await execute(...commandFor('bun', program(server.port)));
  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual({
    admitted: 10,
    afterFlush: [9, false],
    inOutage: [8, true],
    afterOutage: [8, false],
    hasSize: true,
    dropIn: [2, true],
    lines: [expect.stringContaining('OOM'), expect.stringContaining('Redis is back')],
  });
});
