import type { Meter } from '@opentelemetry/api';
import type { Exporter } from '../exporter.js';

/** Makes each metric an instrument of an OpenTelemetry meter. */
export function meterExporter(meter: Meter): Exporter {
  return {
    observe({ name, description, unit, type, read }) {
      const create = type === 'counter' ? 'createObservableCounter' : 'createObservableGauge';
      meter[create](name, { description, unit }).addCallback(async (result) => {
        for (const { value, labels } of await read()) result.observe(value, labels);
      });
    },
    histogram({ name, description, unit, bounds }) {
      const advice = { explicitBucketBoundaries: [...bounds] };
      const histogram = meter.createHistogram(name, { description, unit, advice });
      return (value) => histogram.record(value);
    },
  };
}
