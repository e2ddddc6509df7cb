import { invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { DecisionMetrics } from './decisions.js';
import { type AnyRegistry, register } from './family.js';
import { type Source, stopAll, toSources } from './sources.js';
import { StoreMetrics } from './stores.js';

/** Options of {@link collectMetrics}. */
export interface MetricsOptions {
  /** Your prom-client registry: its global `register`, or one of your own. */
  registry: AnyRegistry;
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
  const { decisions, stores, watched } = collectorOf(options.registry);
  const fresh = checked.filter((source) => !watched.has(source));
  return stopAll(
    fresh.flatMap((source) => {
      watched.add(source);
      return [decisions.watch(source), stores.watch(source.store), () => watched.delete(source)];
    }),
  );
}

/** All that one registry reports. */
interface Collector {
  decisions: DecisionMetrics;
  stores: StoreMetrics;
  watched: WeakSet<Source>;
}

const collectors = new WeakMap<AnyRegistry, Collector>();

function collectorOf(registry: AnyRegistry): Collector {
  if (typeof registry?.registerMetric !== 'function') {
    throw invalid('INVALID_OPTION', 'registry', registry, "Pass prom-client's `register`, or a `new Registry()`.");
  }
  const known = collectors.get(registry);
  // A registry that was cleared, as between tests, starts afresh.
  if (known !== undefined && registry.getSingleMetric('api_rate_limited_total') !== undefined) return known;
  const collector = { decisions: new DecisionMetrics(), stores: new StoreMetrics(), watched: new WeakSet<Source>() };
  for (const family of [...collector.decisions.families(), ...collector.stores.families()]) register(registry, family);
  collectors.set(registry, collector);
  return collector;
}
