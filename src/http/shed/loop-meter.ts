import type { Runtime } from './runtime.js';

/** The time over which the cost of a request is averaged. */
const MEMORY_MS = 500;
/** A request that has not ended after about this long, such as a long poll, is taken to have done its work. */
const WORK_DONE_MS = 150;
/** Other work hides what requests cost. The cost is then cut by this much, so that the pace rises until it is enough. */
const OTHER_WORK_DISCOUNT = 8;

/** Measures when the event loop was last idle, and how much of its time a request costs. */
export class LoopMeter {
  readonly #runtime: Runtime;
  readonly #stallMs: number;
  #readAt: number;
  #idleTime: number;
  /** The earliest time at which the last idle moment can have ended. */
  #idleAt: number;
  #stalledAt = -Infinity;
  /** Recent working time, starts and ends. They fade over `MEMORY_MS`. */
  #workMs = 0;
  #starts = 0;
  #ends = 0;
  /** The starts whose work may be still to come. They fade over `WORK_DONE_MS`. */
  #newStarts = 0;

  /** Work that goes on for longer than `stallMs` between two readings is a stall. */
  constructor(runtime: Runtime, stallMs: number) {
    this.#runtime = runtime;
    this.#stallMs = stallMs;
    this.#readAt = runtime.now();
    this.#idleAt = this.#readAt;
    this.#idleTime = runtime.idleTime();
  }

  /** The loop time that one request has cost of late, its share of the refusals included. */
  get costMs(): number {
    return this.#workMs / (Math.max(this.#ends, this.#starts - this.#newStarts) + 1);
  }

  countStart(): void {
    this.#starts++;
    this.#newStarts++;
  }

  countEnd(now: number): void {
    this.#read(now);
    this.#ends++;
  }

  /** For how long the loop has worked without a break, at most. */
  busyMs(now: number): number {
    this.#read(now);
    return now - this.#idleAt;
  }

  /** Notes that the loop is busy with something other than requests. That counts as a break, and not as their cost. */
  discountOtherWork(now: number): void {
    this.#idleAt = now;
    this.#workMs /= OTHER_WORK_DISCOUNT;
  }

  #read(now: number): void {
    const elapsed = now - this.#readAt;
    // Asking the runtime costs more than all the rest, and twice in a millisecond is enough.
    if (elapsed < 0.5) return;
    const idleTime = this.#runtime.idleTime();
    const idleMs = idleTime - this.#idleTime;
    let workMs = Math.max(0, elapsed - idleMs);
    if (workMs > this.#stallMs) {
      // A lone stall, such as a garbage collection or the loading of a module, is not what requests cost.
      if (this.#readAt - this.#stalledAt > MEMORY_MS) workMs = 0;
      this.#stalledAt = now;
    }
    const fade = Math.exp(-elapsed / MEMORY_MS);
    this.#workMs = (this.#workMs + workMs) * fade;
    this.#starts *= fade;
    this.#ends *= fade;
    this.#newStarts *= Math.exp(-elapsed / WORK_DONE_MS);
    if (idleMs > 0) this.#idleAt = this.#readAt + idleMs;
    this.#idleTime = idleTime;
    this.#readAt = now;
  }
}
