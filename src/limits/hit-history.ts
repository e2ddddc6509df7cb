import { Algorithm, type Observation, type Rows, SHORT_LIST } from './algorithm.js';
import type { Limit } from './limit.js';

// Counts are running totals, so the units in any stretch of the history are one subtraction.
const NEWEST_TIME = 0;
const TOTAL = 1;
const OLDEST_TIME = 2;
const TOTAL_DROPPED = 3;
const WIDTH = 4;

// Entries before the newest are in the row's list: the index of the oldest, then pairs of time and running total.
const OLDEST = 0;
const FIRST_PAIR = 1;

/** Hits whose times are not known are spread over this many entries a window. */
const GUESSES_A_WINDOW = 16;

/** The index of the first pair whose time (`column` 0) or total (1) is at least `least`, else the list's length. */
function search(list: number[], column: 0 | 1, least: number): number {
  let low = list[OLDEST];
  let high = list.length;
  while (low < high) {
    const middle = low + ((high - low) >>> 2) * 2;
    if (list[middle + column] < least) low = middle + 2;
    else high = middle;
  }
  return low;
}

/**
 * The state of both `slidingWindow` and `slidingWindowLog`: when each hit came, with hits in the
 * same `grainMs` sharing an entry. The row holds all that a call needs until an entry opens or expires,
 * so most calls, and all keys with one entry, have no use for the list.
 */
export abstract class HitHistory extends Algorithm {
  readonly width = WIDTH;

  constructor(
    limit: Limit,
    protected readonly grainMs: number,
  ) {
    super(limit);
  }

  used(rows: Rows, row: number, now: number): number {
    const { cells } = rows;
    const at = row * WIDTH;
    const horizon = now - this.windowMs;
    if (cells[at + OLDEST_TIME] > horizon) return cells[at + TOTAL] - cells[at + TOTAL_DROPPED];
    const list = cells[at + NEWEST_TIME] > horizon ? rows.listOf(row) : undefined;
    return list === undefined ? 0 : cells[at + TOTAL] - list[search(list, 0, horizon + 1) - 1];
  }

  charge(rows: Rows, row: number, now: number, cost: number): number {
    const { cells } = rows;
    const at = row * WIDTH;
    const newest = cells[at + NEWEST_TIME];
    const time = Math.max(now, newest);
    if (newest <= now - this.windowMs) {
      if (cells[at + OLDEST_TIME] < newest) rows.setList(row, undefined);
      cells[at + TOTAL] = cells[at + TOTAL_DROPPED] = 0;
      cells[at + OLDEST_TIME] = time;
    } else {
      if (cells[at + OLDEST_TIME] <= now - this.windowMs) this.dropExpired(rows, row, now);
      if (!this.inOneGrain(time, newest)) this.closeNewest(rows, row);
      else if (cells[at + OLDEST_TIME] === newest) cells[at + OLDEST_TIME] = time;
    }
    cells[at + NEWEST_TIME] = time;
    cells[at + TOTAL] += cost;
    return time + this.windowMs - now;
  }

  timeUntil(rows: Rows, row: number, now: number, units: number): number {
    const at = row * WIDTH;
    let time = rows.cells[at + NEWEST_TIME];
    const list = units > 0 && rows.cells[at + OLDEST_TIME] < time ? rows.listOf(row) : undefined;
    if (list !== undefined) {
      const index = search(list, 1, rows.cells[at + TOTAL] - units);
      if (index < list.length) time = list[index];
    }
    return time + this.windowMs - now;
  }

  refund(rows: Rows, row: number, now: number, units: number, clearAt: number): void {
    const { cells } = rows;
    const at = row * WIDTH;
    const chargedAt = clearAt - this.windowMs;
    const newest = cells[at + NEWEST_TIME];
    if (clearAt <= Math.max(now, newest) || chargedAt > newest) return;

    const list = cells[at + OLDEST_TIME] < newest ? rows.listOf(row) : undefined;
    const index = list === undefined ? 0 : search(list, 0, chargedAt);
    if (list !== undefined && index < list.length) {
      if (list[index] - chargedAt < this.grainMs) this.refundOlder(rows, row, list, index, units);
    } else if (newest - chargedAt < this.grainMs) {
      const before = list === undefined ? cells[at + TOTAL_DROPPED] : list[list.length - 1];
      cells[at + TOTAL] = Math.max(before, cells[at + TOTAL] - units);
      if (cells[at + TOTAL] === before) this.dropNewest(rows, row, list);
    }
  }

  backfill(rows: Rows, row: number, now: number, units: number, clearAt: number): number {
    const time = Math.min(now, clearAt - this.windowMs);
    if (time >= rows.cells[row * WIDTH + NEWEST_TIME]) return time + this.charge(rows, row, time, units);
    const entries = this.save(rows, row);
    let next = entries.length - 2;
    while (next > 0 && entries[next - 2] >= time) next -= 2;
    // The next entry can hold hits from before `time`. An entry in front of it would hide those from their refunds.
    if (this.inOneGrain(time, entries[next])) entries[next + 1] += units;
    else entries.splice(next, 0, time, units);
    this.load(rows, row, entries);
    return time + this.windowMs;
  }

  follow(rows: Rows, row: number, now: number, { used, charged, clearAt, nextUnitAt }: Observation): void {
    const newest = clearAt - this.windowMs;
    const unseen = used - charged - this.used(rows, row, now);
    if (unseen < 0) this.dropOldest(rows, row, now, -unseen);
    if (unseen > 0) this.addUnseen(rows, row, unseen, (nextUnitAt ?? clearAt) - this.windowMs, newest);
    if (charged > 0) this.charge(rows, row, newest, charged);
  }

  /** The entries, oldest first, each as its time and its units. */
  override save(rows: Rows, row: number): number[] {
    const { cells } = rows;
    const at = row * WIDTH;
    const list = rows.listOf(row) ?? [FIRST_PAIR];
    const entries: number[] = [];
    let total = cells[at + TOTAL_DROPPED];
    for (let index = list[OLDEST]; index < list.length; index += 2) {
      entries.push(list[index], list[index + 1] - total);
      total = list[index + 1];
    }
    if (cells[at + TOTAL] > total) entries.push(cells[at + NEWEST_TIME], cells[at + TOTAL] - total);
    return entries;
  }

  override load(rows: Rows, row: number, entries: readonly number[]): void {
    if (entries.length === 0 || entries.length % 2 === 1) return;
    const list = [FIRST_PAIR];
    let total = 0;
    for (let index = 0; index < entries.length; index += 2) {
      total += entries[index + 1];
      list.push(entries[index], total);
    }
    const at = row * WIDTH;
    rows.cells[at + NEWEST_TIME] = entries[entries.length - 2];
    rows.cells[at + TOTAL] = total;
    rows.cells[at + OLDEST_TIME] = entries[0];
    rows.cells[at + TOTAL_DROPPED] = 0;
    rows.setList(row, entries.length > 2 ? list.slice(0, -2) : undefined);
  }

  override canMerge(clearAt: number, laterClearAt: number): boolean {
    return this.inOneGrain(clearAt - this.windowMs, laterClearAt - this.windowMs);
  }

  private inOneGrain(time: number, other: number): boolean {
    return Math.floor(time / this.grainMs) === Math.floor(other / this.grainMs);
  }

  /** Adds hits that other processes made, spread evenly from `oldest`, or from this row's newest, to `newest`. */
  private addUnseen(rows: Rows, row: number, units: number, oldest: number, newest: number): void {
    const known = rows.cells[row * WIDTH + NEWEST_TIME];
    let left = units;
    if (oldest > known) {
      this.charge(rows, row, oldest, 1);
      left--;
    }
    const spanMs = Math.max(0, newest - Math.max(oldest, known));
    const parts = Math.min(left, Math.ceil((GUESSES_A_WINDOW * spanMs) / this.windowMs) || 1);
    for (let partsLeft = parts; partsLeft > 0; partsLeft--) {
      const part = Math.floor(left / partsLeft);
      this.charge(rows, row, newest - Math.floor((spanMs * (partsLeft - 1)) / parts), part);
      left -= part;
    }
  }

  /** Forgets the oldest `units` of those that still count. */
  private dropOldest(rows: Rows, row: number, now: number, units: number): void {
    const { cells } = rows;
    const at = row * WIDTH;
    const dropped = cells[at + TOTAL] - this.used(rows, row, now) + units;
    const list = rows.listOf(row);
    if (list !== undefined) this.dropBefore(rows, row, search(list, 1, dropped + 1), dropped);
    else cells[at + TOTAL_DROPPED] = dropped;
    if (cells[at + TOTAL] <= cells[at + TOTAL_DROPPED]) this.dropNewest(rows, row, undefined);
  }

  private refundOlder(rows: Rows, row: number, list: number[], index: number, units: number): void {
    const { cells } = rows;
    const at = row * WIDTH;
    const count = list[index + 1] - (index > list[OLDEST] ? list[index - 1] : cells[at + TOTAL_DROPPED]);
    const returned = Math.min(units, count);
    for (let later = index + 1; later < list.length; later += 2) list[later] -= returned;
    cells[at + TOTAL] -= returned;
    if (returned === count) this.removePair(rows, row, list, index);
  }

  /** The entry before the newest takes its place, if there is one. */
  private dropNewest(rows: Rows, row: number, list: number[] | undefined): void {
    const at = row * WIDTH;
    if (list === undefined) {
      rows.cells[at + NEWEST_TIME] = rows.cells[at + OLDEST_TIME] = -Infinity;
    } else {
      rows.cells[at + NEWEST_TIME] = list[list.length - 2];
      this.removePair(rows, row, list, list.length - 2);
    }
  }

  private removePair(rows: Rows, row: number, list: number[], index: number): void {
    const at = row * WIDTH;
    list.splice(index, 2);
    rows.listResized(list.length + 2, list.length);
    rows.cells[at + OLDEST_TIME] = list[list[OLDEST]] ?? rows.cells[at + NEWEST_TIME];
    if (list[OLDEST] === list.length) rows.setList(row, undefined);
  }

  /** Moves the newest entry to the list. */
  private closeNewest(rows: Rows, row: number): void {
    const time = rows.cells[row * WIDTH + NEWEST_TIME];
    const total = rows.cells[row * WIDTH + TOTAL];
    const list = rows.listOf(row);
    if (list === undefined) {
      rows.setList(row, [FIRST_PAIR, time, total]);
    } else if (list.length < SHORT_LIST) {
      rows.setList(row, list.concat([time, total]));
    } else {
      rows.listResized(list.length, list.push(time, total));
    }
  }

  private dropExpired(rows: Rows, row: number, now: number): void {
    const list = rows.listOf(row) as number[];
    const oldest = search(list, 0, now - this.windowMs + 1);
    this.dropBefore(rows, row, oldest, list[oldest - 1]);
  }

  /**
   * Skips the entries before the index `oldest`, and the units up to the running total `dropped`. It frees them once
   * they are half of the list, which makes the work constant for each hit.
   */
  private dropBefore(rows: Rows, row: number, oldest: number, dropped: number): void {
    const { cells } = rows;
    const at = row * WIDTH;
    const list = rows.listOf(row) as number[];
    cells[at + OLDEST_TIME] = oldest < list.length ? list[oldest] : cells[at + NEWEST_TIME];
    cells[at + TOTAL_DROPPED] = dropped;
    list[OLDEST] = oldest;
    if (oldest * 2 < list.length) return;

    // Totals restart from zero here, so a key that is never idle cannot outgrow exact integers.
    const kept = [FIRST_PAIR];
    for (let index = oldest; index < list.length; index += 2) kept.push(list[index], list[index + 1] - dropped);
    cells[at + TOTAL] -= dropped;
    cells[at + TOTAL_DROPPED] = 0;
    rows.setList(row, kept.length > FIRST_PAIR ? kept.slice() : undefined);
  }
}
