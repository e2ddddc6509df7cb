/** One line of a histogram, as prom-client takes it. */
export interface HistogramLine {
  metricName: string;
  labels: { le?: string | number };
  value: number;
}

/** A histogram in plain numbers. */
export class Histogram {
  readonly #bounds: Float64Array;
  readonly #counts: Float64Array;
  #sum = 0;

  constructor(bounds: readonly number[]) {
    this.#bounds = Float64Array.from([...bounds, Infinity]);
    this.#counts = new Float64Array(this.#bounds.length);
  }

  record(value: number): void {
    let bucket = 0;
    while (value > this.#bounds[bucket]) bucket++;
    this.#counts[bucket]++;
    this.#sum += value;
  }

  /** Its lines under the metric's name. A bucket includes all the smaller ones. */
  lines(name: string): HistogramLine[] {
    let count = 0;
    const buckets = [...this.#bounds].map((bound, bucket) => {
      count += this.#counts[bucket];
      return { metricName: `${name}_bucket`, labels: { le: bound === Infinity ? '+Inf' : bound }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels: {}, value: this.#sum },
      { metricName: `${name}_count`, labels: {}, value: count },
    ];
  }

  reset(): void {
    this.#counts.fill(0);
    this.#sum = 0;
  }
}
