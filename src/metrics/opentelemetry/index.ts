import { type MeterProvider, metrics } from '@opentelemetry/api';
import { invalid } from '../../common/errors.js';
import { checkOptions } from '../../common/options.js';
import { type Collector, createCollector } from '../collector.js';
import { type Source, stopAll, toSources } from '../sources.js';
import { meterExporter } from './exporter.js';
import { markSpans } from './spans.js';

export type { Source };

/** Options of {@link instrument}. */
export interface InstrumentOptions {
  /** Where the metrics go. By default the global provider, which the SDK sets when it starts. */
  meterProvider?: MeterProvider;
  /** Whether each decision is put on the span of its request. True by default. */
  spans?: boolean;
}

/**
 * Reports middleware and limiters to OpenTelemetry: their metrics, and on each request's span the rule and the result.
 * Call it after the SDK has started. Returns the function that stops reporting these sources.
 *
 * @example
 * instrument([apiLimit, loginLimit]);
 */
export function instrument(sources: Source | readonly Source[], options: InstrumentOptions = {}): () => void {
  const checked = toSources(sources);
  checkOptions('instrument', options, ['meterProvider', 'spans']);
  const { meterProvider = metrics.getMeterProvider(), spans = true } = options;
  if (typeof spans !== 'boolean') throw invalid('INVALID_OPTION', 'spans', spans, 'Pass true or false.');
  return stopAll([collectorOf(meterProvider)(checked), ...(spans ? checked.map(markSpans) : [])]);
}

const collectors = new WeakMap<MeterProvider, Collector>();

function collectorOf(provider: MeterProvider): Collector {
  if (typeof provider?.getMeter !== 'function') {
    const remedy = "Pass the SDK's MeterProvider, or leave it out to use the global one.";
    throw invalid('INVALID_OPTION', 'meterProvider', provider, remedy);
  }
  const collector = collectors.get(provider) ?? createCollector(meterExporter(provider.getMeter('headgate')));
  collectors.set(provider, collector);
  return collector;
}
