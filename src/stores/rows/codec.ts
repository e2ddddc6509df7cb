import { HeadgateError } from '../../common/errors.js';

// The bytes of a row, which docs/row-format.md describes. What a release has stored must stay readable.
const FORMAT_VERSION = 1;
const NUMBER_BYTES = 8;

/** A version byte, then each number as a little-endian double. */
export function encodeRow(numbers: readonly number[]): Uint8Array {
  const bytes = new Uint8Array(1 + numbers.length * NUMBER_BYTES);
  const view = new DataView(bytes.buffer);
  bytes[0] = FORMAT_VERSION;
  for (let index = 0; index < numbers.length; index++) view.setFloat64(1 + index * NUMBER_BYTES, numbers[index], true);
  return bytes;
}

/** The numbers of a row, or none if it is missing or damaged. A row of a later format throws, so it is not overwritten. */
export function decodeRow(bytes: Uint8Array | undefined): number[] {
  if (bytes === undefined || bytes.length % NUMBER_BYTES !== 1 || bytes[0] < FORMAT_VERSION) return [];
  if (bytes[0] > FORMAT_VERSION) {
    throw new HeadgateError('STORE_UNAVAILABLE', `a row is in format ${bytes[0]}, which needs a later Headgate`);
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const numbers: number[] = [];
  for (let at = 1; at < bytes.length; at += NUMBER_BYTES) numbers.push(view.getFloat64(at, true));
  return numbers.some(Number.isNaN) ? [] : numbers;
}
