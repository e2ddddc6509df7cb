import type { Metric, Registry, RegistryContentType } from 'prom-client';
import type { MaybePromise } from '../common/maybe-promise.js';

/** A prom-client registry of either format. */
export type AnyRegistry = Pick<Registry<RegistryContentType>, 'registerMetric' | 'getSingleMetric'>;

/** One line of a scrape. */
export interface Sample {
  /** Where it differs from the family's. */
  metricName?: string;
  labels: Record<string, string | number>;
  value: number;
}

/** A metric whose numbers are kept elsewhere, and read at each scrape. */
export interface Family {
  name: string;
  help: string;
  type: 'counter' | 'gauge' | 'histogram';
  /** How prom-client joins the workers of a cluster. */
  aggregator?: 'sum' | 'min' | 'max';
  samples(name: string): MaybePromise<Sample[]>;
  /** What the registry's `resetMetrics` does. */
  reset?(): void;
}

/**
 * Registers a family. prom-client's own counters hash their labels on every call, which costs more than a decision;
 * a registry asks a metric only for `get` and `reset`, so this gives it those.
 */
export function register(
  registry: AnyRegistry,
  { name, help, type, aggregator = 'sum', samples, reset }: Family,
): void {
  const metric = {
    name,
    type,
    // An OpenMetrics registry renames its counters in place, so the name is read anew.
    get: async (): Promise<object> => ({ name: metric.name, help, type, aggregator, values: await samples(name) }),
    reset: (): void => reset?.(),
  };
  registry.registerMetric(metric as unknown as Metric);
}
