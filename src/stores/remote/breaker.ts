import type { HeadgateError } from '../../common/errors.js';
import type { Health } from './health.js';
import type { Timers } from './timers.js';

const PROBE_EVERY_MS = 250;
/** A platform allows a request only so much I/O, so a request's timer probes less often. Calls still probe as usual. */
const REQUEST_PROBES_EVERY_MS = 1000;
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
  /** When the latest probe began. */
  #probedAt = -Infinity;
  /** The probe that callers share. Where timers belong to requests, there is none: each waits only for its own. */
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
    const now = this.context.timers.now();
    if (now - this.#failedAt > this.#staleAfterMs) return this.probe();
    if (now - this.#triedAt >= PROBE_EVERY_MS) void this.probe();
    return undefined;
  }

  /** Starts probing again, if the request that did so has been dropped. Returns whether it had to. */
  resume(): boolean {
    const isUnattended = this.error !== undefined && this.context.timers.now() - this.#triedAt > this.#staleAfterMs;
    if (isUnattended) void this.probe();
    return isUnattended;
  }

  /** Treats the last failure as too old to trust, so that calls wait for a probe. */
  distrust(): void {
    this.#failedAt = -Infinity;
  }

  /** Tries the shard now, if the breaker is open. It resolves either way. */
  probe(): Promise<void> {
    const { error } = this;
    const { timers } = this.context;
    if (error === undefined) return Promise.resolve();
    if (this.#probing !== undefined) return this.#probing;
    this.stop();
    this.#probedAt = timers.now();
    // Another request's probe may have ended this outage in the meantime.
    const probing = this.recover().then(
      () => (this.error === error ? this.#close() : undefined),
      (cause) => (this.error === error ? this.#stayOpen(cause) : undefined),
    );
    if (!timers.perRequest) this.#probing = probing;
    return probing;
  }

  /** Cancels the next probe. A call still starts one. */
  stop(): void {
    this.#cancelTimer?.();
  }

  get #triedAt(): number {
    return Math.max(this.#failedAt, this.#probedAt);
  }

  get #staleAfterMs(): number {
    return STALE_AFTER_MS + 4 * this.context.timeoutMs;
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
    this.stop();
    const delayMs = timers.perRequest ? REQUEST_PROBES_EVERY_MS : PROBE_EVERY_MS;
    this.#cancelTimer = timers.after(delayMs, () => void this.probe(), false);
  }
}
