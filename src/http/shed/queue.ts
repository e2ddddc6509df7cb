import type { Runtime } from './runtime.js';

/** The priorities, in the order in which they are served. */
export const PRIORITIES = ['critical', 'normal', 'low'] as const;

/** How much a request matters under overload. `'low'` is shed first, and `'critical'` last. */
export type Priority = (typeof PRIORITIES)[number];

/** Tells a waiting request that it may go on, or that it is shed. */
export type Resume = (admitted: boolean) => void;

/** Fewer waiting requests than this can be chance. */
const CROWD = 20;
/** How often the length of a line is compared with its length before. */
const TREND_MS = 500;
const GROWTHS_OF_OVERLOAD = 3;
/** A line that has shed nothing for this long is no longer overloaded. */
const RECOVERY_MS = 500;
/** Mild overload has lulls. Until this long after the last shed request, a crowd shows that it has not ended. */
const RELAPSE_MS = 1500;
/** No request waits longer, unless `maxDelay` itself is longer. */
export const LONGEST_WAIT_MS = 5000;
const REVIEW_EVERY_MS = 10;

/**
 * The waiting requests of one priority. A pause or a burst makes a line that then gets shorter, and nothing is shed.
 * A line that keeps growing is overloaded: from then on it sheds each request that has waited `maxDelay`.
 */
class Line {
  readonly waiters: { readonly since: number; readonly resume: Resume }[] = [];
  #shedAt = -Infinity;
  #measuredAt = 0;
  #measuredLength = 0;
  /** How many measurements in a row have found the line longer than before. */
  #growths = 0;

  add(resume: Resume, now: number): void {
    if (this.waiters.length === 0) {
      this.#measuredAt = now;
      this.#measuredLength = 0;
      this.#growths = 0;
    }
    this.waiters.push({ since: now, resume });
  }

  /** In a crowd the newest goes first. Otherwise every request would be late, and not only those that are in excess. */
  take(): Resume | undefined {
    return (this.waiters.length >= CROWD ? this.waiters.pop() : this.waiters.shift())?.resume;
  }

  /** Sheds the requests that have waited too long. */
  review(now: number, maxDelayMs: number): void {
    const { waiters } = this;
    const overloaded = this.#hasGrown(now) || now - this.#shedAt < (waiters.length < CROWD ? RECOVERY_MS : RELAPSE_MS);
    const deadline = now - (overloaded ? maxDelayMs : Math.max(maxDelayMs, LONGEST_WAIT_MS));
    let late = 0;
    while (late < waiters.length && waiters[late].since < deadline) late++;
    if (late === 0) return;
    this.#shedAt = now;
    for (const { resume } of waiters.splice(0, late)) resume(false);
  }

  #hasGrown(now: number): boolean {
    if (now - this.#measuredAt < TREND_MS) return false;
    const { length } = this.waiters;
    this.#growths = length > this.#measuredLength ? this.#growths + 1 : 0;
    this.#measuredAt = now;
    this.#measuredLength = length;
    return length >= CROWD && this.#growths >= GROWTHS_OF_OVERLOAD;
  }
}

/** The requests that wait at a gate. Only a queue sheds; a gate only says when the next request may start. */
export class Queue {
  readonly #lines = PRIORITIES.map(() => new Line());
  readonly #runtime: Runtime;
  readonly #maxDelayMs: number;
  readonly #mayShed: (now: number) => boolean;
  #length = 0;
  #reviewing = false;

  /** `mayShed` is asked regularly while requests wait. */
  constructor(runtime: Runtime, maxDelayMs: number, mayShed: (now: number) => boolean = () => true) {
    this.#runtime = runtime;
    this.#maxDelayMs = maxDelayMs;
    this.#mayShed = mayShed;
  }

  get length(): number {
    return this.#length;
  }

  add(priority: Priority, resume: Resume): void {
    this.#length++;
    this.#lines[PRIORITIES.indexOf(priority)].add((admitted) => {
      this.#length--;
      resume(admitted);
    }, this.#runtime.now());
    if (!this.#reviewing) this.#scheduleReview();
  }

  /** Lets one request go on, from the highest priority that has any. */
  admitNext(): void {
    this.#lines.find(({ waiters }) => waiters.length > 0)?.take()?.(true);
  }

  #scheduleReview(): void {
    this.#reviewing = true;
    this.#runtime.setTimeout(() => {
      const now = this.#runtime.now();
      if (this.#mayShed(now)) for (const line of this.#lines) line.review(now, this.#maxDelayMs);
      this.#reviewing = false;
      if (this.#length > 0) this.#scheduleReview();
    }, REVIEW_EVERY_MS);
  }
}
