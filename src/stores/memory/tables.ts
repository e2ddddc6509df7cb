import type { Clock } from '../../common/clock.js';
import type { Page, Usage } from './page.js';
import { EXPIRED, SPENT, Table } from './table.js';

const MAX_BYTES = 240 * 2 ** 20;

/** Sweeping is paid for by new keys, two rows each, so it keeps up with any flood and needs no timer. */
const KEYS_BETWEEN_SWEEPS = 64;
const ROWS_A_SWEEP = 128;

/** An idle store gives memory back on a timer, in slices of about a millisecond. A small one has no timer. */
const IDLE_SWEEP = { leastKeys: 1024, rows: 2048, whileFindingMs: 20, otherwiseMs: 2000 };

/** Eviction compares a sample of the keys, and looks further while all that it has seen are out of quota. */
const SAMPLE = 16;
const MAX_SAMPLES = 8;

interface Victim {
  page: Page | undefined;
  row: number;
  worth: number;
}

/** A memory store's tables, kept within its bounds by sweeping and eviction. */
export class Tables {
  readonly usage: Usage = { keys: 0, bytes: 0 };
  /** False until the first penalty is made, so that a store without blocks never looks for one. */
  hasPenalties = false;
  private readonly byId = new Map<string, Table>();
  private added = 0;
  private sampled = 0;
  /** The last millisecond in which an eviction looked for an expired key and found none. */
  private allLiveAt = -1;
  private timerSet = false;
  private readonly sweeper = this.sweepForEver();
  private sweepTime = 0;
  private sweepRowsLeft = 0;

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

  /** The table, made if need be, with room for one more key. */
  open(id: string, width: number, now: number): Table {
    if (++this.added % KEYS_BETWEEN_SWEEPS === 0) {
      this.sweep(now, ROWS_A_SWEEP);
      this.sweepWhenIdle(IDLE_SWEEP.otherwiseMs);
    }
    // Room is made first, or in a store full of spent keys each new one would be evicted before it could count.
    if (this.usage.keys >= this.maxKeys) this.evict(now);
    let table = this.byId.get(id);
    if (table === undefined) {
      table = new Table(id, width, this.usage);
      this.byId.set(id, table);
    }
    return table;
  }

  /** Called after each charge, since the keys already held grow too. */
  trim(now: number): void {
    while (this.usage.bytes > this.maxBytes) this.evict(now);
  }

  /** Removes at least one key: an expired one if it meets any, else the one of least worth. */
  private evict(now: number): void {
    if (this.sweep(now, SAMPLE) > 0) return;
    const victim: Victim = { page: undefined, row: 0, worth: Infinity };
    const small = this.usage.keys <= SAMPLE * MAX_SAMPLES;
    const stride = small ? 1 : Math.floor(this.usage.keys / SAMPLE);
    for (let round = small ? 1 : MAX_SAMPLES; round > 0 && victim.worth >= SPENT; round--) {
      this.sample(now, stride, victim);
    }
    victim.page?.remove(victim.row);
    if (victim.worth !== EXPIRED) this.allLiveAt = now;
  }

  /** The least worth that a sample can hope to meet. In a flood, few evictions need look for expired keys. */
  private leastWorth(now: number): number {
    if (now !== this.allLiveAt) return EXPIRED;
    let least = SPENT;
    for (const table of this.byId.values()) least = Math.min(least, table.leastWorth);
    return least;
  }

  /** Weighs every `stride`th row of all pages, from a place that varies, until it meets one that none can undercut. */
  private sample(now: number, stride: number, victim: Victim): void {
    const leastWorth = this.leastWorth(now);
    let row = (Math.imul(++this.sampled, 0x9e3779b1) >>> 0) % stride;
    for (const table of this.byId.values()) {
      for (const page of table.pages) {
        for (; row < page.keys.length; row += stride) {
          const worth = table.worth(page, row, now);
          if (worth >= victim.worth) continue;
          victim.page = page;
          victim.row = row;
          victim.worth = worth;
          if (worth <= leastWorth) return;
        }
        row -= page.keys.length;
      }
    }
  }

  /** Looks at the next `rows` rows, and returns how many it removed. */
  private sweep(now: number, rows: number): number {
    const before = this.usage.keys;
    this.sweepTime = now;
    this.sweepRowsLeft = rows;
    this.sweeper.next();
    return before - this.usage.keys;
  }

  /** Goes round all rows, pausing after each lap and whenever `sweepRowsLeft` runs out. */
  private *sweepForEver(): Generator<void, never> {
    for (;;) {
      for (const table of this.byId.values()) {
        for (const page of table.pages) {
          for (let row = page.keys.length - 1; row >= 0; row = Math.min(row, page.keys.length) - 1) {
            if (table.worth(page, row, this.sweepTime) === EXPIRED) page.remove(row);
            if (--this.sweepRowsLeft <= 0) yield;
          }
        }
        table.retired = table.empty;
        if (table.retired) this.byId.delete(table.id);
      }
      yield;
    }
  }

  private sweepWhenIdle(delayMs: number): void {
    if (this.timerSet || this.usage.keys < IDLE_SWEEP.leastKeys) return;
    this.timerSet = true;
    const timer = setTimeout(Tables.sweepIdle, delayMs, new WeakRef(this));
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
      const removed = tables.sweep(tables.clock(), IDLE_SWEEP.rows);
      tables.sweepWhenIdle(removed > 0 ? IDLE_SWEEP.whileFindingMs : IDLE_SWEEP.otherwiseMs);
    } catch {
      // The user's clock failed. The next call reports that; here it would end the process.
    }
  }
}
