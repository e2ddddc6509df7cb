import { detach } from '../../common/text.js';
import { type Rows, SHORT_LIST } from '../../limits/algorithm.js';

/** What a store's pages hold between them. */
export interface Usage {
  keys: number;
  /** An estimate that errs high. */
  bytes: number;
}

// V8's costs, with the slack that growing leaves in maps and arrays.
const BYTES_A_KEY = 100;
const BYTES_A_CHARACTER = 2;
const BYTES_A_CELL = 10;
const listBytes = (length: number): number =>
  length === 0 ? 0 : length <= SHORT_LIST ? 64 + length * 8 : 200 + length * 12;

const MIN_CAPACITY = 8;
const GROWTH = 1.125;
/** More than come between two sweeps, so that a page of short-lived keys is not resized for ever. */
const SPARE_ROWS = 128;

/** Keys and their rows, with no gaps: the last row moves into the place of one that is removed. */
export class Page implements Rows {
  /** Each key's row. */
  readonly rows = new Map<string, number>();
  /** Each row's key. */
  readonly keys: string[] = [];
  cells = new Float64Array(0);
  /** 1 for a row whose key has been refused, which makes it the last to be evicted. */
  refused = new Uint8Array(0);
  /** Each row's list. It is no longer than it has had to be, so a page without lists pays nothing. */
  private readonly lists: (number[] | undefined)[] = [];

  constructor(
    private readonly width: number,
    private readonly usage: Usage,
  ) {}

  /** Gives `key` a new row. */
  add(key: string): number {
    const row = this.keys.length;
    if (row === this.refused.length) this.resize(Math.ceil(row * GROWTH) + MIN_CAPACITY);
    const kept = detach(key);
    this.keys.push(kept);
    this.rows.set(kept, row);
    this.cells[row * this.width] = -Infinity;
    this.usage.keys++;
    this.usage.bytes += this.bytesOf(key);
    return row;
  }

  remove(row: number): void {
    const { keys, width, lists } = this;
    const last = keys.length - 1;
    this.usage.keys--;
    this.usage.bytes -= this.bytesOf(keys[row]);
    this.setList(row, undefined);
    this.rows.delete(keys[row]);
    if (row < last) {
      keys[row] = keys[last];
      this.rows.set(keys[row], row);
      this.cells.copyWithin(row * width, last * width, keys.length * width);
      this.refused[row] = this.refused[last];
      if (last < lists.length) lists[row] = lists[last];
    }
    if (last < lists.length) lists.pop();
    this.cells.fill(0, last * width, keys.length * width);
    this.refused[last] = 0;
    keys.pop();
    if (last * 2 + SPARE_ROWS < this.refused.length) this.resize(Math.ceil(last * GROWTH));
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
    this.cells = new Float64Array(capacity * width);
    this.cells.set(cells.subarray(0, keys.length * width));
    this.refused = new Uint8Array(capacity);
    this.refused.set(refused.subarray(0, keys.length));
    // Setting the length is what makes V8 give back the room that `pop` left.
    keys.length += 0;
    this.lists.length += 0;
  }
}
