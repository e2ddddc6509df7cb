import { invalid } from '../../common/errors.js';
import { checkOptions } from '../../common/options.js';
import { type Collector, createCollector } from '../collector.js';
import { type Source, toSources } from '../sources.js';
import { type MetricsRegistry, prometheusExporter } from './exporter.js';

export { logRefusals, type RefusalLogOptions, type RefusalRecord, type SummaryRecord } from '../log.js';
export type { Source };

/** Options of {@link collectMetrics}. */
export interface MetricsOptions {
  /** Your prom-client registry: its global `register`, or one of your own. */
  registry: MetricsRegistry;
}

/**
 * Puts the decisions and stores of middleware and limiters on a prom-client registry. Call it as often as you like:
 * the sources of one registry share its metrics. Returns the function that stops counting these.
 *
 * @example
 * collectMetrics([apiLimit, loginLimit], { registry: register });
 */
export function collectMetrics(sources: Source | readonly Source[], options: MetricsOptions): () => void {
  const checked = toSources(sources);
  checkOptions('collectMetrics', options, ['registry']);
  return collectorOf(options.registry)(checked);
}

const collectors = new WeakMap<MetricsRegistry, Collector>();

function collectorOf(registry: MetricsRegistry): Collector {
  if (typeof registry?.registerMetric !== 'function') {
    throw invalid('INVALID_OPTION', 'registry', registry, "Pass prom-client's `register`, or a `new Registry()`.");
  }
  const known = collectors.get(registry);
  // A registry that was cleared, as between tests, has lost the metrics and needs new ones.
  if (known !== undefined && registry.getSingleMetric('api_rate_limited_total') !== undefined) return known;
  const collector = createCollector(prometheusExporter(registry));
  collectors.set(registry, collector);
  return collector;
}
