import { clearInterval, setInterval, uptimeMs } from './timers.js';

const TICKS_A_TIMEOUT = 10;
const MAX_TICK_MS = 25;

/**
 * Measures how long Redis has kept calls waiting, with one timer for them all. A tick counts for no more than
 * its interval, however late it comes: while the event loop is stalled, Redis cannot be heard.
 */
export class Watchdog {
  /** The milliseconds counted up to the last tick: a clock that costs a call nothing to read. */
  time = 0;
  readonly #tickMs: number;
  #tickedAt = 0;
  #silentSince = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onTick` returns whether there is still anything to watch. */
  constructor(
    timeoutMs: number,
    private readonly onTick: () => boolean,
  ) {
    this.#tickMs = Math.min(MAX_TICK_MS, Math.ceil(timeoutMs / TICKS_A_TIMEOUT));
  }

  get silentMs(): number {
    return this.time - this.#silentSince;
  }

  start(): void {
    if (this.#timer !== undefined) return;
    this.#tickedAt = uptimeMs();
    this.#silentSince = this.time;
    this.#timer = setInterval(() => this.#tick(), this.#tickMs);
  }

  /** Starts the silence afresh. */
  restart(): void {
    this.#silentSince = this.#timeAt(uptimeMs());
  }

  #timeAt(now: number): number {
    return this.time + Math.min(now - this.#tickedAt, this.#tickMs + 1);
  }

  #tick(): void {
    const now = uptimeMs();
    this.time = this.#timeAt(now);
    this.#tickedAt = now;
    if (this.onTick()) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
