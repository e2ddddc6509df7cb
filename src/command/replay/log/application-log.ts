import { Cache } from '../../../common/cache.js';
import { detach } from '../../../common/text.js';
import { bytesOf, type LogEntry, toStatus } from './entry.js';
import { type Fields, fields } from './json-line.js';
import { parseTime } from './time.js';

/** Half of a request in Fastify's log, which waits for the other half. A log that is newest first has the end first. */
interface Half {
  readonly isStart: boolean;
  readonly entry: { readonly time: number; status: number | undefined };
}

const MAX_HALVES = 5000;
/** A request that takes more memory than this does not wait for its status. */
const MAX_HALF_BYTES = 4096;
const MAX_MENTIONED_BYTES = 2 * 2 ** 20;
const MAX_KEY_LENGTH = 256;

/** Whether `record` comes from an application's logger, and is about a request. */
export function isFromApplication(record: Fields): boolean {
  return (record.req ?? record.reqId) !== undefined && (record.level ?? record.msg ?? record.message) !== undefined;
}

/**
 * Finds each request once in the log of an application, where one request can have many lines.
 *
 * - pino-http writes the request and its response in one line. Each `req.log` call repeats the request.
 * - Fastify writes the request in one line and its status in a later one, with the same `reqId`.
 */
export class ApplicationLog {
  readonly #halves = new Cache<Half>(MAX_HALVES);
  /** Requests that lines have only mentioned. They count only in a log that has no line for a request as such. */
  readonly #mentioned = new Map<string | LogEntry, LogEntry>();
  #mentionedBytes = 0;
  #hasRequestLines = false;

  /** Takes in a record, with the request that it describes if it describes one. Adds new requests to `entries`. */
  add(record: Fields, entry: LogEntry | undefined, source: string, entries: LogEntry[]): void {
    const isEnd = record.responseTime !== undefined;
    if (entry === undefined) {
      const status = toStatus(fields(record.res).statusCode);
      if (isEnd) this.#pair(record, source, { isStart: false, entry: { time: parseTime(record.time) ?? NaN, status } });
    } else if (isEnd || (entry.status !== undefined && record.reqId === undefined)) {
      this.#addRequest(entry, entries);
    } else if ((record.msg ?? record.message) === 'incoming request') {
      // The entry is given out now, so that it keeps its place in time even if the response never comes.
      this.#addRequest(entry, entries);
      if (bytesOf(entry) <= MAX_HALF_BYTES) this.#pair(record, source, { isStart: true, entry });
    } else if (!this.#hasRequestLines) {
      this.#mentioned.set(keyOf(record, source) ?? entry, entry);
      this.#mentionedBytes += bytesOf(entry);
      if (this.#mentionedBytes > MAX_MENTIONED_BYTES) this.flush(entries);
    }
  }

  /** Adds the requests that were only mentioned to `entries`. Call it at the end of the log. */
  flush(entries: LogEntry[]): void {
    for (const entry of this.#mentioned.values()) entries.push(entry);
    this.#mentioned.clear();
    this.#mentionedBytes = 0;
  }

  #addRequest(entry: LogEntry, entries: LogEntry[]): void {
    if (!this.#hasRequestLines) this.#mentioned.clear();
    this.#hasRequestLines = true;
    entries.push(entry);
  }

  /** Ids start again when a process restarts, so two halves match only if the end is not before the start. */
  #pair(record: Fields, source: string, half: Half): void {
    const key = keyOf(record, source);
    if (key === undefined) return;
    const other = this.#halves.get(key);
    if (other !== undefined && other.isStart !== half.isStart) {
      const [start, end] = half.isStart ? [half.entry, other.entry] : [other.entry, half.entry];
      if (!(end.time < start.time)) {
        start.status = end.status;
        this.#halves.delete(key);
        return;
      }
    }
    this.#halves.set(key, half);
  }
}

/** Each process numbers its own requests. */
function keyOf({ reqId, req, pid, hostname }: Fields, source: string): string | undefined {
  const id = reqId ?? fields(req).id;
  return id === undefined ? undefined : detach(JSON.stringify([id, pid, hostname, source]).slice(0, MAX_KEY_LENGTH));
}
