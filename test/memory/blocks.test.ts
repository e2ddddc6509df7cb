import { expect, test } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.js';
import { countingTurns } from '../support/turns.js';

/** A store with `count` blocks, of which all but every thousandth have run out. */
function withLapsedBlocks(count) {
  let now = 0;
  const store = memoryStore({ clock: () => now });
  const limiter = createLimiter({ name: 'api', store, limit: '5/1h' });
  const limitSet = limiter.limitSetFor(undefined);
  for (let key = 0; key < count; key++) store.block(limitSet, `${key}`, key % 1000 === 0 ? 3_600_000 : 1000);
  now = 1000;
  const inForce = Array.from({ length: Math.ceil(count / 1000) }, (_, index) => `${index * 1000}`).sort();
  return { store, limiter, limitSet, inForce };
}

const keysOf = (blocks) => blocks.map(({ key }) => key).sort();

test('other work runs while a million penalties are looked through', async () => {
  const { limiter, inForce } = withLapsedBlocks(1_000_000);
  const { result, turns } = await countingTurns(() => limiter.blocks({ max: 2000 }));
  expect(keysOf(result)).toEqual(inForce);
  expect(turns).toBeGreaterThan(5);
});

// At 16,384 keys a table starts to move its rows to other pages.
test.each([5000, 16_000, 40_000])('no block among %i is missed while rows come and go between pages', (count) => {
  const { store, limitSet, inForce } = withLapsedBlocks(count);
  const found = new Set();
  let changes = 0;
  for (const page of store.blocks(['api'])) {
    for (const { key } of page) if (!key.startsWith('new')) found.add(key);
    for (let step = 0; step < 300; step++, changes++) {
      if (step < 20 && changes % 1000 > 0) store.reset(limitSet, `${changes}`);
      store.block(limitSet, `new ${changes}`, 1000);
    }
  }
  expect([...found].sort()).toEqual(inForce);
});
