import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { HeadgateError } from '../../../common/errors.js';
import type { LogEntry } from './entry.js';
import { LineReader } from './line-reader.js';
import { linesOf } from './lines.js';

/** The file name that means standard input. */
export const STANDARD_INPUT = '-';

const FORMATS =
  'Replay reads the common, combined and W3C formats, those of AWS load balancers, Envoy, HAProxy and Heroku, and JSON objects that have a time and an address, as UTF-8 or gzip.';

/** One access log, and how far it has been read. */
export class Log {
  /** Bytes read so far, before unzipping. */
  readBytes = 0;
  /** Lines that could not be read. Blank ones do not count. */
  skipped = 0;
  /** The number of the first of them. */
  firstSkippedLine: number | undefined;
  /** How far its clock was found to have been set back, in all. */
  setBackMs = 0;

  private constructor(
    private readonly file: string,
    /** Undefined for a pipe, which can be read only once. */
    readonly sizeBytes: number | undefined,
  ) {}

  /** Finds the log, so that a missing one fails before any is read. */
  static async open(file: string): Promise<Log> {
    if (file === STANDARD_INPUT) return new Log(file, undefined);
    const stats = await stat(file).catch((error) => Promise.reject(unreadable(file, error)));
    return new Log(file, stats.isFile() ? stats.size : undefined);
  }

  /** What to call it in a message. */
  get name(): string {
    return this.file === STANDARD_INPUT ? 'standard input' : this.file;
  }

  /** Reads it from the start, in batches that are never empty. Throws if no line is readable. */
  async *read(wantedHeaders: readonly string[]): AsyncGenerator<LogEntry[], void> {
    this.readBytes = this.skipped = 0;
    this.firstSkippedLine = undefined;
    const reader = new LineReader(wantedHeaders);
    let lineCount = 0;
    let tried = 0;
    let readable = false;
    try {
      for await (const lines of linesOf(this.bytes())) {
        this.parse(reader, lines, lineCount + 1);
        lineCount += lines.length;
        const entries = reader.take();
        readable ||= entries.length > 0;
        if (!readable) tried += lines.filter((line) => line.trim() !== '').length;
        if (entries.length > 0) yield entries;
      }
    } catch (error) {
      throw unreadable(this.name, error as Error);
    }
    const last = reader.take(true);
    if (last.length > 0) yield last;
    if (readable || last.length > 0) return;
    const fault = tried === 0 ? 'it is empty. Leave it out.' : `${tried} were tried. ${FORMATS}`;
    throw new HeadgateError('INVALID_LOG', `${this.name} has no readable line: ${fault}`);
  }

  private parse(reader: LineReader, lines: readonly string[], firstLine: number): void {
    for (let index = 0; index < lines.length; index++) {
      if (!reader.read(lines[index]) && this.skipped++ === 0) this.firstSkippedLine = firstLine + index;
    }
  }

  private async *bytes(): AsyncGenerator<Buffer> {
    for await (const chunk of this.file === STANDARD_INPUT ? process.stdin : createReadStream(this.file)) {
      this.readBytes += chunk.length;
      yield chunk;
    }
  }
}

function unreadable(name: string, cause: NodeJS.ErrnoException): HeadgateError {
  const fault = cause.code?.startsWith('Z_')
    ? `its gzip data is damaged or cut short (${cause.message})`
    : cause.message;
  return new HeadgateError('INVALID_LOG', `Cannot read ${name}: ${fault}.`, { cause });
}
