import { nodeTimers } from '../node-timers.js';
import type { Driver, Slot, Symptom } from './drivers/driver.js';

/** How long a connection must be of no use before it is replaced. The application may share it, so the wait grows. */
const FIRST_WAIT_MS = 3000;
const LONGEST_WAIT_MS = 8000;

interface Trouble {
  /** When the connection was found of no use, or last replaced. Undefined if it has answered since. */
  since: number | undefined;
  waitMs: number;
}

/** Replaces a connection that stays open but silent or read-only. A client would keep such a connection for ever. */
export class Reconnector {
  /** By Cluster node. Any other client has one entry, under `undefined`. */
  readonly #troubles = new Map<string | undefined, Trouble>();

  constructor(private readonly driver: Driver) {}

  /** A connection that still answers some commands, even late, is kept. */
  onAnswer(slot: Slot): void {
    const trouble = this.#troubles.size > 0 ? this.#troubles.get(this.driver.nodeOf?.(slot)) : undefined;
    if (trouble !== undefined) trouble.since = undefined;
  }

  /** A probe has succeeded, so the next trouble starts from the shortest wait. */
  onRecovery(slot: Slot): void {
    this.#troubles.delete(this.driver.nodeOf?.(slot));
  }

  /** A probe has failed in a way that a new connection might mend. */
  onSymptom(slot: Slot, symptom: Symptom): void {
    const { driver } = this;
    const node = driver.nodeOf?.(slot);
    const now = nodeTimers.now();
    const trouble = this.#troubles.get(node) ?? { since: undefined, waitMs: FIRST_WAIT_MS };
    this.#troubles.set(node, trouble);
    trouble.since ??= now;
    void attempt(() => driver.findNodes?.(slot));
    if (now - trouble.since < trouble.waitMs) return;
    trouble.since = now;
    trouble.waitMs = Math.min(2 * trouble.waitMs, LONGEST_WAIT_MS);
    void attempt(() => driver.reconnect(slot, symptom));
  }
}

async function attempt(step: () => unknown): Promise<void> {
  try {
    await step();
  } catch {
    // The outage has been reported already, and the step is tried again later.
  }
}
