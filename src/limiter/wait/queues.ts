import { onAbort } from '../../common/abort.js';
import { invalid } from '../../common/errors.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { isOnWorkers } from '../../common/platform.js';
import { areEqual, capacityOf } from '../../limits/limit.js';
import { isLocal } from '../../stores/store.js';
import { decideOne } from '../decide.js';
import type { BoundLimitSet } from '../limit-set.js';
import type { LimiterDecision } from '../limiter-decision.js';
import { WaitQueue } from './queue.js';
import type { Waiter } from './waiters.js';

/** A limiter's queues: one for each key and limit set that has waiters. */
export class WaitQueues {
  readonly #queues = new Map<string, WaitQueue[]>();
  #waiting = 0;

  constructor(private readonly maxQueue: number) {}

  /** Decides at once where it can, and else puts the call in line. It throws if `signal` has already fired. */
  wait(
    limitSet: BoundLimitSet,
    key: string,
    cost: number,
    maxWaitMs: number,
    signal: AbortSignal | undefined,
  ): MaybePromise<LimiterDecision> {
    if (signal !== undefined && typeof signal?.addEventListener !== 'function') {
      throw invalid('INVALID_OPTION', 'signal', signal, 'Pass an AbortSignal.');
    }
    if (signal?.aborted) throw signal.reason;
    const queue = this.#queuesOf(key)?.find((each) => areEqual(each.limitSet.limits, limitSet.limits));
    // A store that answers at once needs no queue to keep the order, until it refuses.
    if (queue === undefined && isLocal(limitSet.store)) {
      const decision = decideOne(limitSet, key, cost, true) as LimiterDecision;
      if (decision.allowed) return decision;
    }
    const { limits } = limitSet;
    const waitingCanHelp = limits.length > 0 && limits.every((limit) => cost <= capacityOf(limit));
    if (!waitingCanHelp) return decideOne(limitSet, key, cost, true);
    if (this.#waiting >= this.maxQueue) return queue?.turnAway(cost) ?? decideOne(limitSet, key, cost, true);
    return this.#join(queue ?? this.#open(limitSet, key), cost, Date.now() + maxWaitMs, signal);
  }

  /** Tells the key's queues that quota has come back early. */
  wake(key: string): void {
    const queues = this.#queuesOf(key);
    if (queues !== undefined) for (const queue of queues) queue.wake();
  }

  #queuesOf(key: string): WaitQueue[] | undefined {
    return this.#queues.size === 0 ? undefined : this.#queues.get(key);
  }

  #open(limitSet: BoundLimitSet, key: string): WaitQueue {
    // A queue's timer would end with the request that started it, so there each call waits alone.
    if (isOnWorkers()) return new WaitQueue(limitSet, key, () => {});
    const queue = new WaitQueue(limitSet, key, this.#close);
    this.#queues.set(key, this.#queues.get(key)?.concat(queue) ?? [queue]);
    return queue;
  }

  readonly #close = (queue: WaitQueue): void => {
    const queues = this.#queues.get(queue.key);
    if (queues === undefined || !queues.includes(queue)) return;
    if (queues.length === 1) this.#queues.delete(queue.key);
    else queues.splice(queues.indexOf(queue), 1);
  };

  #join(queue: WaitQueue, cost: number, deadline: number, signal: AbortSignal | undefined): Promise<LimiterDecision> {
    return new Promise((resolve, reject) => {
      const leaving =
        <Value>(settle: (value: Value) => void) =>
        (value: Value): void => {
          this.#waiting--;
          unwatch?.();
          settle(value);
        };
      const waiter: Waiter = { cost, deadline, resolve: leaving(resolve), reject: leaving(reject), place: undefined };
      this.#waiting++;
      const unwatch = signal && onAbort(signal, () => queue.abort(waiter, signal.reason));
      queue.join(waiter);
    });
  }
}
