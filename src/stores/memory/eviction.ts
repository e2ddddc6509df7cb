import type { Page } from './page.js';
import type { PageList } from './page-list.js';
import { EXPIRED, mostAlike, PINNED, SPENT } from './worth.js';

/** A search compares this many rows, and goes on up to `MAX_SAMPLE` while all that it has seen are out of quota. */
const SAMPLE = 16;
const MAX_SAMPLE = 128;

/**
 * In a flood most rows are alike. So after a search, this many evictions in the same millisecond take the first row
 * that is like the one it chose. They usually weigh one row instead of 16.
 */
const QUICK_EVICTIONS = 32;

/** Steps of this fraction of a circle (the golden ratio) spread any run of samples evenly around it. */
const SAMPLE_STEP = 0.6180339887498949;

/** Chooses the rows that a full store forgets: of a sample, the one of least worth. */
export class Evictor {
  /** Where the last sample lay among all rows, from 0 up to 1. */
  private place = 0;
  private searchedAt = -1;
  private quickLeft = 0;
  private quickWorth = EXPIRED;

  constructor(private readonly usage: PageList<Page>) {}

  /** Whether a search at this time has found no expired row, so that the next eviction can be a quick one. */
  isInFlood(now: number): boolean {
    return this.quickLeft > 0 && now === this.searchedAt;
  }

  /** Removes one row. False if the sample had none that may be evicted. */
  evict(now: number): boolean {
    const { usage } = this;
    const isSmall = usage.keys <= MAX_SAMPLE;
    const isQuick = !isSmall && this.isInFlood(now);
    const lowEnough = isQuick ? this.quickWorth : EXPIRED;
    let victim: Page | undefined;
    let victimRow = 0;
    let least = PINNED;
    for (let seen = 0; seen < Math.min(usage.keys, MAX_SAMPLE) && least > lowEnough; seen++) {
      if (!isSmall && seen >= SAMPLE && least < SPENT) break;
      const page = usage.locate(isSmall ? seen : this.nextSample());
      const worth = page.owner.worth(page, usage.locatedRow, now);
      if (worth >= least) continue;
      victim = page;
      victimRow = usage.locatedRow;
      least = worth;
    }
    if (victim === undefined) return false;
    victim.remove(victimRow);
    if (victim.size === 0) victim.owner.retireIfEmpty();

    if (isQuick) this.quickLeft--;
    else this.noteSearch(least, now);
    return true;
  }

  private noteSearch(least: number, now: number): void {
    this.searchedAt = now;
    this.quickLeft = least === EXPIRED ? 0 : QUICK_EVICTIONS;
    this.quickWorth = mostAlike(least);
  }

  private nextSample(): number {
    const place = this.place + SAMPLE_STEP;
    this.place = place - Math.floor(place);
    return Math.floor(this.place * this.usage.keys);
  }
}
