import { onAbort } from '../../common/abort.js';
import { invalid } from '../../common/errors.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { isLocal } from '../../stores/store.js';
import type { BoundLimitSet } from '../limit-set.js';
import type { LimiterDecision } from '../limiter-decision.js';
import { WaitQueue } from './queue.js';
import type { Waiter } from './waiters.js';

/** A limiter's queues: one for each key that has waiters. */
export class WaitQueues {
  readonly #queues = new Map<string, WaitQueue>();
  /** The largest cost for which waiting can help. With no limits there is none. */
  readonly #mostCost: number;
  #waiting = 0;

  constructor(
    private readonly limitSet: BoundLimitSet,
    private readonly maxQueue: number,
    private readonly consume: (key: string, cost: number) => MaybePromise<LimiterDecision>,
  ) {
    const sizes = limitSet.limits.map(({ size }) => size);
    this.#mostCost = sizes.length === 0 ? -1 : Math.min(...sizes);
  }

  /** Decides at once where it can, and else puts the call in line. It throws if `signal` has already fired. */
  wait(key: string, cost: number, maxWaitMs: number, signal: AbortSignal | undefined): MaybePromise<LimiterDecision> {
    if (signal !== undefined && typeof signal?.addEventListener !== 'function') {
      throw invalid('INVALID_OPTION', 'signal', signal, 'Pass an AbortSignal.');
    }
    if (signal?.aborted) throw signal.reason;
    if (cost > this.#mostCost) return this.consume(key, cost);
    const queue = this.#queueOf(key);
    if (this.#waiting >= this.maxQueue) return queue?.turnAway(cost) ?? this.consume(key, cost);

    // A store that answers at once needs no queue to keep the order, until it refuses.
    if (queue === undefined && isLocal(this.limitSet.store)) {
      const decision = this.consume(key, cost) as LimiterDecision;
      if (decision.allowed) return decision;
    }
    return this.#join(queue ?? this.#open(key), cost, Date.now() + maxWaitMs, signal);
  }

  /** Tells the key's queue, if it has one, that quota has come back early. */
  wake(key: string): void {
    this.#queueOf(key)?.wake();
  }

  #queueOf(key: string): WaitQueue | undefined {
    return this.#queues.size === 0 ? undefined : this.#queues.get(key);
  }

  #open(key: string): WaitQueue {
    const queue = new WaitQueue(this.limitSet, key, this.consume, () => this.#queues.delete(key));
    this.#queues.set(key, queue);
    return queue;
  }

  #join(queue: WaitQueue, cost: number, deadline: number, signal: AbortSignal | undefined): Promise<LimiterDecision> {
    return new Promise((resolve, reject) => {
      const leaving =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          this.#waiting--;
          unwatch?.();
          settle(value);
        };
      const waiter: Waiter = { cost, deadline, resolve: leaving(resolve), reject: leaving(reject) };
      this.#waiting++;
      const unwatch = signal && onAbort(signal, () => queue.abort(waiter, signal.reason));
      queue.join(waiter);
    });
  }
}
