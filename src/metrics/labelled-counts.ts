/** Once there are MAX_ROWS rows, new pairs of labels are all counted under this label. */
const OVERFLOW = '(other)';
const MAX_ROWS = 2000;

/**
 * A row of `width` counters for each pair of labels. The labels come from the configuration, but an application may
 * keep making new routes or limiters, so the number of rows is limited.
 */
export class LabelledCounts {
  readonly #rows = new Map<string, Map<string, Float64Array>>();
  #size = 0;

  constructor(private readonly width: number) {}

  /** The counters under a pair of labels, which start at 0. */
  row(first: string, second: string): Float64Array {
    return this.#rows.get(first)?.get(second) ?? this.#add(first, second);
  }

  *[Symbol.iterator](): Generator<[first: string, second: string, counts: Float64Array]> {
    for (const [first, rows] of this.#rows) for (const [second, counts] of rows) yield [first, second, counts];
  }

  clear(): void {
    this.#rows.clear();
    this.#size = 0;
  }

  #add(first: string, second: string): Float64Array {
    if (this.#size >= MAX_ROWS && (first !== OVERFLOW || second !== OVERFLOW)) return this.row(OVERFLOW, OVERFLOW);
    const counts = new Float64Array(this.width);
    this.#rows.set(first, (this.#rows.get(first) ?? new Map()).set(second, counts));
    this.#size++;
    return counts;
  }
}
