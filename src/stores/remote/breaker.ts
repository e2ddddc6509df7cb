import type { HeadgateError } from '../../common/errors.js';
import type { Health } from './health.js';
import type { Timers } from './timers.js';

const PROBE_EVERY_MS = 250;
/** While timers run, a probe fails well within this time and four timeouts. */
const STALE_AFTER_MS = 1000;

/** What a breaker needs of its store. */
export interface BreakerContext {
  readonly timers: Timers;
  readonly timeoutMs: number;
  readonly health: Health;
}

/** Keeps calls away from a shard that has failed, until a probe shows that it works again. */
export class Breaker {
  /** Why the shard is down, while it is. */
  error: HeadgateError | undefined;
  /** When a call or a probe last failed. */
  #failedAt = 0;
  #probing: Promise<void> | undefined;
  #cancelTimer: (() => void) | undefined;

  /** `recover` resolves if the shard can take calls again, and must not hang. `onClosed` is called after it has. */
  constructor(
    private readonly context: BreakerContext,
    private readonly recover: () => Promise<void>,
    private readonly onClosed: () => void,
  ) {}

  open(error: HeadgateError): void {
    if (this.error !== undefined) return;
    this.error = error;
    this.#probeLater();
    this.context.health.down(this, error);
  }

  /**
   * Hears of a call that found the breaker open. Calls start probes too, since timers do not run in a frozen
   * serverless process. If the last failure is too old to trust, it returns a probe that the call should wait for.
   */
  onCall(): Promise<void> | undefined {
    const ageMs = this.context.timers.now() - this.#failedAt;
    if (ageMs < PROBE_EVERY_MS) return undefined;
    const probing = this.probe();
    return ageMs > STALE_AFTER_MS + 4 * this.context.timeoutMs ? probing : undefined;
  }

  /** Tries the shard now, if the breaker is open. It resolves either way. */
  probe(): Promise<void> {
    if (this.error === undefined) return Promise.resolve();
    this.stop();
    this.#probing ??= this.recover().then(
      () => this.#close(),
      (cause) => this.#stayOpen(cause),
    );
    return this.#probing;
  }

  /** Cancels the next probe. A call still starts one. */
  stop(): void {
    this.#cancelTimer?.();
  }

  #close(): void {
    this.#probing = undefined;
    this.error = undefined;
    this.onClosed();
    this.context.health.up(this);
  }

  #stayOpen(cause: unknown): void {
    const { health } = this.context;
    this.#probing = undefined;
    this.#probeLater();
    health.stillDown(health.unavailable(cause));
  }

  #probeLater(): void {
    const { timers } = this.context;
    this.#failedAt = timers.now();
    this.#cancelTimer = timers.after(PROBE_EVERY_MS, () => void this.probe(), false);
  }
}
