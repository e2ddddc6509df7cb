import { invalid } from '../common/errors.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import type { GatePlan } from './gate.js';
import { Line, type Waiter } from './line.js';
import type { Outcome } from './outcome.js';

/** One listener on a signal, for all its waiters: Node warns at eleven listeners, and adds each in linear time. */
interface Watch {
  readonly waiters: Map<Waiter, Line>;
  readonly listener: () => void;
}

/** A limiter's lines: one for each key that has waiters. */
export class WaitingRoom {
  readonly #lines = new Map<string, Line>();
  readonly #watches = new Map<AbortSignal, Watch>();
  #waiting = 0;

  constructor(
    private readonly plan: GatePlan,
    private readonly maxQueue: number,
    private readonly consume: (key: string, cost: number) => MaybePromise<Outcome>,
  ) {}

  async wait(key: string, cost: number, maxWaitMs: number, signal: AbortSignal | undefined): Promise<Outcome> {
    if (signal !== undefined && typeof signal?.throwIfAborted !== 'function') {
      throw invalid('INVALID_OPTION', 'signal', signal, 'Pass an AbortSignal.');
    }
    signal?.throwIfAborted();
    const { limits } = this.plan;
    const existing = this.#lines.get(key);
    // No wait helps the first two. The last is a full room, where only a call with nobody ahead of it may try.
    const full = this.#waiting >= this.maxQueue;
    if (limits.length === 0 || limits.some(({ size }) => cost > size) || (full && existing === undefined)) {
      return this.consume(key, cost);
    }
    const line = existing ?? this.#open(key);
    if (full) return line.refusal(cost);

    return new Promise((resolve, reject) => {
      const leaving =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          this.#waiting--;
          if (signal !== undefined) this.#unwatch(signal, waiter);
          settle(value);
        };
      const deadline = Date.now() + maxWaitMs;
      const waiter: Waiter = { cost, deadline, done: false, resolve: leaving(resolve), reject: leaving(reject) };
      this.#waiting++;
      if (signal !== undefined) this.#watch(signal).waiters.set(waiter, line);
      line.join(waiter);
    });
  }

  /** Tells the key's line, if it has one, that quota has come back early. */
  wake(key: string): void {
    this.#lines.get(key)?.wake();
  }

  #open(key: string): Line {
    const close = (): void => {
      if (this.#lines.get(key) === line) this.#lines.delete(key);
    };
    const line = new Line(this.plan, key, (cost) => this.consume(key, cost), close);
    this.#lines.set(key, line);
    return line;
  }

  #watch(signal: AbortSignal): Watch {
    let watch = this.#watches.get(signal);
    if (watch === undefined) {
      const waiters = new Map<Waiter, Line>();
      const listener = (): void => {
        for (const [waiter, line] of waiters) line.abort(waiter, signal.reason);
      };
      watch = { waiters, listener };
      this.#watches.set(signal, watch);
      signal.addEventListener('abort', listener);
    }
    return watch;
  }

  #unwatch(signal: AbortSignal, waiter: Waiter): void {
    const { waiters, listener } = this.#watch(signal);
    waiters.delete(waiter);
    if (waiters.size > 0) return;
    this.#watches.delete(signal);
    signal.removeEventListener('abort', listener);
  }
}
