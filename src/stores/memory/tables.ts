import { outsideRequest } from '../../common/async-context.js';
import type { Clock } from '../../common/clock.js';
import { Evictor } from './eviction.js';
import type { Page } from './page.js';
import { PageList } from './page-list.js';
import { Table } from './table.js';

const MAX_BYTES = 240 * 2 ** 20;

/** Each new key pays for sweeping two rows, so sweeping keeps up with any flood and needs no timer. */
const KEYS_BETWEEN_SWEEPS = 64;
const ROWS_A_SWEEP = 128;
const ROWS_BEFORE_EVICTING = 16;
/** Without a rest, a key whose charges are all refunded would lose its row and get a new one on most calls. */
const REST_AFTER_LAP_MS = 1000;

/** An idle store gives memory back on a timer, in slices of about a millisecond. A small one has no timer. */
const IDLE_SWEEP = { leastKeys: 1024, rows: 2048, whileFindingMs: 20, otherwiseMs: 2000 };

/** A memory store's tables, kept within its bounds by sweeping and eviction. */
export class Tables {
  readonly usage = new PageList<Page>();
  /** False until the first penalty is made, so that a store without blocks never looks for one. */
  hasPenalties = false;
  private readonly byId = new Map<string, Table>();
  private readonly evictor = new Evictor(this.usage);
  private keysUntilSweep = KEYS_BETWEEN_SWEEPS;
  private timerSet = false;
  private readonly sweeper = this.sweepForEver();
  private sweepTime = 0;
  private sweepRowsLeft = 0;
  private lapEndedAt = -Infinity;

  constructor(
    private readonly maxKeys: number,
    readonly clock: Clock,
    private readonly maxBytes = MAX_BYTES,
  ) {}

  /** Whether a new key would take the place of another, or soon will. */
  get isFull(): boolean {
    return this.usage.keys >= this.maxKeys || this.usage.bytes > this.maxBytes * 0.99;
  }

  get(id: string): Table | undefined {
    return this.byId.get(id);
  }

  /** The table, which is made if there is none. */
  open(id: string, width: number): Table {
    return this.byId.get(id) ?? new Table(id, width, this.byId, this.usage);
  }

  /**
   * Makes room for one more key, which may retire any table. It comes before the key is added: in a store full of spent
   * keys, a new one would otherwise be evicted before it could count.
   */
  makeRoom(now: number): void {
    if (--this.keysUntilSweep === 0) {
      this.keysUntilSweep = KEYS_BETWEEN_SWEEPS;
      if (Math.abs(now - this.lapEndedAt) >= REST_AFTER_LAP_MS) this.sweep(now, ROWS_A_SWEEP);
      this.sweepWhenIdle(IDLE_SWEEP.otherwiseMs);
    }
    while (this.usage.keys >= this.maxKeys && this.free(now));
  }

  /** Called after each charge, since the keys already held grow too. */
  trim(now: number): void {
    if (this.usage.bytes > this.maxBytes) this.shrink(now);
  }

  private shrink(now: number): void {
    while (this.free(now) && this.usage.bytes > this.maxBytes);
  }

  /** Removes what has expired, or else evicts a row. False if it found nothing that may go. */
  private free(now: number): boolean {
    return (!this.evictor.isInFlood(now) && this.sweep(now, ROWS_BEFORE_EVICTING)) || this.evictor.evict(now);
  }

  /** Looks at the next `rows` rows. True if it removed a row or a table. */
  private sweep(now: number, rows: number): boolean {
    const before = this.usage.bytes;
    this.sweepTime = now;
    this.sweepRowsLeft = rows;
    this.sweeper.next();
    return this.usage.bytes < before;
  }

  /**
   * Goes round all rows, pausing after each lap and whenever `sweepRowsLeft` runs out. It goes backwards, because the
   * last page or row takes the place of one that is removed.
   */
  private *sweepForEver(): Generator<void, never> {
    const { pages } = this.usage;
    for (;;) {
      for (let position = pages.length - 1; position >= 0; position = Math.min(position, pages.length) - 1) {
        const page = pages[position];
        if (page.size === 0 && --this.sweepRowsLeft <= 0) yield;
        for (let row = page.size - 1; row >= 0; row = Math.min(row, page.size) - 1) {
          if (page.owner.isExpired(page, row, this.sweepTime)) page.remove(row);
          if (--this.sweepRowsLeft <= 0) yield;
        }
        page.owner.retireIfEmpty();
      }
      this.lapEndedAt = this.sweepTime;
      yield;
    }
  }

  private sweepWhenIdle(delayMs: number): void {
    if (this.timerSet || this.usage.keys < IDLE_SWEEP.leastKeys) return;
    this.timerSet = true;
    // A Cloudflare worker with an older compatibility date has no WeakRef.
    if (typeof WeakRef === 'undefined') return;
    const timer = outsideRequest(() => setTimeout(Tables.sweepIdle, delayMs, new WeakRef(this)));
    // Where a timer must keep the process alive, new keys do all the sweeping.
    if (typeof timer === 'object') timer.unref();
    else clearTimeout(timer);
  }

  /** Holds the tables weakly, so that a store which nobody uses can be collected. */
  private static sweepIdle(held: WeakRef<Tables>): void {
    const tables = held.deref();
    if (tables === undefined) return;
    tables.timerSet = false;
    try {
      const found = tables.sweep(tables.clock(), IDLE_SWEEP.rows);
      tables.sweepWhenIdle(found ? IDLE_SWEEP.whileFindingMs : IDLE_SWEEP.otherwiseMs);
    } catch {
      // The user's clock failed. The next call reports that; here it would end the process.
    }
  }
}
