import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { eventually } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { startRedis } from '../../support/redis.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { admitted, degraded, own, sharedServer, subject, together } from '../subject.js';
import { remainingInRedis } from './outage.js';

const server = sharedServer();

const stall = (ms) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

describe.each(BOTH_FAMILIES)('%s', (name) => {
  const open = async (port = server.port) => subject(await ready(clients[name].single(port)));

  test('a stalled event loop is not an outage', async () => {
    const { limiter, events } = await open();
    const api = limiter('1000/1h');
    // The first stall finds calls queued or unwritten, and the second finds them on their way.
    const calls = [together(1000, () => api.consume('ann'))];
    stall(400);
    await turn();
    calls.push(together(1000, () => api.consume('ann')));
    await turn();
    stall(400);
    const decisions = (await Promise.all(calls)).flat();
    expect([admitted(decisions), degraded(decisions), events]).toEqual([1000, 0, []]);
  });

  test('a burst of 100,000 calls is not an outage', async () => {
    const { limiter, events } = await open();
    const api = limiter('5/1h');
    const decisions = await together(100_000, (index) => api.consume(index % 10_000));
    expect([admitted(decisions), degraded(decisions), events]).toEqual([50_000, 0, []]);
  });

  test('a Redis 100 ms away decides 10,000 calls a second on three limits', async () => {
    const proxy = await own(startProxy(server.port));
    const client = await ready(clients[name].single(proxy.port));
    // A busy machine adds to the delay, so the timeout has room. A queue that grew would still break the bound below.
    const { limiter, events } = subject(client, { timeout: '1s' });
    const api = limiter(['100/1s', '1000/1m', '10000/1h']);
    proxy.delayReplies(100);
    const calls = [];
    let [unanswered, mostUnanswered] = [0, 0];
    for (let tick = 0; tick < 300; tick++) {
      await sleep(10);
      unanswered += 100;
      mostUnanswered = Math.max(mostUnanswered, unanswered);
      calls.push(together(100, (index) => api.consume(tick * 100 + index)).finally(() => (unanswered -= 100)));
    }
    expect([degraded((await Promise.all(calls)).flat()), events]).toEqual([0, []]);
    expect(mostUnanswered).toBeLessThan(7500);
  });

  test('catching up with 100,000 keys neither holds Redis for long nor opens the breaker', async () => {
    const fresh = await own(startRedis({ args: ['--slowlog-log-slower-than', 0, '--slowlog-max-len', 5000] }));
    const { store, limiter, events, prefix } = await open(fresh.port);
    const api = limiter('5/1h');
    await fresh.call('CONFIG', 'SET', 'maxmemory', 1);
    await api.consume('first');
    expect(degraded(await together(100_000, (index) => api.consume(index, { cost: 2 })))).toBe(100_000);
    await fresh.call('CONFIG', 'SET', 'maxmemory', 0);
    await eventually(() => store.status().up);
    expect(await api.consume(99_999)).toMatchObject({ remaining: 2, degraded: false });
    await store.close();

    expect(events).toEqual(['down', 'up']);
    expect(await fresh.call('EVAL', `return #redis.call('KEYS', '${prefix}v1:api:*')`, 0)).toBe(100_001);
    expect(await remainingInRedis(api, 50_000)).toBe(3);
    // The number of keys in a script, and not its time, since a busy machine can stop Redis at any point.
    const scripts = (await fresh.call('SLOWLOG', 'GET', 5000))
      .map((entry) => entry[3])
      .filter(([word]) => /evalsha/i.test(word));
    expect(scripts.length).toBeGreaterThan(0);
    expect(Math.max(...scripts.map(([, , keys]) => Number(keys)))).toBeLessThan(1100);
  }, 60_000);
});
