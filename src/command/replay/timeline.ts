import { count, type Fate, noCounts, type RequestCounts } from './counts.js';

/** The counts of one step of time. */
export interface Step extends RequestCounts {
  /** When it starts, in ISO 8601. */
  from: string;
}

const MAX_STEPS = 360;
/** Each divides the next, so steps can be joined. After a day they double. */
const STEPS_MS = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 86_400].map((seconds) => seconds * 1000);

/** Counts over time, in steps that widen as the log goes on. */
export class CountsOverTime {
  stepMs = STEPS_MS[0];
  /** The first step's number, counting from the epoch. */
  #first = 0;
  #steps: RequestCounts[] = [];

  /** `time` never goes back. */
  add(time: number, fate: Fate): void {
    if (this.#steps.length === 0) this.#first = Math.floor(time / this.stepMs);
    while (this.#indexOf(time) >= MAX_STEPS) this.#widen();
    const index = this.#indexOf(time);
    while (this.#steps.length <= index) this.#steps.push(noCounts());
    count(this.#steps[index], fate);
  }

  steps(): Step[] {
    return this.#steps.map((counts, index) => ({
      from: new Date((this.#first + index) * this.stepMs).toISOString(),
      ...counts,
    }));
  }

  #indexOf(time: number): number {
    return Math.floor(time / this.stepMs) - this.#first;
  }

  #widen(): void {
    const wider = STEPS_MS.find((stepMs) => stepMs > this.stepMs) ?? this.stepMs * 2;
    const ratio = wider / this.stepMs;
    const first = Math.floor(this.#first / ratio);
    const joined: RequestCounts[] = [];
    this.#steps.forEach(({ requests, refused, shadowRefused }, index) => {
      const into = Math.floor((this.#first + index) / ratio) - first;
      joined[into] ??= noCounts();
      joined[into].requests += requests;
      joined[into].refused += refused;
      joined[into].shadowRefused += shadowRefused;
    });
    this.stepMs = wider;
    this.#first = first;
    this.#steps = joined;
  }
}
