import { spread } from '../../common/text.js';
import type { Algorithm } from '../../limits/algorithm.js';
import { blockedUntil, penaltyExpiresAt } from '../local/penalty.js';
import { Page, type Usage } from './page.js';

/** The worth of a row that can be forgotten without a trace. */
export const EXPIRED = -1;
/** The least worth of a key that is out of quota. A key with quota left is worth the share that it has used. */
export const SPENT = 1;
const REFUSED = 2;
const BLOCKED = 3;

// A Map rehashes all at once, which at a million keys stalls the process. So keys past the first page's
// are spread over further pages, and only tables that large pay for hashing a key twice.
const FIRST_PAGE_KEYS = 32_768;
const FURTHER_PAGES = 16;

/** All keys' rows for one state id, or the penalties of one limiter. */
export class Table {
  readonly pages: Page[];
  /** Set once the store has let go of this table. Those who hold it must ask for it again. */
  retired = false;
  /** The page that holds the row last found or added. */
  page: Page;
  private readonly first: Page;
  /** Of the limits that count here, the one that keeps a row longest. None for penalties. */
  private limit: Algorithm | undefined;
  private leastSize = Infinity;

  constructor(
    readonly id: string,
    private readonly width: number,
    private readonly usage: Usage,
  ) {
    this.first = this.page = new Page(width, usage);
    this.pages = [this.first];
  }

  get empty(): boolean {
    return this.pages.every(({ keys }) => keys.length === 0);
  }

  /** The worth of a key that has used one unit. */
  get leastWorth(): number {
    return this.limit === undefined ? SPENT : 1 / this.leastSize;
  }

  /** Notes a limit that counts here: tiers that differ only in size share a table. */
  serve(limit: Algorithm): void {
    if (this.limit === undefined || limit.outlasts(this.limit)) this.limit = limit;
    this.leastSize = Math.min(this.leastSize, Math.max(1, limit.size));
  }

  /** The key's row in `page`, or -1. */
  find(key: string): number {
    const row = this.first.rows.get(key);
    if (this.pages.length === 1) return row ?? -1;
    this.page = row === undefined ? this.furtherPage(key) : this.first;
    return row ?? this.page.rows.get(key) ?? -1;
  }

  /** Gives a key that has none a row in `page`. */
  add(key: string): number {
    const full = this.first.keys.length >= FIRST_PAGE_KEYS;
    while (full && this.pages.length <= FURTHER_PAGES) this.pages.push(new Page(this.width, this.usage));
    this.page = full ? this.furtherPage(key) : this.first;
    return this.page.add(key);
  }

  delete(key: string): void {
    const row = this.find(key);
    if (row >= 0) this.page.remove(row);
  }

  /** What forgetting a row would cost, from `EXPIRED` up. */
  worth(page: Page, row: number, now: number): number {
    const { limit } = this;
    if (limit === undefined) {
      if (blockedUntil(page, row) > now) return BLOCKED;
      return penaltyExpiresAt(page, row) > now ? SPENT : EXPIRED;
    }
    if (limit.expired(page, row, now)) return EXPIRED;
    const share = Math.min(SPENT, limit.used(page, row, now) / this.leastSize);
    return page.refused[row] === 1 ? share * REFUSED : share;
  }

  private furtherPage(key: string): Page {
    return this.pages[1 + (spread(key) % FURTHER_PAGES)];
  }
}
