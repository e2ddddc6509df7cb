import { HeadgateError } from '../../common/errors.js';

// The bytes of a row, which docs/row-format.md describes. What a release has stored must stay readable.
const FORMAT_VERSION = 1;
/** Says that the next eight bytes are a double. */
const DOUBLE = 0;
/** Below this size, the difference between two integers is still exact when it is doubled. */
const MAX_INTEGER = 2 ** 50;
/** The bit of a varint's byte which says that more bytes follow. */
const MORE = 128;

const double = new DataView(new ArrayBuffer(8));
const doubleBytes = new Uint8Array(double.buffer);

const isSmallInteger = (number: number): boolean => Number.isInteger(number) && Math.abs(number) < MAX_INTEGER;

/** What the number at `index` is stored relative to. Most rows are pairs of a time and a count, so it is two back. */
function baseOf(numbers: readonly number[], index: number): number {
  return index >= 2 && isSmallInteger(numbers[index - 2]) ? numbers[index - 2] : 0;
}

/** A version byte, then the numbers. A hit in a sliding window takes about three bytes. */
export function encodeRow(numbers: readonly number[]): Uint8Array {
  const bytes = [FORMAT_VERSION];
  for (let index = 0; index < numbers.length; index++) {
    if (isSmallInteger(numbers[index])) {
      const difference = numbers[index] - baseOf(numbers, index);
      let rest = difference < 0 ? -2 * difference : 2 * difference + 1;
      for (; rest >= MORE; rest = Math.floor(rest / MORE)) bytes.push((rest & (MORE - 1)) | MORE);
      bytes.push(rest | 0);
    } else {
      double.setFloat64(0, numbers[index], true);
      bytes.push(DOUBLE, ...doubleBytes);
    }
  }
  return new Uint8Array(bytes);
}

/** The numbers of a row, or none if it is missing or damaged. A row of a later format throws, so it is not overwritten. */
export function decodeRow(bytes: Uint8Array | undefined): number[] {
  const numbers: number[] = [];
  if (bytes === undefined || !(bytes[0] >= FORMAT_VERSION)) return numbers;
  if (bytes[0] > FORMAT_VERSION) throw laterFormat(bytes[0]);
  for (let at = 1; at < bytes.length; ) {
    if (bytes[at] === DOUBLE) {
      if (at + 9 > bytes.length) return [];
      doubleBytes.set(bytes.subarray(at + 1, at + 9));
      at += 9;
      numbers.push(double.getFloat64(0, true));
      if (Number.isNaN(numbers.at(-1))) return [];
    } else {
      const isPositive = (bytes[at] & 1) === 1;
      let varint = 0;
      let scale = 1;
      for (; bytes[at] >= MORE; scale *= MORE) varint += (bytes[at++] - MORE) * scale;
      varint += bytes[at++] * scale;
      const number = baseOf(numbers, numbers.length) + (isPositive ? varint - 1 : -varint) / 2;
      // This also catches a row that ends in the middle of a number.
      if (!isSmallInteger(number)) return [];
      numbers.push(number);
    }
  }
  return numbers;
}

function laterFormat(version: number): Error {
  const error = new HeadgateError('STORE_UNAVAILABLE', `a row is in format ${version}, which needs a later Headgate`);
  return Object.assign(error, { remedy: 'Upgrade Headgate in this process, or give it a table of its own.' });
}
