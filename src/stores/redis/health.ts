import { Emitter } from '../../common/emitter.js';
import { HeadgateError } from '../../common/errors.js';
import type { StoreEvents } from '../store.js';
import { setTimeout, uptimeMs } from './timers.js';

/** Takes the lines that say when Redis goes down and comes back. `console` and pino both fit. */
export interface StoreLogger {
  warn(message: string): unknown;
}

/** A Redis that flaps is logged once in this time, and then only if it stays down. Events tell of each change. */
const QUIET_MS = 60_000;
const STAYS_DOWN_MS = 2000;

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
  /** The last outage that was logged. */
  #logged = { message: '', downSince: -Infinity };
  // An emitter, so that a logger which throws fails no call.
  readonly #log = new Emitter<{ line: string }>(['line']);

  constructor(logger: StoreLogger) {
    this.#log.on('line', (line) => logger.warn(`headgate: ${line}`));
  }

  get up(): boolean {
    return this.#shardsDown === 0;
  }

  shardDown(error: HeadgateError): void {
    const first = ++this.#shardsDown === 1;
    this.events.emit('error', { error });
    if (!first) return;
    const downSince = uptimeMs();
    this.#downSince = downSince;
    const flapping = error.message === this.#logged.message && downSince - this.#logged.downSince < QUIET_MS;
    if (flapping) setTimeout(() => this.#logDown(error, downSince), STAYS_DOWN_MS).unref();
    else this.#logDown(error, downSince);
    this.events.emit('down', { error });
  }

  shardUp(): void {
    if (--this.#shardsDown > 0) return;
    const downForMs = Math.round(uptimeMs() - this.#downSince);
    if (this.#logged.downSince === this.#downSince) {
      this.#log.emit('line', `Redis is back after ${downForMs} ms, and limits are shared again.`);
    }
    this.events.emit('up', { downForMs });
  }

  #logDown({ message }: HeadgateError, downSince: number): void {
    if (this.up || downSince !== this.#downSince) return;
    this.#logged = { message, downSince };
    this.#log.emit('line', `${message.replace(/\.$/, '')}. Each limiter's onStoreError decides until it is back.`);
  }
}
