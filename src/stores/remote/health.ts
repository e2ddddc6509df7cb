import { Emitter } from '../../common/emitter.js';
import { HeadgateError, withoutSecrets } from '../../common/errors.js';
import { STORE_EVENTS, type StoreEvents } from '../store.js';
import type { Timers } from './timers.js';

/** Takes the lines that say when a store goes down and comes back. `console` and pino both fit. */
export interface StoreLogger {
  warn(message: string): unknown;
}

/** An outage with the same cause as one this recent is logged only if it lasts. Events tell of every outage. */
const QUIET_MS = 60_000;
const LASTING_MS = 2000;

/** What to do about a cause that will not pass by itself, if its backend said. */
function remedyFor(cause: unknown): string | undefined {
  return (cause as { remedy?: string } | undefined)?.remedy;
}

/** Tells listeners and the log of a store's outages. One lasts from the first part's failure to the last one's return. */
export class Health {
  readonly events = new Emitter<StoreEvents>(STORE_EVENTS);
  /** The parts for which a policy decides. */
  readonly #failing = new Set<object>();
  #downSince = 0;
  /** The last outage that was logged. */
  #logged = { message: '', downSince: -Infinity };
  readonly #remediesLogged = new Set<string>();
  // An emitter, so that a logger which throws fails no call.
  readonly #lines = new Emitter<{ line: string }>(['line']);

  constructor(
    readonly label: string,
    private readonly timers: Timers,
    logger: StoreLogger,
  ) {
    this.#lines.on('line', (line) => logger.warn(`headgate: ${line}`));
  }

  get isUp(): boolean {
    return this.#failing.size === 0;
  }

  /** The error for a store that cannot answer. */
  unavailable(cause: unknown): HeadgateError {
    const reason = withoutSecrets(cause instanceof Error ? cause.message : String(cause));
    const remedy = remedyFor(cause);
    const message = `${this.label} is unavailable: ${remedy === undefined ? reason : `${sentence(reason)} ${remedy}`}`;
    return new HeadgateError('STORE_UNAVAILABLE', message, { cause });
  }

  log(line: string): void {
    this.#lines.emit('line', line);
  }

  /** A policy decides in place of `part`, because of `error`. */
  down(part: object, error: HeadgateError): void {
    const first = this.isUp;
    this.#failing.add(part);
    this.events.emit('error', { error });
    if (!first) {
      this.stillDown(error);
      return;
    }
    const downSince = this.timers.now();
    this.#downSince = downSince;
    const repeated = error.message === this.#logged.message && downSince - this.#logged.downSince < QUIET_MS;
    if (repeated) this.timers.after(LASTING_MS, () => this.#logDown(error, downSince), false);
    else this.#logDown(error, downSince);
    this.events.emit('down', { error });
  }

  /** A further cause in the same outage is logged only if somebody must act on it. */
  stillDown(error: HeadgateError): void {
    const remedy = remedyFor(error.cause);
    if (remedy !== undefined && !this.#remediesLogged.has(remedy)) this.#logDown(error, this.#downSince);
  }

  up(part: object): void {
    if (!this.#failing.delete(part) || !this.isUp) return;
    this.#remediesLogged.clear();
    const downForMs = Math.round(this.timers.now() - this.#downSince);
    if (this.#logged.downSince === this.#downSince) {
      this.log(`${this.label} is back after ${downForMs} ms, and limits are shared again.`);
    }
    this.events.emit('up', { downForMs });
  }

  #logDown({ message, cause }: HeadgateError, downSince: number): void {
    if (this.isUp || downSince !== this.#downSince) return;
    this.#logged = { message, downSince };
    this.#remediesLogged.add(remedyFor(cause) ?? '');
    this.log(`${sentence(message)} Each limiter's onStoreError decides until it is back.`);
  }
}

function sentence(text: string): string {
  return text.endsWith('.') ? text : `${text}.`;
}
