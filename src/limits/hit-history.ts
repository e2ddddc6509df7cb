import { Algorithm, type Observation, type Rows, SHORT_LIST, type Standing } from './algorithm.js';
import type { SlidingLimit } from './limit.js';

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

/** The running total before the pair at `index`. */
function totalBefore(cells: Float64Array, at: number, list: number[], index: number): number {
  return index > list[OLDEST] ? list[index - 1] : cells[at + TOTAL_DROPPED];
}

/** Adds `units` to the pair at `index`, and so to every running total from there on. */
function addFrom(list: number[], index: number, units: number): void {
  for (let total = index + 1; total < list.length; total += 2) list[total] += units;
}

/** Leaves a row, which has no list, with no entry. */
function clear(cells: Float64Array, at: number): void {
  cells[at + NEWEST_TIME] = cells[at + OLDEST_TIME] = -Infinity;
  cells[at + TOTAL] = cells[at + TOTAL_DROPPED] = 0;
}

/** Which hits may share an entry. Hits of one millisecond always do. */
export interface EntryBounds {
  /** Time is cut into grains of this length, and an entry holds hits of one grain. */
  readonly grainMs: number;
  /** The most units that hits of different milliseconds may add up to. It does not apply to a key in debt. */
  readonly maxUnits: number;
}

/**
 * The state of both `slidingWindow` and `slidingWindowLog`: entries that say when hits came. An entry has the time of
 * its last hit. The row holds all that a call needs until an entry opens or expires, so most calls, and all keys with
 * one entry, do not use the list.
 */
export abstract class HitHistory extends Algorithm {
  readonly width = WIDTH;
  private readonly grainMs: number;
  private readonly maxEntryUnits: number;
  private readonly holdMs: number;

  constructor(limit: SlidingLimit, { grainMs, maxUnits }: EntryBounds) {
    super(limit);
    this.grainMs = grainMs;
    this.maxEntryUnits = maxUnits;
    this.holdMs = limit.holdMs ?? 0;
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
    return this.addHit(rows, row, now, now + this.holdMs, cost);
  }

  // The usual hit finds nothing expired, and joins the newest entry.
  override chargeInPlace(rows: Rows, row: number, now: number, cost: number, standing: Standing): boolean {
    const { cells } = rows;
    const at = row * WIDTH;
    const newest = cells[at + NEWEST_TIME];
    const oldest = cells[at + OLDEST_TIME];
    const total = cells[at + TOTAL] + cost;
    const used = total - cells[at + TOTAL_DROPPED];
    if (oldest <= now - this.windowMs || used > this.size || now < newest || this.holdMs > 0) return false;
    if (now > newest && !this.joinsNewest(rows, row, now, cost)) return false;
    if (oldest === newest) cells[at + OLDEST_TIME] = now;
    cells[at + NEWEST_TIME] = now;
    cells[at + TOTAL] = total;
    standing.remaining = this.size - used;
    standing.resetAfterMs = this.windowMs;
    return true;
  }

  /** Adds a hit at `hitTime`, or at the newest entry's time if that is later. Returns the wait until nothing is used. */
  private addHit(rows: Rows, row: number, now: number, hitTime: number, cost: number): number {
    const { cells } = rows;
    const at = row * WIDTH;
    const newest = cells[at + NEWEST_TIME];
    const time = Math.max(hitTime, newest);
    if (newest <= now - this.windowMs) {
      if (cells[at + OLDEST_TIME] < newest) rows.setList(row, undefined);
      cells[at + TOTAL] = cells[at + TOTAL_DROPPED] = 0;
      cells[at + OLDEST_TIME] = time;
    } else {
      if (cells[at + OLDEST_TIME] <= now - this.windowMs) this.dropExpired(rows, row, now);
      if (time > newest && !this.joinsNewest(rows, row, time, cost)) this.closeNewest(rows, row);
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
    if (!this.inOneGrain(chargedAt, this.firstTimeFrom(rows, row, chargedAt))) return;
    if (cells[at + OLDEST_TIME] === newest) {
      cells[at + TOTAL] = Math.max(cells[at + TOTAL_DROPPED], cells[at + TOTAL] - units);
      if (cells[at + TOTAL] === cells[at + TOTAL_DROPPED]) clear(cells, at);
      return;
    }

    // The charge is in the first entry from its time on, unless a backfill has put another entry of that grain in front.
    // Taking the earliest units is safe in both cases: those that stay count for at least as long.
    const list = this.startEdit(rows, row, now);
    const { length } = list;
    const index = search(list, 0, chargedAt);
    for (let left = units; left > 0 && index < list.length && this.inOneGrain(chargedAt, list[index]); ) {
      const held = list[index + 1] - totalBefore(cells, at, list, index);
      addFrom(list, index, -Math.min(left, held));
      if (left >= held) list.splice(index, 2);
      left -= held;
    }
    this.mergeAround(cells, at, list, index, this.maxEntryUnits);
    this.endEdit(rows, row, list, length);
  }

  backfill(rows: Rows, row: number, now: number, units: number, clearAt: number): number {
    const { cells } = rows;
    const at = row * WIDTH;
    const time = Math.min(now, clearAt - this.windowMs);
    const newest = cells[at + NEWEST_TIME];
    if (time + this.windowMs <= newest) return now;
    if (newest <= now - this.windowMs) {
      rows.setList(row, undefined);
      clear(cells, at);
      return time + this.addHit(rows, row, time, time, units);
    }

    const inDebt = this.used(rows, row, now) > this.size;
    const list = this.startEdit(rows, row, now);
    const { length } = list;
    const index = search(list, 0, time);
    if (list[index] !== time) list.splice(index, 0, time, totalBefore(cells, at, list, index));
    addFrom(list, index, units);
    this.mergeAround(cells, at, list, index, inDebt ? Infinity : this.maxEntryUnits);
    this.endEdit(rows, row, list, length);
    return time + this.windowMs;
  }

  follow(rows: Rows, row: number, now: number, { used, charged, clearAt, nextUnitAt }: Observation): void {
    const newest = clearAt - this.windowMs;
    const unseen = used - charged - this.used(rows, row, now);
    if (unseen < 0) this.dropOldest(rows, row, now, -unseen);
    if (unseen > 0) this.addUnseen(rows, row, now, unseen, (nextUnitAt ?? clearAt) - this.windowMs, newest);
    if (charged > 0) this.addHit(rows, row, now, newest, charged);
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

  override canMerge(clearAt: number, laterClearAt: number, units: number): boolean {
    if (clearAt === laterClearAt) return true;
    return units <= this.maxEntryUnits && this.inOneGrain(clearAt - this.windowMs, laterClearAt - this.windowMs);
  }

  /** Whether a hit at `time`, which is after the newest entry's, may join that entry. */
  private joinsNewest(rows: Rows, row: number, time: number, cost: number): boolean {
    const { cells } = rows;
    const at = row * WIDTH;
    if (!this.inOneGrain(time, cells[at + NEWEST_TIME])) return false;
    const used = cells[at + TOTAL] - cells[at + TOTAL_DROPPED];
    if (used + cost <= this.maxEntryUnits || used > this.size) return true;
    const list = cells[at + OLDEST_TIME] < cells[at + NEWEST_TIME] ? rows.listOf(row) : undefined;
    return list !== undefined && cells[at + TOTAL] - list[list.length - 1] + cost <= this.maxEntryUnits;
  }

  private inOneGrain(time: number, other: number): boolean {
    return Math.floor(time / this.grainMs) === Math.floor(other / this.grainMs);
  }

  /** Adds hits that other processes made, spread evenly from `oldest`, or from this row's newest, to `newest`. */
  private addUnseen(rows: Rows, row: number, now: number, units: number, oldest: number, newest: number): void {
    const known = rows.cells[row * WIDTH + NEWEST_TIME];
    let left = units;
    if (oldest > known) {
      this.addHit(rows, row, Math.min(now, oldest), oldest, 1);
      left--;
    }
    const spanMs = Math.max(0, newest - Math.max(oldest, known));
    const parts = Math.min(left, Math.ceil((GUESSES_A_WINDOW * spanMs) / this.windowMs) || 1);
    for (let partsLeft = parts; partsLeft > 0; partsLeft--) {
      const part = Math.floor(left / partsLeft);
      const time = newest - Math.floor((spanMs * (partsLeft - 1)) / parts);
      this.addHit(rows, row, Math.min(now, time), time, part);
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
    if (cells[at + TOTAL] <= cells[at + TOTAL_DROPPED]) clear(cells, at);
  }

  /** The time of the first entry that is not before `time`. The newest entry must be such an entry. */
  private firstTimeFrom(rows: Rows, row: number, time: number): number {
    const newest = rows.cells[row * WIDTH + NEWEST_TIME];
    const list = rows.cells[row * WIDTH + OLDEST_TIME] < newest ? rows.listOf(row) : undefined;
    return list?.[search(list, 0, time)] ?? newest;
  }

  /** Gives the list with all live entries in it, the newest too. `endEdit` must follow. */
  private startEdit(rows: Rows, row: number, now: number): number[] {
    if (rows.cells[row * WIDTH + OLDEST_TIME] <= now - this.windowMs) this.dropExpired(rows, row, now);
    this.closeNewest(rows, row);
    return rows.listOf(row) as number[];
  }

  /** Moves the last entry of the list back to the row. `length` is the list's length before the edit. */
  private endEdit(rows: Rows, row: number, list: number[], length: number): void {
    const { cells } = rows;
    const at = row * WIDTH;
    if (list[OLDEST] === list.length) {
      clear(cells, at);
    } else {
      cells[at + OLDEST_TIME] = list[list[OLDEST]];
      cells[at + TOTAL] = list.pop() as number;
      cells[at + NEWEST_TIME] = list.pop() as number;
    }
    rows.listResized(length, list.length);
    if (list[OLDEST] === list.length) rows.setList(row, undefined);
  }

  /** Merges the entry at `index` with its neighbours, as far as they may share an entry. This keeps entries few. */
  private mergeAround(cells: Float64Array, at: number, list: number[], index: number, maxUnits: number): void {
    const merged = this.mergeWithNext(cells, at, list, index - 2, maxUnits);
    this.mergeWithNext(cells, at, list, merged ? index - 2 : index, maxUnits);
  }

  private mergeWithNext(cells: Float64Array, at: number, list: number[], index: number, maxUnits: number): boolean {
    const next = index + 2;
    if (index < list[OLDEST] || next >= list.length || !this.inOneGrain(list[index], list[next])) return false;
    if (list[next + 1] - totalBefore(cells, at, list, index) > maxUnits) return false;
    // The next entry's running total already includes this entry.
    list.splice(index, 2);
    return true;
  }

  /** Moves the newest entry to the list. */
  private closeNewest(rows: Rows, row: number): void {
    const time = rows.cells[row * WIDTH + NEWEST_TIME];
    const total = rows.cells[row * WIDTH + TOTAL];
    const list = rows.listOf(row);
    if (list === undefined) {
      rows.setList(row, [FIRST_PAIR, time, total]);
    } else if (list.length < SHORT_LIST) {
      rows.setList(row, list.toSpliced(list.length, 0, time, total));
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
