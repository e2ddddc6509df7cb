import type { Sample } from './family.js';

/** The buckets' upper bounds. One is at 5 ms, so that the alert on it needs no interpolation. */
const BOUNDS_MS = [0.01, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 100, 250, 1000, Infinity];

/** A histogram of durations, in plain numbers. */
export class Durations {
  readonly #counts = new Float64Array(BOUNDS_MS.length);
  #sumMs = 0;

  observe(durationMs: number): void {
    let bucket = 0;
    while (durationMs > BOUNDS_MS[bucket]) bucket++;
    this.#counts[bucket]++;
    this.#sumMs += durationMs;
  }

  /** The series of the histogram `name`, in seconds. */
  samples(name: string): Sample[] {
    let count = 0;
    const buckets = BOUNDS_MS.map((boundMs, bucket) => {
      count += this.#counts[bucket];
      const le = boundMs === Infinity ? '+Inf' : boundMs / 1000;
      return { metricName: `${name}_bucket`, labels: { le }, value: count };
    });
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels: {}, value: this.#sumMs / 1000 },
      { metricName: `${name}_count`, labels: {}, value: count },
    ];
  }

  reset(): void {
    this.#counts.fill(0);
    this.#sumMs = 0;
  }
}
