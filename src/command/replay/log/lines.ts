import { pipeline, Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { createGunzip } from 'node:zlib';
import { withOneObjectPerLine } from './json-document.js';

/** Servers refuse requests that are far shorter than this. */
export const MAX_LINE = 128 * 1024;

const GZIP_MARK = 0x1f;
const CHUNK_BYTES = 64 * 1024;
/** A carriage return at the end of a chunk waits for the line feed that may begin the next. */
const OTHER_LINE_END = /\r\n|\r(?!$)/g;

/** The lines of a stream, plain or gzipped, one chunk at a time. Even an endless line takes bounded memory. */
export async function* linesOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let unfinished = '';
  for await (const text of withOneObjectPerLine(textOf(bytes))) {
    const lines = text.split('\n');
    lines[0] = unfinished + lines[0];
    // What is kept of an overlong line is still too long to be read.
    unfinished = (lines.pop() ?? '').slice(0, 2 * MAX_LINE);
    yield lines;
  }
  yield [unfinished];
}

/** The text of a stream, with every line ended by a line feed alone. */
async function* textOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder('utf8');
  let carriageReturn = '';
  for await (const chunk of unzipped(bytes)) {
    const decoded = carriageReturn + decoder.write(chunk);
    const text = decoded.includes('\r') ? decoded.replace(OTHER_LINE_END, '\n') : decoded;
    carriageReturn = text.endsWith('\r') ? '\r' : '';
    yield text.slice(0, text.length - carriageReturn.length);
  }
  yield decoder.end();
}

/** Recognises gzip by its first byte, since standard input has no file name. */
async function* unzipped(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const chunks = bytes[Symbol.asyncIterator]();
  const first = await chunks.next();
  if (first.done) return;
  const whole = (async function* (): AsyncGenerator<Buffer> {
    yield first.value;
    yield* { [Symbol.asyncIterator]: () => chunks };
  })();
  try {
    if (first.value[0] !== GZIP_MARK) return yield* whole;
    // A fault in either stream reaches the reader of the last, so the callback has nothing to do.
    yield* pipeline(Readable.from(whole, { objectMode: false }), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
  } finally {
    await chunks.return?.();
  }
}
