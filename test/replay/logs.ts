import { LineReader } from '../../src/command/replay/log/line-reader.js';

export const START = Date.UTC(2025, 0, 29);

/** `29/Jan/2025:00:00:13 +0000` */
export function commonTime(time) {
  const [, day, month, year, clock] = new Date(time).toUTCString().split(' ');
  return `${day}/${month}/${year}:${clock} +0000`;
}

/** A line in the combined format, `second`s after START. */
export function line(second, { address = '203.0.113.7', request = 'GET / HTTP/1.1', status = 200, more = '' } = {}) {
  return `${address} - - [${commonTime(START + second * 1000)}] "${request}" ${status} 12 "-" "curl/8"${more}\n`;
}

/** The lines that `make` gives for 0 to `count - 1`, as one text. */
export function lines(count, make) {
  return Array.from({ length: count }, (_, index) => make(index)).join('');
}

/** The request in a log of one line, if it has one. */
export function parseLine(text, wantedHeaders = []) {
  const reader = new LineReader(wantedHeaders);
  reader.read(text);
  return reader.take(true)[0];
}
