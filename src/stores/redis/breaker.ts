import type { HeadgateError } from '../../common/errors.js';
import type { Connection } from './connection.js';
import type { Health } from './health.js';
import { PROBE_SCRIPT } from './script.js';
import { clearInterval, setInterval, uptimeMs } from './timers.js';

const PROBE_EVERY_MS = 250;
/** A probe that has had no answer for this long past the timeout may be lost, and another follows it. */
const PROBE_LOST_MS = 1000;

/** Keeps calls away from a shard that has failed, and finds out in the background when it works again. */
export class Breaker {
  /** Why the shard is down, while it is. */
  error: HeadgateError | undefined;
  #timer: NodeJS.Timeout | undefined;
  #probeSentAt = -Infinity;

  constructor(
    private readonly connection: Connection,
    private readonly probeKey: string,
    private readonly timeoutMs: number,
    private readonly health: Health,
  ) {}

  open(error: HeadgateError): void {
    if (this.error !== undefined) return;
    this.error = error;
    this.#timer = setInterval(() => this.#probe(), PROBE_EVERY_MS).unref();
    this.health.shardDown(error);
  }

  async #probe(): Promise<void> {
    const sentAt = uptimeMs();
    if (sentAt - this.#probeSentAt < this.timeoutMs + PROBE_LOST_MS || this.connection.obstacle() !== undefined) return;
    this.#probeSentAt = sentAt;
    try {
      await this.connection.eval(PROBE_SCRIPT, [this.probeKey], []);
      // A late answer shows a Redis that would still time calls out.
      if (uptimeMs() - sentAt <= this.timeoutMs) this.#close();
    } catch {
      // Still down, for a reason that has been reported.
    }
    if (this.#probeSentAt === sentAt) this.#probeSentAt = -Infinity;
  }

  #close(): void {
    if (this.error === undefined) return;
    this.error = undefined;
    clearInterval(this.#timer);
    this.health.shardUp();
  }
}
