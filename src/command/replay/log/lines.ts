import { pipeline, Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { createGunzip } from 'node:zlib';
import { MAX_LINE } from './line.js';

const GZIP_MARK = 0x1f;
const CHUNK_BYTES = 64 * 1024;
/** A carriage return at the end of a chunk waits for the line feed that may begin the next. */
const OTHER_LINE_END = /\r\n|\r(?!$)/g;

/** The lines of a stream, plain or gzipped, a chunk's worth at a time. An endless line takes bounded memory. */
export async function* linesOf(bytes: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  const decoder = new StringDecoder('utf8');
  let unfinished = '';
  for await (const chunk of unzipped(bytes)) {
    const text = unfinished + decoder.write(chunk);
    const lines = (text.includes('\r') ? text.replace(OTHER_LINE_END, '\n') : text).split('\n');
    // What is kept of an overlong line is still too long to be read.
    unfinished = (lines.pop() ?? '').slice(0, 2 * MAX_LINE);
    yield lines;
  }
  yield [unfinished + decoder.end()];
}

/** Goes by content, since standard input has no file name. */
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
