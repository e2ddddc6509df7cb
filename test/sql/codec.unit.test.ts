import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeRow, encodeRow } from '../../src/stores/rows/codec.js';
import { receiptOf } from '../../src/stores/rows/receipt.js';

const hexOf = (numbers) => Buffer.from(encodeRow(numbers)).toString('hex');
const edges = [2 ** 31, 2 ** 32, 2 ** 50 - 1, 2 ** 50, 2 ** 53, Infinity].flatMap((edge) => [edge, -edge]);

test('any numbers come back as they were', () => {
  const number = fc.oneof(fc.integer(), fc.maxSafeInteger(), fc.double({ noNaN: true }), fc.constantFrom(...edges));
  const property = fc.property(fc.array(number), (numbers) => {
    // Adding 0 turns -0 into 0, which is how it is stored.
    expect(decodeRow(encodeRow(numbers))).toEqual(numbers.map((each) => each + 0));
  });
  fc.assert(property, { numRuns: 1000 });
});

test('the bytes of each kind of number, and of a receipt', () => {
  expect(hexOf([0, 1, -1, 65, 0.5])).toBe('01' + '01' + '03' + '02' + '8101' + '00000000000000e03f');
  const limits = [{ limit: 10, remaining: 9, resetAfterMs: 60, retryAfterMs: 0, nextUnitMs: 60 }];
  const results = [[{ at: 50, charged: true, blockedMs: 0, limits }]];
  expect(hexOf(receiptOf(7, { time: 50, results }))).toBe('010f650c6411791201');
});

test.each(['', '00', '0180', '010300ffff', '0100000000000000f87f', `01${'ff'.repeat(20)}01`])(
  'the damaged row "%s" has no numbers',
  (hex) => expect(decodeRow(Buffer.from(hex, 'hex'))).toEqual([]),
);
