import type { Timers } from '../remote/timers.js';
import type { RowWrite } from './loaded-rows.js';

// A table has no index on its expiry times, because every charge would have to rewrite that index. Expired rows are
// found by walking the table in key order. The place is kept in the table, so all processes share one walk.

/** The rows that one step looks at. */
export const SWEEP_STEP = 1000;

/** What one step of the walk found. */
export interface SweepStep {
  /** Fewer than {@link SWEEP_STEP} at the end of the table. The next step then starts from the beginning. */
  readonly seen: number;
  readonly deleted: number;
}

const FIRST_STEP_AFTER_MS = 5000;
/** The pause after a step that found many expired rows, and after one that found few. */
const PAUSE_MS = { short: 5, long: 250 };
/** The rest between two walks is as long as the store has been idle, within these bounds. */
const REST_MS = { least: 15_000, most: 3_600_000 };

/** Decides when a store takes the next step of deleting its expired rows. Its timer keeps no process alive. */
export class Sweeper {
  /** Rows added that the walk has not yet made up for. It looks at two rows for each new one, so it cannot fall behind. */
  #added = 0;
  #usedAt = 0;
  #cancelTimer: (() => void) | undefined;
  #isStepping = false;
  #isStopped = false;

  /** `step` must not hang. */
  constructor(
    private readonly timers: Timers,
    private readonly step: () => Promise<SweepStep>,
  ) {}

  /** Hears of a batch that has been committed. */
  onCommit(writes: readonly RowWrite[]): void {
    const wasBehind = this.#isBehind;
    this.#usedAt = this.timers.now();
    for (const { isNew } of writes) if (isNew) this.#added++;
    if (this.#isStepping) return;
    if (this.#isBehind && !wasBehind) this.#schedule(0);
    else if (this.#cancelTimer === undefined) this.#schedule(this.#isBehind ? 0 : FIRST_STEP_AFTER_MS);
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancelTimer?.();
  }

  get #isBehind(): boolean {
    return this.#added >= SWEEP_STEP / 2;
  }

  #schedule(delayMs: number): void {
    this.#cancelTimer?.();
    if (!this.#isStopped) this.#cancelTimer = this.timers.after(delayMs, () => void this.#run(), false);
  }

  async #run(): Promise<void> {
    this.#cancelTimer = undefined;
    this.#isStepping = true;
    // Batches report a database that fails. The next one that succeeds starts the walk again.
    const found = await this.step().catch(() => undefined);
    this.#isStepping = false;
    this.#added = found?.seen === SWEEP_STEP ? Math.max(0, this.#added - SWEEP_STEP / 2) : 0;
    if (found !== undefined) this.#schedule(this.#pauseAfter(found));
  }

  #pauseAfter({ seen, deleted }: SweepStep): number {
    if (seen < SWEEP_STEP) return Math.min(REST_MS.most, Math.max(REST_MS.least, this.timers.now() - this.#usedAt));
    if (this.#isBehind) return 0;
    return deleted >= seen / 10 ? PAUSE_MS.short : PAUSE_MS.long;
  }
}
