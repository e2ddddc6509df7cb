import express from 'express';
import { Redis } from 'ioredis';
import { AggregatorRegistry, Registry } from 'prom-client';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { plainEngine } from '../../src/http/plain-request.js';
import { concurrency, consumeAll, createLimiter, memoryStore } from '../../src/index.js';
import { collectMetrics } from '../../src/metrics/prometheus/index.js';
import { redisStore } from '../../src/stores/redis/index.js';
import { send, serverFor } from '../service/support.js';
import { startRedis } from '../support/redis.js';

const DURATION = 'api_rate_limit_check_duration_seconds';

function measured(sources, registry = new Registry()) {
  return { registry, stop: collectMetrics(sources, { registry }) };
}

/** The series that start with `prefix`, by the rest of their names. */
async function scrape(registry, prefix) {
  const lines = (await registry.metrics()).split('\n').filter((line) => line.startsWith(prefix));
  return Object.fromEntries(
    lines.map((line) => /^(.*) (\S+)$/.exec(line.slice(prefix.length))).map(([, name, value]) => [name, Number(value)]),
  );
}

async function decisions(registry) {
  const { values } = await registry.getSingleMetric('api_rate_limit_decisions_total').get();
  const counted = values.filter(({ value }) => value > 0);
  return Object.fromEntries(counted.map(({ labels, value }) => [Object.values(labels).join(' '), value]));
}

describe('middleware', () => {
  test('429s are counted by route pattern and configured tier, whatever clients send', async () => {
    const limit = rateLimit({
      identify: (req) => req.query.tier && { id: req.query.tier, tier: req.query.tier },
      limit: '1/1h',
      tiers: { pro: '100/1h', default: '0/1h' },
    });
    const { registry } = measured(limit);
    const url = await serverFor(express().get('/users/:id', limit, (_req, res) => res.end()));
    for (const path of ['1', '2', 'a%22b', '3?tier=pro', '4?tier=odd', '5?tier=odder'])
      await send(`${url}/users/${path}`);
    expect(await scrape(registry, 'api_rate_limited_total')).toEqual({
      '{endpoint="/users/:id",user_tier="anonymous"}': 2,
      '{endpoint="/users/:id",user_tier="pro"}': 0,
      '{endpoint="/users/:id",user_tier="default"}': 2,
    });
  });

  test("each rule's own verdict is counted, and a shadow's makes no 429", async () => {
    const rules = [
      { name: 'wide', limit: '3/1h' },
      { name: 'trial', limit: '1/1h', shadow: true },
    ];
    const engine = plainEngine({ name: 'api', rules });
    const { registry } = measured(engine);
    for (let call = 0; call < 4; call++) engine.check({ address: '203.0.113.7' });
    expect(await decisions(registry)).toEqual({
      'api wide allowed false': 3,
      'api wide refused false': 1,
      'api trial shadow_allowed false': 1,
      'api trial shadow_refused false': 3,
    });
    expect(Object.values(await scrape(registry, 'api_rate_limited_total'))).toEqual([1]);
  });

  test('the histogram is cumulative, in seconds, with a bound at 5 ms', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => vi.useRealTimers());
    const engine = plainEngine({ limit: '9/1h', skip: ({ cost }) => void vi.advanceTimersByTime(cost) });
    const { registry } = measured(engine);
    for (const cost of [0, 5, 6, 2000]) engine.check({ address: '203.0.113.7', cost });
    expect(await scrape(registry, DURATION)).toMatchObject({
      '_bucket{le="0.001"}': 1,
      '_bucket{le="0.005"}': 2,
      '_bucket{le="0.01"}': 3,
      '_bucket{le="1"}': 3,
      '_bucket{le="+Inf"}': 4,
      _count: 4,
      _sum: 2.011,
    });
  });
});

describe('limiters', () => {
  test('a consumeAll is one check, and one refusal of the limiter that refused', async () => {
    const store = memoryStore();
    const [user, team] = [
      createLimiter({ name: 'user', store, limit: '9/1h' }),
      createLimiter({ name: 'team', store, limit: '1/1h' }),
    ];
    const { registry } = measured([user, team]);
    for (let call = 0; call < 2; call++) await consumeAll([user, team].map((limiter) => ({ limiter, key: 'a' })));
    expect(await scrape(registry, 'api_rate_limited_total')).toEqual({ '{endpoint="team",user_tier="none"}': 1 });
    expect(await decisions(registry)).toEqual({
      'user user allowed false': 2,
      'team team allowed false': 1,
      'team team refused false': 1,
    });
    expect(await scrape(registry, DURATION)).toMatchObject({ _count: 2 });
    expect(await scrape(registry, 'api_rate_limit_store_keys')).toEqual({ '{store="memory"}': 2 });
  });

  test('held slots are counted for each limiter and rule that has them', async () => {
    const [store, limit] = [memoryStore(), concurrency({ limit: 5 })];
    const [jobs, twin] = [1, 2].map(() => createLimiter({ name: 'jobs', store, limit }));
    const engine = plainEngine({
      name: 'api',
      store,
      rules: [
        { name: 'chat', limit },
        { name: 'rate', limit: '9/1m' },
      ],
    });
    const { registry } = measured([jobs, twin, engine]);
    const [job, request] = [
      await jobs.consume('a', { cost: 2 }),
      engine.check({ method: 'GET', path: '/', address: '203.0.113.7', headers: {} }),
    ];
    const held = () => scrape(registry, 'api_rate_limit_slots_held');
    expect(await held()).toEqual({ '{limiter="jobs",rule="jobs"}': 2, '{limiter="api",rule="chat"}': 1 });
    await Promise.all([jobs.release(job), request.finish(200)]);
    expect(Object.values(await held())).toEqual([0, 0]);
  });

  test('waiting is not a slow check', async () => {
    const limiter = createLimiter({ limit: '1/20ms' });
    const { registry } = measured(limiter);
    await Promise.all([limiter.wait('a'), limiter.wait('a')]);
    expect(await decisions(registry)).toEqual({ 'default default allowed false': 2 });
    expect(await scrape(registry, DURATION)).toMatchObject({ _count: 0 });
  });

  test('series are bounded when limiters are made without end', async () => {
    const store = memoryStore();
    const limiters = Array.from({ length: 2100 }, (_, at) => createLimiter({ name: `n${at}`, store, limit: '0/1h' }));
    const { registry } = measured(limiters);
    for (const limiter of limiters) limiter.consumeSync('a');
    const series = await scrape(registry, 'api_rate_limited_total');
    expect(Object.keys(series)).toHaveLength(2001);
    expect(series['{endpoint="(other)",user_tier="(other)"}']).toBe(100);
  });
});

test("Redis's memory is reported, and its outage without failing the scrape", async () => {
  const redis = await startRedis();
  const client = new Redis(redis.url).on('error', () => {});
  onTestFinished(() => client.disconnect());
  const store = redisStore({ client, timeout: '2s', logger: { warn() {} } });
  const open = createLimiter({ name: 'open', store, limit: '5/1h' });
  const closed = createLimiter({ name: 'closed', store, limit: '5/1h', onStoreError: 'deny' });
  const { registry } = measured([open, closed]);
  await open.consume('a');
  const before = await scrape(registry, 'api_rate_limit_store_');
  expect(before['up{store="redis"}']).toBe(1);
  const usedBytes = Number(/used_memory:(\d+)/.exec(await client.info('memory'))[1]);
  expect(before['used_bytes{store="redis"}'] / usedBytes).toBeCloseTo(1, 0);

  await redis.stop();
  await open.consume('b');
  await closed.consume('b');
  expect(await scrape(registry, 'api_rate_limit_store_')).toEqual({
    'up{store="redis"}': 0,
    'errors_total{store="redis"}': 1,
    // The fallback has the key that Redis last answered for, and the one that it has decided since.
    'keys{store="redis"}': 2,
  });
  expect(await decisions(registry)).toMatchObject({ 'open open allowed true': 1, 'closed closed refused true': 1 });
  expect(Object.values(await scrape(registry, 'api_rate_limited_total'))).toEqual([0, 0]);
});

describe('the registry', () => {
  const refusing = () => createLimiter({ name: 'a "b"\n', limit: '0/1h' });
  const refusals = async (registry) => Object.values(await scrape(registry, 'api_rate_limited_total'));

  test('counts a source once however often it is given, until it is stopped', async () => {
    const limiter = refusing();
    const { registry, stop } = measured([limiter, limiter]);
    measured(limiter, registry);
    limiter.consumeSync('a');
    stop();
    limiter.consumeSync('a');
    expect(await refusals(registry)).toEqual([1]);
    expect(await scrape(registry, 'api_rate_limit_store_up')).toEqual({});
  });

  test('can be reset, cleared, labelled, aggregated and read as OpenMetrics', async () => {
    const limiter = refusing();
    const { registry } = measured(limiter);
    limiter.consumeSync('a');
    registry.resetMetrics();
    expect(await refusals(registry)).toEqual([]);

    registry.clear();
    measured(limiter, registry);
    limiter.consumeSync('a');
    const json = await registry.getMetricsAsJSON();
    const cluster = AggregatorRegistry.aggregate([json, json]);
    expect(await refusals(cluster)).toEqual([2]);
    expect(await scrape(cluster, 'api_rate_limit_store_up')).toEqual({ '{store="memory"}': 1 });

    registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE);
    registry.setDefaultLabels({ app: 'shop' });
    expect(await scrape(registry, 'api_rate_limited')).toEqual({
      '_total{endpoint="a \\"b\\"\\n",user_tier="none",app="shop"}': 1,
    });
    measured(refusing(), registry);
  });

  test('wrong arguments are named', () => {
    expect(() => collectMetrics({}, { registry: new Registry() })).toThrow(/source cannot be/);
    expect(() => collectMetrics(refusing(), {})).toThrow(/registry cannot be undefined/);
    expect(() => collectMetrics(refusing(), { register: new Registry() })).toThrow(/no option "register"/);
  });
});
