import { type Duration, parseDuration } from '../common/duration.js';
import { checkOptions } from '../common/options.js';
import { Algorithm, type Observation, type Rows } from './algorithm.js';
import { baseLimit, type ConcurrencyLimit, type Limit, type LimitOptions, toSizing } from './limit.js';

/** Options of {@link concurrency}. */
export interface ConcurrencyOptions extends LimitOptions {
  /** The most slots held at one time, from 0 to 10^12. An admitted call holds as many as its cost. */
  limit: number;
  /** How long the slots of a process that has died stay taken. At least a second, and `'30s'` by default. */
  ttl?: Duration;
}

/** Nobody knows when a slot will be released, so every wait for one is given as this hint. */
export const SLOT_WAIT_MS = 1000;

const MIN_TTL_MS = 1000;

/**
 * Limits the calls that run at the same time. Middleware releases a request's slots when its response ends.
 * With a limiter, use `attempt`, or call `release` in a `finally` block.
 *
 * @example
 * app.use('/chat', rateLimit({ limit: ['60/1m', concurrency({ limit: 5 })] }));
 */
export function concurrency(options: ConcurrencyOptions): Limit {
  checkOptions('concurrency', options, ['limit', 'ttl', 'name']);
  const ttlMs = parseDuration('ttl', options.ttl ?? '30s', MIN_TTL_MS);
  return { ...baseLimit('concurrency', toSizing(options.name, 'limit', options.limit, 0), 'slots', `${ttlMs}`), ttlMs };
}

/** Whether the limit counts slots, and not a rate. */
export function isConcurrency(limit: Limit): limit is ConcurrencyLimit {
  return limit.algorithm === 'concurrency';
}

/** What the two ways of counting slots have in common. Only a release gives slots back. */
export abstract class SlotAlgorithm extends Algorithm {
  override readonly holdsSlots = true;

  timeUntil(): number {
    return SLOT_WAIT_MS;
  }

  refund(): void {}

  backfill(_rows: Rows, _row: number, now: number): number {
    return now;
  }
}

// The cells of a row.
/** No entry expires before this time. A release leaves it as it is, so it can be earlier than any entry. */
const EARLIEST = 0;
const TOTAL = 1;

// The numbers of an entry in a row's list.
const ID = 0;
const EXPIRES_AT = 1;
const UNITS = 2;
const ENTRY_LENGTH = 3;

/** In a process's copy of a shared store, one entry with this id stands for the slots of all other processes. */
const OTHERS = 0;

/**
 * Slots that several processes share. A row has an entry for each call that holds some. The entry has the call's own id,
 * so a renewal or a release that comes late, or twice, cannot change the slots of another call.
 */
export class SharedSlots extends SlotAlgorithm {
  readonly width = 2;
  private readonly ttlMs: number;

  constructor(limit: ConcurrencyLimit) {
    super(limit);
    this.ttlMs = limit.ttlMs;
  }

  used(rows: Rows, row: number, now: number): number {
    const at = row * this.width;
    return now < rows.cells[at + EARLIEST] ? rows.cells[at + TOTAL] : totalOf(liveEntries(rows, row, now));
  }

  charge(rows: Rows, row: number, now: number, cost: number, slot = OTHERS): number {
    this.#dropExpired(rows, row, now);
    this.#add(rows, row, slot, now + this.ttlMs, cost);
    return SLOT_WAIT_MS;
  }

  /** Holds the slot for `ttl` from now. It is added if it is missing, even past the limit, since its call still runs. */
  renew(rows: Rows, row: number, now: number, units: number, slot: number): void {
    this.release(rows, row, now, slot);
    this.#add(rows, row, slot, now + this.ttlMs, units);
  }

  /** Removes the slot, if it is there. */
  release(rows: Rows, row: number, now: number, slot: number): void {
    this.#dropExpired(rows, row, now);
    const list = rows.listOf(row) ?? [];
    let at = list.indexOf(slot);
    while (at >= 0 && at % ENTRY_LENGTH !== ID) at = list.indexOf(slot, at + 1);
    if (at < 0) return;
    rows.cells[row * this.width + TOTAL] -= list[at + UNITS];
    // The last entry fills the gap.
    for (let offset = ENTRY_LENGTH - 1; offset >= 0; offset--) {
      list[at + offset] = list[list.length - 1];
      list.pop();
    }
    rows.listResized(list.length + ENTRY_LENGTH, list.length);
  }

  follow(rows: Rows, row: number, now: number, { used, charged, slot }: Observation): void {
    this.release(rows, row, now, OTHERS);
    if (charged > 0) this.charge(rows, row, now, charged, slot);
    const others = used - this.used(rows, row, now);
    if (others > 0) this.charge(rows, row, now, others, OTHERS);
  }

  override save(rows: Rows, row: number): number[] {
    return [...(rows.listOf(row) ?? [])];
  }

  override load(rows: Rows, row: number, numbers: readonly number[]): void {
    const isValid = (number: number, at: number): boolean =>
      Number.isSafeInteger(number) && (at % ENTRY_LENGTH !== UNITS || number > 0);
    if (numbers.length % ENTRY_LENGTH === 0 && numbers.every(isValid)) this.#replace(rows, row, numbers);
  }

  override expiresAt(rows: Rows, row: number, now: number): number {
    const list = rows.listOf(row) ?? [];
    let latest = now;
    for (let at = 0; at < list.length; at += ENTRY_LENGTH) latest = Math.max(latest, list[at + EXPIRES_AT]);
    return latest;
  }

  #dropExpired(rows: Rows, row: number, now: number): void {
    if (now >= rows.cells[row * this.width + EARLIEST]) this.#replace(rows, row, liveEntries(rows, row, now));
  }

  #replace(rows: Rows, row: number, entries: readonly number[]): void {
    rows.setList(row, undefined);
    rows.cells[row * this.width + EARLIEST] = -Infinity;
    rows.cells[row * this.width + TOTAL] = 0;
    for (let at = 0; at < entries.length; at += ENTRY_LENGTH) {
      this.#add(rows, row, entries[at + ID], entries[at + EXPIRES_AT], entries[at + UNITS]);
    }
  }

  #add(rows: Rows, row: number, slot: number, expiresAt: number, units: number): void {
    const { cells } = rows;
    const at = row * this.width;
    const list = rows.listOf(row);
    if (list === undefined) rows.setList(row, [slot, expiresAt, units]);
    else rows.listResized(list.length, list.push(slot, expiresAt, units));
    if (cells[at + TOTAL] === 0 || expiresAt < cells[at + EARLIEST]) cells[at + EARLIEST] = expiresAt;
    cells[at + TOTAL] += units;
  }
}

function liveEntries(rows: Rows, row: number, now: number): number[] {
  return rows.listOf(row)?.filter((_, at, list) => list[at - (at % ENTRY_LENGTH) + EXPIRES_AT] > now) ?? [];
}

function totalOf(entries: readonly number[]): number {
  let total = 0;
  for (let at = 0; at < entries.length; at += ENTRY_LENGTH) total += entries[at + UNITS];
  return total;
}
