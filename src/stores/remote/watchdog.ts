import type { Timers } from './timers.js';

const TICKS_A_TIMEOUT = 10;
const MAX_TICK_MS = 25;

/**
 * Measures how long a store has kept calls waiting, with one timer for them all. A tick counts for no more than its
 * interval, however late it comes: while the event loop is stalled, the store's answer cannot be heard.
 */
export class Watchdog {
  /** The milliseconds counted up to the last tick. Reading it costs a call nothing. */
  time = 0;
  readonly #tickMs: number;
  #tickedAt = 0;
  #silentSince = 0;
  #cancel: (() => void) | undefined;

  /** `onTick` returns whether there is still anything to watch. */
  constructor(
    private readonly timers: Timers,
    timeoutMs: number,
    private readonly onTick: () => boolean,
  ) {
    this.#tickMs = Math.min(MAX_TICK_MS, Math.ceil(timeoutMs / TICKS_A_TIMEOUT));
  }

  /** The time counted since `start` or `restart`. */
  get silentMs(): number {
    return this.time - this.#silentSince;
  }

  /** Starts the ticks, unless they are running. */
  start(): void {
    if (this.#cancel !== undefined) return;
    this.#tickedAt = this.timers.now();
    this.#silentSince = this.time;
    this.#schedule();
  }

  /** Counts the silence from `now`, a time of the timers. */
  restart(now: number): void {
    this.#silentSince = this.timeAt(now);
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }

  /** The counted time at `now`, a time of the timers. */
  timeAt(now: number): number {
    return this.time + Math.min(now - this.#tickedAt, this.#tickMs + 1);
  }

  #schedule(): void {
    this.#cancel = this.timers.after(this.#tickMs, () => this.#tick(), true);
  }

  #tick(): void {
    const now = this.timers.now();
    this.time = this.timeAt(now);
    this.#tickedAt = now;
    this.#schedule();
    if (!this.onTick()) this.stop();
  }
}

/** The error for a store that stayed silent. */
export function silence(timeoutMs: number): Error {
  return new Error(`no answer in ${timeoutMs} ms`);
}

/** The result of `work`. After `timeoutMs` by a watchdog, it rejects and the work's signal fires. */
export async function withTimeout<Value>(
  { timers, timeoutMs }: { readonly timers: Timers; readonly timeoutMs: number },
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const controller = new AbortController();
  const watchdog: Watchdog = new Watchdog(timers, timeoutMs, () => {
    if (watchdog.silentMs >= timeoutMs) controller.abort(silence(timeoutMs));
    return true;
  });
  const { signal } = controller;
  const timedOut = new Promise<never>((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  watchdog.start();
  try {
    return await Promise.race([timedOut, work(signal)]);
  } finally {
    watchdog.stop();
  }
}
