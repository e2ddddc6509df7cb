/**
 * Keeps a value for each of the heaviest keys of a stream, in bounded memory. When it is full it drops the lighter
 * half. A key that was dropped starts again from nothing, so its counts are too low.
 */
export class TopKeys<Value> {
  /** False once a key has been dropped. */
  exact = true;
  #byKey = new Map<string, Value>();

  constructor(
    private readonly maxKeys: number,
    private readonly weightOf: (value: Value) => number,
  ) {}

  /** The value of `key`, if it is held. Change the value in place to change its weight. */
  get(key: string): Value | undefined {
    return this.#byKey.get(key);
  }

  /** Adds a key that is not held, and returns its value. */
  add(key: string, value: Value): Value {
    if (this.#byKey.size >= this.maxKeys) this.#dropLighterHalf();
    this.#byKey.set(key, value);
    return value;
  }

  /** The first `count` keys with their values, in the order of `compare`. By default the heaviest is first. */
  top(
    count: number,
    compare = (one: Value, other: Value): number => this.weightOf(other) - this.weightOf(one),
  ): [string, Value][] {
    return [...this.#byKey].sort(([, one], [, other]) => compare(one, other)).slice(0, count);
  }

  /** Sorting bare numbers to find the median is much faster than sorting the entries. */
  #dropLighterHalf(): void {
    const weights = new Float64Array(this.#byKey.size);
    let index = 0;
    for (const value of this.#byKey.values()) weights[index++] = this.weightOf(value);
    const median = weights.sort()[weights.length >> 1];
    // Keys that tie with the median are kept too, except at the lowest weight, where they are the crowd of one-time keys.
    let roomForTies = median === weights[0] ? 0 : weights.lastIndexOf(median) + 1 - (weights.length >> 1);
    const kept = new Map<string, Value>();
    this.#byKey.forEach((value, key) => {
      const weight = this.weightOf(value);
      if (weight > median || (weight === median && roomForTies-- > 0)) kept.set(key, value);
    });
    this.#byKey = kept;
    this.exact = false;
  }
}
