import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { consumeAll } from '../../../src/index.js';
import { eventually } from '../../support/process.js';
import { startProxy } from '../../support/proxy.js';
import { BOTH_FAMILIES, clients, ready } from '../clients.js';
import { admitted, degraded, own, sharedServer, subject, together } from '../subject.js';
import { MARGIN_MS, stall, TIMEOUT_MS, timed } from './outage.js';

const server = sharedServer();

async function overSlowNetwork(name, delayMs, options) {
  const proxy = await own(startProxy(server.port));
  const client = await ready(clients[name].single(proxy.port));
  proxy.delayReplies(delayMs);
  return { proxy, ...subject(client, options) };
}

describe.each(BOTH_FAMILIES)('%s', (name) => {
  const open = async (options) => subject(await ready(clients[name].single(server.port)), options);

  test('an event loop stalled for a second is not an outage', async () => {
    const { limiter, events } = await open();
    const api = limiter('1000/1h');
    // The first stall finds calls queued or unwritten, and the second finds them on their way.
    const calls = [together(1000, () => api.consume('ann'))];
    stall(1000);
    await turn();
    calls.push(together(1000, () => api.consume('ann')));
    await turn();
    stall(1000);
    const decisions = (await Promise.all(calls)).flat();
    expect([admitted(decisions), degraded(decisions), events]).toEqual([1000, 0, []]);
  });

  test('a burst of 100,000 calls is not an outage', async () => {
    const { limiter, events } = await open();
    const api = limiter('5/1h');
    const decisions = await together(100_000, (index) => api.consume(index % 10_000));
    expect([admitted(decisions), degraded(decisions), events]).toEqual([50_000, 0, []]);
  });
});

test('a stall longer than twenty timeouts is not blamed on the queue', async () => {
  const api = subject(await ready(clients.ioredis.single(server.port)), { timeout: '150ms' }).limiter('5/1h');
  const deciding = together(5000, (index) => api.consume(index));
  stall(20 * 150);
  expect(degraded(await deciding)).toBe(0);
});

test('an event loop that stays busy does not keep the breaker open', async () => {
  const { store, limiter } = subject(await ready(clients['node-redis'].single(server.port)));
  server.freeze();
  await limiter('5/1h').consume('ann');
  server.thaw();
  for (let turns = 0; turns < 12 && !store.status().up; turns++) {
    stall(TIMEOUT_MS + 10);
    await turn();
  }
  expect(store.status().up).toBe(true);
});

test('a Redis slower than the timeout stays down, without flapping, until it is quick again', async () => {
  const { proxy, store, limiter, events } = await overSlowNetwork('ioredis', 2 * TIMEOUT_MS);
  expect(await limiter('5/1h').consume('ann')).toMatchObject({ degraded: true });
  await sleep(2000);
  expect(events).toEqual(['down']);
  proxy.delayReplies(0);
  await eventually(() => store.status().up);
});

test('a queue that Redis is working through is waited for, up to twenty timeouts', async () => {
  const { store, limiter, events } = await overSlowNetwork('ioredis', 80);
  const errors = [];
  store.on('error', ({ error }) => errors.push(error.message));
  // Sixteen limits make a batch of 32 calls, and three batches take 80 ms, so these would take ten seconds.
  const limits = Array.from({ length: 16 }, (_, index) => `5/${index + 1}h`);
  const api = limiter(limits, { onStoreError: 'allow' });
  let decisions;
  const waitMs = await timed(async () => (decisions = await together(12_000, (index) => api.consume(index))));
  expect(waitMs).toBeLessThan(20 * TIMEOUT_MS + 3 * MARGIN_MS);
  expect(degraded(decisions.slice(0, 1000))).toBe(0);
  expect(decisions.at(-1)).toMatchObject({ allowed: true, degraded: true });
  expect(errors[0]).toContain('queuing faster');
  expect(events).toEqual([]);
});

test('the timeout is spent once on a decision, however many rules it has', async () => {
  const { proxy, limiter } = await overSlowNetwork('ioredis', 0);
  proxy.loseReplies();
  const entries = Array.from({ length: 8 }, (_, index) => ({
    limiter: limiter('5/1h', { name: `r${index}` }),
    key: 1,
  }));
  const waitMs = await timed(() => consumeAll(entries));
  expect(waitMs).toBeGreaterThanOrEqual(TIMEOUT_MS);
  expect(waitMs).toBeLessThan(TIMEOUT_MS + MARGIN_MS);
});
