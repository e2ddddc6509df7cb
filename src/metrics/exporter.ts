import type { MaybePromise } from '../common/maybe-promise.js';

/** What names and explains a metric. */
export interface MetricDefinition {
  /** Its name in OpenTelemetry. The name in Prometheus follows from this, the unit and the type. */
  name: string;
  description: string;
  /** Seconds, bytes, or the thing that is counted in braces, such as `{request}`. */
  unit?: 's' | 'By' | `{${string}}`;
}

/** The value of one series. */
export interface Sample {
  labels: Record<string, string>;
  value: number;
}

/** A counter or gauge whose numbers Headgate keeps itself. They are read when the metrics are collected. */
export interface ObservedMetric extends MetricDefinition {
  type: 'counter' | 'gauge';
  /** How prom-client joins the values of a cluster's workers. By default it adds them. */
  aggregator?: 'sum' | 'min' | 'max';
  read(): MaybePromise<Sample[]>;
  /** Sets a counter back to 0, for prom-client's `resetMetrics`. */
  reset?(): void;
}

/** A histogram without labels. */
export interface HistogramMetric extends MetricDefinition {
  /** The upper bounds of its buckets, in its unit, from the smallest. */
  bounds: readonly number[];
}

/** Makes metrics known to one monitoring system. A metric is defined by one call, and then every system has it. */
export interface Exporter {
  observe(metric: ObservedMetric): void;
  /** Returns the function that records a value. */
  histogram(metric: HistogramMetric): (value: number) => void;
}
