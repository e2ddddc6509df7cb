import type { Algorithm } from '../../limits/algorithm.js';
import { blockedUntil, penaltyExpiresAt } from '../local/penalty.js';
import { HashIndex, hashOf, MapIndex } from './key-index.js';
import { Page, type PageOwner } from './page.js';
import type { PageList } from './page-list.js';
import { countWorth, EXPIRED, PINNED, penaltyWorth } from './worth.js';

/** A table that reaches this many keys moves them into hashed pages. */
const SMALL_TABLE_KEYS = 16_384;
/** Each page grows on its own, so no call has to copy or rehash more than a small part of a large table. */
const PAGE_BITS = 5;
/** The rows that each new key moves out of the first page, until that is empty. */
const ROWS_A_MOVE = 64;

/** What V8 needs for a table with one empty page, besides the table's id. */
const BYTES_A_TABLE = 1300;

const NO_PAGES: readonly Page<HashIndex>[] = [];

/** All keys' rows for one state id, or the penalties of one limiter. */
export class Table implements PageOwner {
  /** Set once the table has left its store. Those who hold it must ask the store for it again. */
  retired = false;
  /** The page that holds the row last found or added. */
  page: Page;
  /** Holds all rows while the table is small. */
  private readonly first: Page<MapIndex>;
  private hashed = NO_PAGES;
  private seed = 0;
  /** Of the limits that count here, the one that keeps a row longest. None for penalties. */
  private limit: Algorithm | undefined;
  private leastSize = Infinity;
  private mostSize = 1;

  /** The table adds itself to `byId` and its pages to `usage`, and leaves both when it retires. */
  constructor(
    private readonly id: string,
    readonly width: number,
    private readonly byId: Map<string, Table>,
    private readonly usage: PageList<Page>,
  ) {
    this.page = this.first = new Page(this, usage, MapIndex);
    byId.set(id, this);
    usage.bytes += this.ownBytes;
  }

  /** Notes a limit that counts here: tiers that differ only in size share a table. */
  serve(limit: Algorithm): void {
    if (this.limit === undefined || limit.outlasts(this.limit)) this.limit = limit;
    this.leastSize = Math.min(this.leastSize, Math.max(1, limit.size));
    this.mostSize = Math.max(this.mostSize, limit.size);
  }

  /** The key's row in `page`, or -1. */
  find(key: string): number {
    return this.hashed === NO_PAGES ? (this.first.index.rows.get(key) ?? -1) : this.findInLarge(key);
  }

  /** Gives a key that has none a row in `page`. */
  add(key: string): number {
    const { first } = this;
    if (this.hashed === NO_PAGES) {
      if (first.size < SMALL_TABLE_KEYS) return first.add(key, 0);
      this.hashed = Array.from({ length: 2 ** PAGE_BITS }, () => new Page(this, this.usage, HashIndex));
      [this.seed] = crypto.getRandomValues(new Int32Array(1));
    }
    for (let moves = Math.min(first.size, ROWS_A_MOVE); moves > 0; moves--) {
      const last = first.size - 1;
      const row = this.addHashed(first.keys[last]);
      this.page.copyRow(row, first, last);
      first.remove(last);
    }
    return this.addHashed(key);
  }

  delete(key: string): void {
    const row = this.find(key);
    if (row >= 0) this.page.remove(row);
  }

  /**
   * Every key that has a row, expired or not. Rows may come and go meanwhile: a key that stays is given at least once,
   * because rows only move from a page's end towards its start, or from the first page to a hashed one.
   */
  *keys(): Generator<string> {
    yield* this.first.keysBackwards();
    for (const page of this.hashed) yield* page.keysBackwards();
  }

  isExpired(page: Page, row: number, now: number): boolean {
    return this.limit === undefined ? penaltyExpiresAt(page, row) <= now : this.limit.expired(page, row, now);
  }

  worth(page: Page, row: number, now: number): number {
    const { limit } = this;
    if (this.isExpired(page, row, now)) return EXPIRED;
    if (limit === undefined) return penaltyWorth(blockedUntil(page, row) - now, penaltyExpiresAt(page, row) - now);
    if (limit.holdsSlots) return PINNED;
    const used = limit.used(page, row, now);
    const leftMs = limit.expiresAt(page, row, now) - now;
    return countWorth(used / this.leastSize, used / this.mostSize, leftMs, page.refused[row] === 1);
  }

  retireIfEmpty(): void {
    if (this.retired || this.first.size > 0 || this.hashed.some((page) => page.size > 0)) return;
    for (const page of [this.first, ...this.hashed]) page.close();
    this.retired = true;
    this.hashed = NO_PAGES;
    this.page = this.first;
    this.byId.delete(this.id);
    this.usage.bytes -= this.ownBytes;
  }

  private get ownBytes(): number {
    return BYTES_A_TABLE + this.id.length * 2;
  }

  private findInLarge(key: string): number {
    const hash = hashOf(key, this.seed);
    const page = this.hashed[hash >>> (32 - PAGE_BITS)];
    const row = page.index.find(key, hash);
    this.page = page;
    if (row >= 0 || this.first.size === 0) return row;
    this.page = this.first;
    return this.first.index.rows.get(key) ?? -1;
  }

  private addHashed(key: string): number {
    const hash = hashOf(key, this.seed);
    this.page = this.hashed[hash >>> (32 - PAGE_BITS)];
    return this.page.add(key, hash);
  }
}
