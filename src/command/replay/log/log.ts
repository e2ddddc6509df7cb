import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { HeadgateError } from '../../../common/errors.js';
import type { Entry } from './entry.js';
import { parseLine } from './line.js';
import { linesOf } from './lines.js';

/** The file name that means standard input. */
export const STANDARD_INPUT = '-';

const FORMATS =
  'Replay reads the common and combined formats, and JSON with one object a line that has a time and an address, as UTF-8 or gzip.';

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
  async *read(wantedHeaders: readonly string[]): AsyncGenerator<Entry[], void> {
    this.readBytes = this.skipped = 0;
    this.firstSkippedLine = undefined;
    let lineCount = 0;
    let readable = false;
    try {
      for await (const lines of linesOf(this.bytes())) {
        const entries = this.parse(lines, lineCount + 1, wantedHeaders);
        lineCount += lines.length;
        readable ||= entries.length > 0;
        if (entries.length > 0) yield entries;
      }
    } catch (error) {
      throw unreadable(this.name, error as Error);
    }
    if (readable) return;
    const fault = this.skipped === 0 ? 'it is empty. Leave it out.' : `${this.skipped} were tried. ${FORMATS}`;
    throw new HeadgateError('INVALID_LOG', `${this.name} has no readable line: ${fault}`);
  }

  private parse(lines: readonly string[], firstLine: number, wantedHeaders: readonly string[]): Entry[] {
    const entries: Entry[] = [];
    for (let index = 0; index < lines.length; index++) {
      // Trimming also drops a byte-order mark.
      const line = lines[index].trim();
      if (line === '') continue;
      const entry = parseLine(line, wantedHeaders);
      if (entry !== undefined) entries.push(entry);
      else if (this.skipped++ === 0) this.firstSkippedLine = firstLine + index;
    }
    return entries;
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
