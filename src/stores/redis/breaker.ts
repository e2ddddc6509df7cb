import type { HeadgateError } from '../../common/errors.js';
import type { Connection } from './connection.js';
import type { Health } from './health.js';
import type { Keyspace } from './keys.js';
import { PROBE_SCRIPT } from './script.js';
import { clearInterval, setInterval, uptimeMs } from './timers.js';
import { Watchdog } from './watchdog.js';

const PROBE_EVERY_MS = 250;
/** A probe that is too late to count, and this old, may be lost. Another follows it. */
const PROBE_LOST_MS = 1000;

/** Keeps calls away from a shard that has failed, and finds out in the background when it works again. */
export class Breaker {
  /** Why the shard is down, while it is. */
  error: HeadgateError | undefined;
  readonly #watchdog: Watchdog;
  #timer: NodeJS.Timeout | undefined;
  /** When the probe that is awaited was sent. */
  #sentAt: number | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly keyspace: Keyspace,
    private readonly timeoutMs: number,
    private readonly health: Health,
  ) {
    this.#watchdog = new Watchdog(timeoutMs, () => this.#sentAt !== undefined && !this.#late);
  }

  open(error: HeadgateError): void {
    if (this.error !== undefined) return;
    this.error = error;
    this.#timer = setInterval(() => this.#probe(), PROBE_EVERY_MS).unref();
    this.health.shardDown(error);
  }

  /** Whether a call would have timed out by now. As for a call, a busy event loop does not count against Redis. */
  get #late(): boolean {
    return this.#watchdog.silentMs >= this.timeoutMs;
  }

  async #probe(): Promise<void> {
    const sentAt = uptimeMs();
    if (this.#sentAt !== undefined && (!this.#late || sentAt - this.#sentAt < PROBE_LOST_MS)) return;
    if (this.connection.obstacle() !== undefined) return;
    if (this.#sentAt !== undefined) this.connection.reroute?.();
    this.#sentAt = sentAt;
    this.#watchdog.start();
    this.#watchdog.restart();
    try {
      // Two keys, as every batch has: Cluster refuses those while their slot is moving, and would answer for one.
      await this.connection.eval(PROBE_SCRIPT, [this.keyspace.probe, this.keyspace.blocksMarker], []);
      if (this.#sentAt === sentAt && !this.#late) this.#close();
    } catch {
      // Still down, for a reason that has been reported.
    }
    if (this.#sentAt === sentAt) this.#sentAt = undefined;
  }

  #close(): void {
    this.error = undefined;
    clearInterval(this.#timer);
    this.health.shardUp();
  }
}
