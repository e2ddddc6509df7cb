import { context, metrics, trace } from '@opentelemetry/api';
import { AggregationTemporality, MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { Registry } from 'prom-client';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { plainEngine } from '../../src/http/plain-request.js';
import { concurrency, consumeAll, createLimiter, memoryStore } from '../../src/index.js';
import { instrument } from '../../src/metrics/opentelemetry/index.js';
import { collectMetrics } from '../../src/metrics/prometheus/index.js';

const ADDRESS = '203.0.113.7';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

/** The real SDK, and a way to collect its metrics by name. */
function sdk(options = {}) {
  const reader = new Reader(options);
  const meterProvider = new MeterProvider({ readers: [reader] });
  async function collect() {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const all = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return Object.fromEntries(all.map((metric) => [metric.descriptor.name, metric]));
  }
  const values = async (name) => ((await collect())[name]?.dataPoints ?? []).map(({ value }) => value);
  return { meterProvider, collect, values };
}

/** A memory store that says it is of another kind, as a user's own store does. */
function storeOfKind(kind, usedBytes) {
  const store = memoryStore();
  store.status = () => ({ kind, up: true, keys: 3 });
  store.usedBytes = usedBytes;
  return store;
}

describe('metrics', () => {
  test("each of Prometheus's metrics is there, with the same labels and values", async () => {
    const rules = [
      { name: 'wide', paths: ['/users/:id'], limit: '3/1h' },
      { name: 'trial', limit: '1/1h', shadow: true },
    ];
    const [engine, limiter] = [
      plainEngine({ name: 'api', rules, shed: { maxDelay: '1m' } }),
      createLimiter({ name: 'jobs', limit: ['1/1h', concurrency({ limit: 5 })] }),
    ];
    const { meterProvider, collect } = sdk();
    const registry = new Registry();
    instrument([engine, limiter], { meterProvider });
    collectMetrics([engine, limiter], { registry });
    for (let call = 0; call < 5; call++) {
      engine.check({ address: ADDRESS, path: `/users/${call}` });
      limiter.consumeSync('a');
    }

    const ours = await collect();
    const scraped = await registry.getMetricsAsJSON();
    expect(Object.keys(ours)).toHaveLength(scraped.length);
    for (const { name, help, type, values } of scraped) {
      const { descriptor, dataPoints, isMonotonic } = Object.values(ours).find(
        (metric) => metric.descriptor.description === help,
      );
      const unit = { s: '_seconds', By: '_bytes' }[descriptor.unit] ?? '';
      expect(`${descriptor.name.replaceAll('.', '_')}${unit}${isMonotonic ? '_total' : ''}`).toBe(name);
      if (type === 'histogram') {
        const [{ value }] = dataPoints;
        let below = 0;
        const buckets = value.buckets.counts.map((count, at) => [
          value.buckets.boundaries[at] ?? '+Inf',
          (below += count),
        ]);
        const lines = values.map((line) => [line.labels.le, line.value]);
        expect(lines).toEqual([...buckets, [undefined, value.sum], [undefined, 10]]);
      } else {
        expect(dataPoints.map(({ attributes, value }) => ({ labels: attributes, value }))).toEqual(values);
      }
    }
    expect(ours['api.rate_limited'].dataPoints).toMatchObject([
      { attributes: { endpoint: '/users/:id', user_tier: 'anonymous' }, value: 2 },
      { attributes: { endpoint: 'jobs', user_tier: 'none' }, value: 4 },
    ]);
  });

  test('a reader of deltas gets each refusal once', async () => {
    const { meterProvider, values } = sdk({ aggregationTemporalitySelector: () => AggregationTemporality.DELTA });
    const limiter = createLimiter({ limit: '0/1h' });
    instrument(limiter, { meterProvider });
    for (const calls of [3, 1]) {
      for (let call = 0; call < calls; call++) limiter.consumeSync('a');
      expect(await values('api.rate_limited')).toEqual([calls]);
    }
  });

  test('the global provider is the default, and counts a source once until it is stopped', async () => {
    const { meterProvider, values } = sdk();
    metrics.setGlobalMeterProvider(meterProvider);
    onTestFinished(() => metrics.disable());
    const limiter = createLimiter({ limit: '0/1h' });
    const stop = instrument(limiter);
    instrument(limiter);
    limiter.consumeSync('a');
    stop();
    limiter.consumeSync('a');
    expect(await values('api.rate_limited')).toEqual([1]);
  });

  test('a store of any kind is reported, and one with no size fails nothing', async () => {
    const stores = [
      storeOfKind('postgres', async () => 700),
      storeOfKind('postgres', async () => 500),
      storeOfKind('own', () => {
        throw new Error('No size');
      }),
      storeOfKind('sqlite', async () => Number.NaN),
    ];
    const { meterProvider, collect } = sdk();
    const limiters = stores.map((store) => createLimiter({ name: 'api', store, limit: '1/1h' }));
    instrument(limiters, { meterProvider });
    const collected = await collect();
    const byKind = (name) => collected[name].dataPoints.map(({ attributes, value }) => `${attributes.store} ${value}`);
    expect(byKind('api.rate_limit.store.up')).toEqual(['postgres 1', 'own 1', 'sqlite 1']);
    expect(byKind('api.rate_limit.store.keys')).toEqual(['postgres 6', 'own 3', 'sqlite 3']);
    expect(byKind('api.rate_limit.store.used')).toEqual(['postgres 700']);
  });

  test('wrong arguments are named', () => {
    const limiter = createLimiter({ limit: '1/1h' });
    expect(() => instrument({})).toThrow(/source cannot be/);
    expect(() => instrument(limiter, { meter: {} })).toThrow(/no option "meter"/);
    expect(() => instrument(limiter, { meterProvider: metrics.getMeter('mine') })).toThrow(/meterProvider cannot be/);
    expect(() => instrument(limiter, { spans: 'no' })).toThrow(/spans cannot be "no"/);
  });
});

describe('spans', () => {
  new NodeTracerProvider().register();
  afterAll(() => {
    trace.disable();
    context.disable();
  });

  /** The attributes of a span in which `work` ran. */
  const attributesAfter = (work) =>
    trace.getTracer('test').startActiveSpan('work', async (span) => {
      await work();
      span.end();
      return span.attributes;
    });

  const shown = (limiter, rule, result, more = {}) => ({
    'headgate.limiter': limiter,
    'headgate.rule': rule,
    'headgate.result': result,
    'headgate.degraded': false,
    ...more,
  });

  test('show the rule that decided and the shadows that would have refused, and nothing of the client', async () => {
    const rules = [
      { name: 'wide', limit: '100/1h' },
      { name: 'narrow', limit: '2/1h', key: () => 'secret-key' },
      { name: 'trial', limit: '1/1h', shadow: true },
    ];
    const engine = plainEngine({ name: 'api', rules });
    instrument(engine);
    const request = () => attributesAfter(() => engine.check({ address: ADDRESS }));
    const trial = { 'headgate.shadow_refused': ['trial'] };
    expect(await request()).toEqual(shown('api', 'narrow', 'allowed'));
    expect(await request()).toEqual(shown('api', 'narrow', 'allowed', trial));
    expect(await request()).toEqual(shown('api', 'narrow', 'refused', { 'headgate.reason': 'limit', ...trial }));
  });

  test('keep a refusal when a later call is allowed', async () => {
    const [closed, open] = ['0/1h', '9/1h'].map((limit) => createLimiter({ name: limit, limit }));
    instrument([closed, open]);
    const attributes = await attributesAfter(() => [open, closed, open].map((limiter) => limiter.consumeSync('a')));
    expect(attributes).toMatchObject(shown('0/1h', '0/1h', 'refused'));
  });

  test('name the limiter that refused a consumeAll', async () => {
    const store = memoryStore();
    const limiters = [
      createLimiter({ name: 'user', store, limit: '9/1h' }),
      createLimiter({ name: 'team', store, limit: '0/1h' }),
    ];
    instrument(limiters);
    const attributes = await attributesAfter(() => consumeAll(limiters.map((limiter) => ({ limiter, key: 'a' }))));
    expect(attributes).toMatchObject(shown('team', 'team', 'refused'));
  });

  test('of callers that wait in one line are each marked', async () => {
    const limiter = createLimiter({ name: 'jobs', limit: '1/20ms' });
    instrument(limiter);
    const all = await Promise.all([1, 2, 3].map(() => attributesAfter(() => limiter.wait('a'))));
    expect(all).toEqual(Array(3).fill(shown('jobs', 'jobs', 'allowed')));
  });

  test('are left alone with spans: false, and after stopping', async () => {
    const limiter = createLimiter({ limit: '9/1h' });
    instrument(limiter, { spans: false });
    instrument(limiter)();
    expect(await attributesAfter(() => limiter.consume('a'))).toEqual({});
  });
});
