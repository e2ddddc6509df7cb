import { Cache } from '../../../common/cache.js';
import { detach } from '../../../common/text.js';
import { nearestEntry } from '../../../http/identity/proxy.js';
import { ApplicationLog, isFromApplication } from './application-log.js';
import { parseCommonLine, parseUsualLine } from './common-line.js';
import { FORWARDED_FOR, type LogEntry } from './entry.js';
import { entryOf, type Fields, parseFields } from './json-line.js';
import { MAX_LINE } from './lines.js';
import { parseProxyLine } from './proxy-line.js';
import { W3cColumns, w3cEntryOf } from './w3c-line.js';
import { Envelopes, removePrefix, type Unwrapped, type Wrapping } from './wrappers.js';

const MAX_WRAPPERS = 8;
/** How many sources can be in the middle of a split line at once. */
const MAX_SPLIT_LINES = 64;

/** Finds the requests in the lines of one log. It removes each line's wrappers, and reads any format inside them. */
export class LineReader {
  readonly #envelopes = new Envelopes();
  readonly #application = new ApplicationLog();
  readonly #columns = new W3cColumns();
  /** The pieces so far of each source's split line. */
  readonly #pieces = new Cache<string>(MAX_SPLIT_LINES);
  #entries: LogEntry[] = [];

  constructor(private readonly wantedHeaders: readonly string[]) {}

  /** Reads the next line, and says whether it was understood. It never throws. */
  read(line: string): boolean {
    return this.#readText(line, undefined, 0);
  }

  /** The requests found since the last call. Pass `true` after the log's last line. */
  take(atEnd = false): LogEntry[] {
    if (atEnd) this.#application.flush(this.#entries);
    const entries = this.#entries;
    this.#entries = [];
    return entries;
  }

  #readText(raw: string, outer: Wrapping | undefined, depth: number): boolean {
    // Trimming also drops a byte-order mark.
    const text = raw.trim();
    if (text === '') return true;
    if (text.length > MAX_LINE || depth > MAX_WRAPPERS) return false;
    const usual = text[0] === '{' ? undefined : parseUsualLine(text, this.wantedHeaders);
    if (usual !== undefined) return this.#add(usual, outer);
    if (this.#columns.readDirective(text)) return true;
    const row = this.#columns.recordOf(text);
    const inColumns = row && w3cEntryOf(row, this.wantedHeaders);
    if (inColumns !== undefined) return this.#add(inColumns, outer);

    const wrapping = outer ?? { source: '', time: undefined, repeats: 1 };
    // A space at the end of a piece is part of the line.
    const inner = text[0] === '{' ? undefined : removePrefix(raw.trimStart(), wrapping);
    if (inner !== undefined) return this.#readContent(inner, wrapping, depth + 1);

    // JSON is found behind any prefix, also one that is not known.
    const record = parseFields(text[0] === '{' ? text : text.slice(text.indexOf('{"')));
    if (record !== undefined && this.#readRecord(record, wrapping, depth)) return true;
    if (text[0] === '{') return false;
    const entry = parseProxyLine(text, this.wantedHeaders, wrapping.time) ?? parseCommonLine(text, this.wantedHeaders);
    return entry !== undefined && this.#add(this.#splitChain(entry), wrapping);
  }

  #readRecord(record: Fields, wrapping: Wrapping, depth: number): boolean {
    const logged = entryOf(record, this.wantedHeaders, wrapping.time) ?? w3cEntryOf(record, this.wantedHeaders);
    const entry = logged && this.#splitChain(logged);
    // A request with no address is unreadable, whoever wrote it.
    if (isFromApplication(record) && (entry !== undefined || record.req === undefined)) {
      this.#application.add(record, entry, wrapping.source, this.#entries);
      return true;
    }
    // An envelope may have a time and an address of its own, but it has no path.
    const inner = entry?.path === undefined ? this.#envelopes.open(record, wrapping) : undefined;
    if (inner !== undefined && this.#readContent(inner, wrapping, depth + 1)) return true;
    return entry !== undefined && this.#add(entry, wrapping);
  }

  #readContent({ content, partial }: Unwrapped, wrapping: Wrapping, depth: number): boolean {
    if (typeof content !== 'string') return depth <= MAX_WRAPPERS && this.#readRecord(content, wrapping, depth);
    if (!partial && this.#pieces.size === 0) return this.#readText(content, wrapping, depth);

    const key = `${depth} ${wrapping.source}`;
    const joined = (this.#pieces.get(key) ?? '') + content;
    // What is kept of an overlong line is still too long to be read.
    if (partial) this.#pieces.set(key, detach(joined.slice(0, 2 * MAX_LINE)));
    else this.#pieces.delete(key);
    return partial || this.#readText(joined, wrapping, depth);
  }

  #add(entry: LogEntry, wrapping: Wrapping | undefined): true {
    for (let left = wrapping?.repeats ?? 1; left > 0; left--) this.#entries.push(entry);
    return true;
  }

  /** Traefik, Envoy and some nginx formats log all of X-Forwarded-For as the client. Only its last address is sure. */
  #splitChain(entry: LogEntry): LogEntry {
    if (!entry.address.includes(',')) return entry;
    const wanted = this.wantedHeaders.includes(FORWARDED_FOR);
    const headers = wanted ? { [FORWARDED_FOR]: entry.address, ...entry.headers } : entry.headers;
    return { ...entry, address: detach(nearestEntry(entry.address)), headers, chained: true };
  }
}
