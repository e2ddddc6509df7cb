import { Emitter } from '../../common/emitter.js';
import { HeadgateError } from '../../common/errors.js';
import type { StoreEvents } from '../store.js';
import { uptimeMs } from './timers.js';

/** Takes the lines that say when Redis goes down and comes back. `console` and pino both fit. */
export interface StoreLogger {
  warn(message: string): unknown;
}

/** A Redis that keeps failing for the same reason is logged once in this time. Events tell of each change. */
const QUIET_MS = 60_000;

/** The error for a store that cannot answer. */
export function unavailable(cause: unknown): HeadgateError {
  const reason = cause instanceof Error ? cause.message : String(cause);
  return new HeadgateError('STORE_UNAVAILABLE', `Redis is unavailable: ${reason}`, { cause });
}

/** Tells listeners and the log of a store's outages. On Cluster, one lasts from the first shard down to the last back. */
export class Health {
  readonly events = new Emitter<StoreEvents>(['down', 'up', 'error']);
  #shardsDown = 0;
  #downSince = 0;
  #logged = { message: '', at: 0 };
  #quiet = false;

  constructor(logger: StoreLogger) {
    // As listeners, so that a logger which throws fails no call.
    this.events.on('down', ({ error: { message } }) => {
      this.#quiet = message === this.#logged.message && this.#downSince - this.#logged.at < QUIET_MS;
      if (this.#quiet) return;
      this.#logged = { message, at: this.#downSince };
      logger.warn(`headgate: ${message}. Each limiter's onStoreError decides until it is back.`);
    });
    this.events.on('up', ({ downForMs }) => {
      if (!this.#quiet) logger.warn(`headgate: Redis is back after ${downForMs} ms, and limits are shared again.`);
    });
  }

  get up(): boolean {
    return this.#shardsDown === 0;
  }

  shardDown(error: HeadgateError): void {
    const first = ++this.#shardsDown === 1;
    this.events.emit('error', { error });
    if (!first) return;
    this.#downSince = uptimeMs();
    this.events.emit('down', { error });
  }

  shardUp(): void {
    if (--this.#shardsDown === 0) this.events.emit('up', { downForMs: Math.round(uptimeMs() - this.#downSince) });
  }
}
