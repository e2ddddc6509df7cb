import { onAbort } from '../../common/abort.js';
import type { Connection } from './drivers.js';

/** One for batches and one for the sweeper. The rest of the pool is the application's. */
const MAX_CONNECTIONS = 2;

/** Sends statements on the connection that has been lent. */
export type Query = Connection['query'];

interface Waiter {
  resolve(connection: Connection): void;
  reject(error: unknown): void;
}

/**
 * The store's share of the user's pool. A request to the pool cannot be taken back, so one whose caller has given up
 * serves the next caller. However long an outage lasts, no more than two requests wait there.
 */
export class Connections {
  /** Connections that have been asked for or are in use. */
  #claimed = 0;
  /** Oldest first. */
  readonly #waiters = new Set<Waiter>();

  constructor(private readonly connect: () => Promise<Connection>) {}

  /** Whether a caller is waiting for the pool. */
  get isWaiting(): boolean {
    return this.#waiters.size > 0;
  }

  /** Lends a connection to `work`. If the work fails or `signal` fires, the connection is discarded. */
  async use<Result>(signal: AbortSignal, work: (query: Query) => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    const abandoned = rejectionOn(signal);
    let connection: Connection | undefined;
    try {
      connection = await this.#take(abandoned.promise);
      const { query } = connection;
      const unlessAbandoned: Query = (statements) => (signal.aborted ? abandoned.promise : query(statements));
      const result = await Promise.race([work(unlessAbandoned), abandoned.promise]);
      connection.release();
      this.#unclaim();
      return result;
    } catch (error) {
      void connection?.discard().finally(() => this.#unclaim());
      throw error;
    } finally {
      abandoned.stop();
    }
  }

  #take(abandoned: Promise<never>): Promise<Connection> {
    return new Promise((resolve, reject) => {
      const waiter = { resolve, reject };
      this.#waiters.add(waiter);
      abandoned.catch((reason) => this.#waiters.delete(waiter) && reject(reason));
      this.#request();
    });
  }

  #request(): void {
    if (this.#claimed === MAX_CONNECTIONS || !this.isWaiting) return;
    this.#claimed++;
    this.connect().then(
      (connection) => {
        const waiter = this.#nextWaiter();
        if (waiter !== undefined) return waiter.resolve(connection);
        connection.release();
        this.#unclaim();
      },
      (error) => {
        this.#nextWaiter()?.reject(error);
        this.#unclaim();
      },
    );
  }

  #nextWaiter(): Waiter | undefined {
    const [waiter] = this.#waiters;
    this.#waiters.delete(waiter);
    return waiter;
  }

  #unclaim(): void {
    this.#claimed--;
    this.#request();
  }
}

/** A promise that rejects when `signal` fires, and the function that stops watching for that. */
function rejectionOn(signal: AbortSignal): { promise: Promise<never>; stop(): void } {
  let stop!: () => void;
  const promise = new Promise<never>((_, reject) => {
    stop = onAbort(signal, () => reject(signal.reason));
  });
  return { promise, stop };
}
