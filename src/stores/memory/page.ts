import { detach } from '../../common/text.js';
import { type Rows, SHORT_LIST } from '../../limits/algorithm.js';
import type { KeyIndex } from './key-index.js';
import type { PageList } from './page-list.js';

/** What sweeping and eviction ask of the table that a page belongs to. */
export interface PageOwner {
  /** Cells in a row. */
  readonly width: number;
  isExpired(page: Page, row: number, now: number): boolean;
  /** How much harm forgetting the row would do. See ./worth.ts. */
  worth(page: Page, row: number, now: number): number;
  /** Takes the table out of its store, if it has no rows. */
  retireIfEmpty(): void;
}

// V8's costs, with the slack that growing leaves in maps and arrays.
const BYTES_A_KEY = 100;
const BYTES_A_CHARACTER = 2;
const BYTES_A_CELL = 10;
const listBytes = (length: number): number =>
  length === 0 ? 0 : length <= SHORT_LIST ? 64 + length * 8 : 200 + length * 12;

const GROWTH = 1.125;
/** The unused rows that a page may keep. Fewer keys than this come between two sweeps, so it is seldom resized. */
const SPARE_ROWS = 128;

const NO_CELLS = new Float64Array(0);
const NO_MARKS = new Uint8Array(0);

/** Keys and their rows, with no gaps: the last row moves into the place of one that is removed. */
export class Page<Index extends KeyIndex = KeyIndex> implements Rows {
  /** Each row's key. */
  readonly keys: string[] = [];
  readonly index: Index;
  cells = NO_CELLS;
  /** 1 for a row whose key has been refused. */
  refused = NO_MARKS;
  position = 0;
  private readonly width: number;
  /** Each row's list. The array ends at the last row that has had one, so a page without lists pays nothing. */
  private readonly lists: (number[] | undefined)[] = [];

  constructor(
    readonly owner: PageOwner,
    private readonly usage: PageList<Page>,
    IndexType: new (keys: readonly string[]) => Index,
  ) {
    this.width = owner.width;
    this.index = new IndexType(this.keys);
    usage.add(this);
  }

  get size(): number {
    return this.keys.length;
  }

  /** Its keys from the last row to the first. Rows may be removed meanwhile. */
  *keysBackwards(): Generator<string> {
    for (let row = this.size - 1; row >= 0; row = Math.min(row, this.size) - 1) yield this.keys[row];
  }

  /** Gives `key` a new row. */
  add(key: string, hash: number): number {
    const row = this.keys.length;
    if (row === this.refused.length) this.resize(Math.ceil(row * GROWTH) + Math.min(row + 1, 8));
    this.keys.push(detach(key));
    this.index.add(row, hash);
    const { cells, width } = this;
    cells[row * width] = -Infinity;
    for (let cell = 1; cell < width; cell++) cells[row * width + cell] = 0;
    this.refused[row] = 0;
    this.usage.count(this.position, 1);
    this.usage.bytes += this.bytesOf(key);
    return row;
  }

  remove(row: number): void {
    const { keys, lists } = this;
    const last = keys.length - 1;
    this.usage.count(this.position, -1);
    this.usage.bytes -= this.bytesOf(keys[row]);
    this.index.remove(row, last);
    keys[row] = keys[last];
    this.copyRow(row, this, last);
    if (last < lists.length) lists.pop();
    keys.pop();
    if (last * 2 + SPARE_ROWS < this.refused.length) this.resize(Math.ceil(last * GROWTH));
  }

  /** Gives `row` the state of a row that is about to be removed from `source`. */
  copyRow(row: number, source: Page, sourceRow: number): void {
    const { cells, width } = this;
    for (let cell = 0; cell < width; cell++) cells[row * width + cell] = source.cells[sourceRow * width + cell];
    this.refused[row] = source.refused[sourceRow];
    if (source.lists.length === 0) return;
    this.setList(row, source.listOf(sourceRow));
    source.setList(sourceRow, undefined);
  }

  /** Frees the spare rows of an empty page, and takes it out of the store. */
  close(): void {
    this.resize(0);
    this.usage.remove(this);
  }

  listOf(row: number): number[] | undefined {
    return row < this.lists.length ? this.lists[row] : undefined;
  }

  setList(row: number, list: number[] | undefined): void {
    const { lists } = this;
    this.listResized(this.listOf(row)?.length ?? 0, list?.length ?? 0);
    while (list !== undefined && lists.length <= row) lists.push(undefined);
    if (row < lists.length) lists[row] = list;
  }

  listResized(from: number, to: number): void {
    this.usage.bytes += listBytes(to) - listBytes(from);
  }

  private bytesOf(key: string): number {
    return BYTES_A_KEY + key.length * BYTES_A_CHARACTER + this.width * BYTES_A_CELL;
  }

  private resize(capacity: number): void {
    const { cells, refused, keys, width } = this;
    // The bytes of a key cover the slack of a large page, but not the spare rows of a page that has few keys left.
    const moreSpareRows = Math.min(capacity, SPARE_ROWS) - Math.min(refused.length, SPARE_ROWS);
    this.usage.bytes += moreSpareRows * (width + 1) * BYTES_A_CELL;
    this.cells = capacity === 0 ? NO_CELLS : new Float64Array(capacity * width);
    this.refused = capacity === 0 ? NO_MARKS : new Uint8Array(capacity);
    if (keys.length > 0) {
      this.cells.set(cells.subarray(0, keys.length * width));
      this.refused.set(refused.subarray(0, keys.length));
    }
    // Setting the length is what makes V8 give back the room that `pop` left.
    keys.length += 0;
    this.lists.length += 0;
  }
}
