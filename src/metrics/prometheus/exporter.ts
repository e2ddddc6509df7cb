import type { MaybePromise } from '../../common/maybe-promise.js';
import type { Exporter, MetricDefinition, ObservedMetric } from '../exporter.js';
import { Histogram } from './histogram.js';

/** What Headgate uses of a prom-client registry. */
export interface MetricsRegistry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
}

/** A metric of any type, whose values are read at each scrape. */
interface ScrapedMetric extends MetricDefinition, Pick<ObservedMetric, 'aggregator' | 'reset'> {
  type: ObservedMetric['type'] | 'histogram';
  read(name: string): MaybePromise<object[]>;
}

const UNIT_SUFFIXES: Readonly<Record<string, string>> = { s: '_seconds', By: '_bytes' };

/** Puts metrics on a prom-client registry. */
export function prometheusExporter(registry: MetricsRegistry): Exporter {
  return {
    observe: (metric) => register(registry, metric),
    histogram(metric) {
      const histogram = new Histogram(metric.bounds);
      const read = (name: string): object[] => histogram.lines(name);
      register(registry, { ...metric, type: 'histogram', read, reset: () => histogram.reset() });
      return (value) => histogram.record(value);
    },
  };
}

/** OpenTelemetry's standard translation, so that a metric reaches Prometheus under one name by either way. */
function prometheusName({ name, unit, type }: ScrapedMetric): string {
  return `${name.replaceAll('.', '_')}${UNIT_SUFFIXES[unit ?? ''] ?? ''}${type === 'counter' ? '_total' : ''}`;
}

/**
 * prom-client's own counters hash their labels on every call, which costs more than a decision. A registry asks
 * a metric only for `get` and `reset`, so this registers an object that has those.
 */
function register(registry: MetricsRegistry, metric: ScrapedMetric): void {
  const { description: help, type, aggregator = 'sum', read, reset } = metric;
  const name = prometheusName(metric);
  const registered = {
    name,
    type,
    // A registry in the OpenMetrics format changes the `name` of its counters, so `get` reads it each time.
    get: async (): Promise<object> => ({ name: registered.name, help, type, aggregator, values: await read(name) }),
    reset: (): void => reset?.(),
  };
  registry.registerMetric(registered as never);
}
