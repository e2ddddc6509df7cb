import { clearInterval, setInterval, uptimeMs } from './timers.js';

const TICKS_A_TIMEOUT = 10;
const LONGEST_TICK_MS = 25;

/**
 * Measures how long Redis has been silent, with one timer for all calls. A tick counts for no more than
 * its interval, however late it comes: while the event loop is stalled, Redis cannot be heard.
 */
export class Watchdog {
  /** The time of the last tick: a clock that costs a call nothing to read. */
  time = 0;
  silentMs = 0;
  readonly #tickMs: number;
  #countedTo = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onTick` returns whether there is still anything to watch. */
  constructor(
    timeoutMs: number,
    private readonly onTick: () => boolean,
  ) {
    this.#tickMs = Math.min(LONGEST_TICK_MS, Math.ceil(timeoutMs / TICKS_A_TIMEOUT));
  }

  start(): void {
    if (this.#timer !== undefined) return;
    this.time = this.restart();
    this.#timer = setInterval(() => this.#tick(), this.#tickMs);
  }

  /** Starts the silence afresh, and returns the time. */
  restart(): number {
    this.silentMs = 0;
    this.#countedTo = uptimeMs();
    return this.#countedTo;
  }

  #tick(): void {
    this.time = uptimeMs();
    this.silentMs += Math.min(this.time - this.#countedTo, this.#tickMs + 1);
    this.#countedTo = this.time;
    if (this.onTick()) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
