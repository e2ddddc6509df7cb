import { timerDelay } from '../../common/clock.js';
import type { MaybePromise } from '../../common/maybe-promise.js';

/**
 * How a request ended.
 *
 * - `'finished'`: the whole response, of any status, was handed to the connection.
 * - `'failed'`: the application broke the response off, as when the stream of its body has an error.
 * - `'abandoned'`: the client hung up first.
 */
export type RequestOutcome = 'finished' | 'failed' | 'abandoned';

/** Hears how a request ends. Its functions must not throw or reject. A Fetch response waits for their promises. */
export interface RequestWatcher<Res> {
  /** Called before `onEnd` for every request that finishes. Where a body is streamed, it may be called for others too. */
  onResponse?(status: number, response: Res): MaybePromise<unknown>;
  /** Called exactly once. */
  onEnd(outcome: RequestOutcome): MaybePromise<unknown>;
  /**
   * A handler goes on working after its client hangs up. `onEnd` then waits until the handler answers, for at most
   * this long. By default it does not wait.
   */
  readonly handlerTimeoutMs?: number;
}

/** The rest of an admitted request's life. An adapter reports what happens, and the watchers hear how it ends. */
export class Lifecycle<Res> {
  /** The watchers that have not yet heard the end, each with its timer once the client has hung up. */
  readonly #watchers = new Map<RequestWatcher<Res>, ReturnType<typeof setTimeout> | undefined>();
  #hasAnswered = false;
  #hasHungUp = false;

  /** Adds a watcher. All are added before the handler runs. */
  watch(watcher: RequestWatcher<Res>): void {
    this.#watchers.set(watcher, undefined);
  }

  /** The handler has answered, or has begun to. */
  answered(): MaybePromise<unknown> {
    this.#hasAnswered = true;
    return this.#hasHungUp ? this.ended('abandoned') : undefined;
  }

  /** The response has this status, and the client was still there to get it. */
  responded(status: number, response: Res): MaybePromise<unknown> {
    return whenAll([...this.#watchers.keys()].map((watcher) => watcher.onResponse?.(status, response)));
  }

  /** The client has hung up. */
  hungUp(): MaybePromise<unknown> {
    if (this.#hasHungUp) return undefined;
    this.#hasHungUp = true;
    if (this.#hasAnswered) return this.ended('abandoned');
    return whenAll([...this.#watchers.keys()].map((watcher) => this.#waitForHandler(watcher)));
  }

  /** The request is over. Only the first outcome counts. */
  ended(outcome: RequestOutcome): MaybePromise<unknown> {
    return whenAll([...this.#watchers.keys()].map((watcher) => this.#tell(watcher, outcome)));
  }

  #waitForHandler(watcher: RequestWatcher<Res>): MaybePromise<unknown> {
    if (!watcher.handlerTimeoutMs) return this.#tell(watcher, 'abandoned');
    const timer = setTimeout(() => this.#tell(watcher, 'abandoned'), timerDelay(watcher.handlerTimeoutMs));
    // Outside Node a timer is a number.
    timer.unref?.();
    this.#watchers.set(watcher, timer);
    return undefined;
  }

  #tell(watcher: RequestWatcher<Res>, outcome: RequestOutcome): MaybePromise<unknown> {
    clearTimeout(this.#watchers.get(watcher));
    return this.#watchers.delete(watcher) ? watcher.onEnd(outcome) : undefined;
  }
}

/** A promise for the results, but only if one of them is a promise. */
function whenAll(results: readonly unknown[]): MaybePromise<unknown> {
  return results.some((result) => result instanceof Promise) ? Promise.all(results) : undefined;
}
