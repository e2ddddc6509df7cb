import { acrossClockSteps } from './clock-steps.js';
import { bytesOf, type LogEntry } from './entry.js';
import type { Log } from './log.js';

/** The newest entries, about 40,000, are held back in case later lines belong before them. */
const HELD_BYTES = 8 * 2 ** 20;
const RUN_LENGTH = 256;

/** A log's place in the merge. */
interface Cursor {
  readonly batches: AsyncGenerator<LogEntry[], void>;
  /** The earliest time in its last batch. The latest is not used: one wrong time would stop the log from being read. */
  reached: number;
  /** The size of its last batch. */
  batchBytes: number;
}

/**
 * The entries of all logs in time order, in bounded memory. Logs may overlap, as those of several servers do, or
 * come in any order, as rotated ones do. A line that is further out of place than `heldBytes` comes out late.
 */
export async function* inTimeOrder(
  logs: readonly Log[],
  wantedHeaders: readonly string[],
  heldBytes = HELD_BYTES,
): AsyncGenerator<LogEntry[]> {
  const held = new Held();
  const cursors: Cursor[] = [];
  for (const log of logs) {
    const reached = logs.length > 1 ? await startOf(log) : -Infinity;
    cursors.push({ batches: acrossClockSteps(log, wantedHeaders, () => held.settled), reached, batchBytes: 0 });
  }
  try {
    while (cursors.length > 0) {
      await readFurthestBehind(cursors, held);
      // Each open log can be two batches ahead of the furthest behind.
      const keptBytes = cursors.reduce((sum, { batchBytes }) => sum + 2 * batchBytes, heldBytes);
      if (held.bytes > 2 * keptBytes) yield* held.takeOldest(keptBytes);
    }
    yield* held.takeOldest(0);
  } finally {
    await Promise.all(cursors.map(({ batches }) => batches.return()));
  }
}

/** When a file begins. It is closed again until then, so a year of rotated logs is not open all at once. */
async function startOf(log: Log): Promise<number> {
  if (log.sizeBytes !== undefined) for await (const entries of log.read([])) return earliest(entries);
  return -Infinity;
}

async function readFurthestBehind(cursors: Cursor[], held: Held): Promise<void> {
  const cursor = cursors.reduce((behind, each) => (each.reached < behind.reached ? each : behind));
  const batch = await cursor.batches.next();
  if (batch.done) {
    cursors.splice(cursors.indexOf(cursor), 1);
  } else {
    cursor.reached = earliest(batch.value);
    cursor.batchBytes = held.add(batch.value);
  }
}

function earliest(entries: readonly LogEntry[]): number {
  return entries.reduce((least, { time }) => Math.min(least, time), Infinity);
}

/** Entries that wait for their turn. They are nearly in order, so sorting is faster than a heap, and equal times keep their order. */
class Held {
  bytes = 0;
  /** The latest time given out. */
  settled = -Infinity;
  readonly #entries: LogEntry[] = [];

  /** Returns the bytes added. */
  add(entries: readonly LogEntry[]): number {
    const before = this.bytes;
    for (const entry of entries) {
      this.#entries.push(entry);
      this.bytes += bytesOf(entry);
    }
    return this.bytes - before;
  }

  /** Gives out short runs: measuring their size loads them into the processor's cache just before they are used. */
  *takeOldest(keptBytes: number): Generator<LogEntry[]> {
    const entries = this.#entries.sort((one, other) => Math.sign(one.time - other.time));
    let taken = 0;
    while (this.bytes > keptBytes) {
      const start = taken;
      while (this.bytes > keptBytes && taken < start + RUN_LENGTH) this.bytes -= bytesOf(entries[taken++]);
      this.settled = Math.max(this.settled, entries[taken - 1].time);
      yield entries.slice(start, taken);
    }
    entries.splice(0, taken);
  }
}
