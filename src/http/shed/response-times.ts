/** How a route answered during one window. */
export interface ResponseTimes {
  readonly quickestMs: number;
  readonly meanMs: number;
  /** Answers in a millisecond. */
  readonly perMs: number;
}

const MIN_SAMPLES = 6;

/** Sums up a route's response times in windows, each of at least `maxDelay` and six answers. */
export class ResponseTimer {
  readonly #maxDelayMs: number;
  #openedAt: number;
  #ignoredBefore = -Infinity;
  #answers = 0;
  #samples = 0;
  #totalMs = 0;
  #quickestMs = Infinity;

  constructor(maxDelayMs: number, now: number) {
    this.#maxDelayMs = maxDelayMs;
    this.#openedAt = now;
  }

  /** Adds an answer. If that completes a window, it gives the window's times. */
  record(startedAt: number, now: number): ResponseTimes | undefined {
    const tookMs = now - startedAt;
    // An answer this quick, such as one from a cache, met no queue. It would hide the queue that the others are in.
    if (tookMs < this.#maxDelayMs / 5) return undefined;
    this.#answers++;
    if (startedAt < this.#ignoredBefore) return undefined;
    this.#samples++;
    this.#totalMs += tookMs;
    this.#quickestMs = Math.min(this.#quickestMs, tookMs);
    const lengthMs = now - this.#openedAt;
    if (this.#samples < MIN_SAMPLES || lengthMs < this.#maxDelayMs) return undefined;

    const times = {
      quickestMs: this.#quickestMs,
      meanMs: this.#totalMs / this.#samples,
      perMs: this.#answers / lengthMs,
    };
    this.#openedAt = now;
    this.#answers = 0;
    this.#samples = 0;
    this.#totalMs = 0;
    this.#quickestMs = Infinity;
    return times;
  }

  /** Leaves out the times of the requests now in progress, which cannot show the effect of a change made at `now`. */
  ignoreStartedBefore(now: number): void {
    this.#ignoredBefore = now;
  }
}
