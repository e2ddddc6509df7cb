import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { createLimiter, memoryStore, slidingWindow } from '../../src/index.js';
import { SlidingWindow } from '../../src/limits/sliding-window.js';
import { Counter } from '../../src/stores/local/counter.js';
import { HashIndex, hashOf } from '../../src/stores/memory/key-index.js';
import { Table } from '../../src/stores/memory/table.js';
import { TableHandle } from '../../src/stores/memory/table-handle.js';
import { Tables } from '../../src/stores/memory/tables.js';

const keysOf = (prefix, length) => Array.from({ length }, (_, index) => `${prefix}${index}`);

function counterIn(tables, id, { pinned = false, window = '1m' } = {}) {
  const algorithm = Object.assign(new SlidingWindow(slidingWindow({ limit: 10, window })), { holdsSlots: pinned });
  return new Counter(algorithm, new TableHandle(tables, id, algorithm));
}

test('the hash index finds each row as keys come and go, even when their hashes collide', () => {
  const hashes = fc.array(fc.oneof(fc.integer(), fc.integer({ min: -8, max: 8 })), { minLength: 80, maxLength: 80 });
  const toggles = fc.array(fc.nat(79), { minLength: 200, maxLength: 400 });
  const property = fc.property(hashes, toggles, (hashOfKey, toggled) => {
    const keys = [];
    const index = new HashIndex(keys);
    const toggle = (key) => {
      const row = keys.indexOf(key);
      if (row < 0) return index.add(keys.push(key) - 1, hashOfKey[key]);
      index.remove(row, keys.length - 1);
      keys[row] = keys.at(-1);
      keys.pop();
    };
    const isRight = () => hashOfKey.every((hash, key) => index.find(`${key}`, hash) === keys.indexOf(`${key}`));
    const staysRight = (key) => {
      toggle(`${key}`);
      return isRight();
    };
    return toggled.every(staysRight) && [...keys].every(staysRight);
  });
  fc.assert(property, { numRuns: 30 });
});

test('similar keys spread evenly over the high and the low bits of the hash', () => {
  const hashes = keysOf('203.0.113.', 32_000).map((key) => hashOf(key, 7));
  for (const bitsOf of [(hash) => hash >>> 27, (hash) => (hash >> 1) & 31]) {
    const counts = Array(32).fill(0);
    for (const hash of hashes) counts[bitsOf(hash)]++;
    expect(Math.max(...counts)).toBeLessThan(1150);
  }
});

test('keys keep their histories while a table grows large, and all its bytes come back when they expire', () => {
  const tables = new Tables(1e6, () => 0);
  const counter = counterIn(tables, 'api');
  const early = keysOf('early', 16_000);
  for (const now of [0, 1000]) for (const key of early) counter.charge(key, 5, now);
  const isIntact = (key) => {
    counter.measure(key, 1, false, 2000);
    return counter.retryAfterMs === 58_000 && counter.resetAfterMs === 59_000;
  };
  for (const [index, key] of keysOf('late', 1000).entries()) {
    counter.charge(key, 1, 2000);
    if (index % 250 === 0) expect(early.every(isIntact)).toBe(true);
  }
  expect(new Set(counter.table.keys()).size).toBe(17_000);

  for (let call = 0; call < 20_000; call++) tables.makeRoom(100_000 + call);
  expect(tables.usage).toMatchObject({ keys: 0, bytes: 0, pages: [] });
  counter.measure('early0', 1, true, 100_000);
  expect([counter.remaining, [...counter.table.keys()]]).toEqual([9, ['early0']]);
});

test('pinned rows are never evicted, and the store returns to its bound once they have expired', () => {
  const tables = new Tables(200, () => 0);
  const [pinned, other] = [counterIn(tables, 'pinned', { pinned: true }), counterIn(tables, 'api', { window: '1d' })];
  for (const key of keysOf('k', 300)) {
    pinned.charge(key, 1, 0);
    other.charge(key, 10, 0);
  }
  expect([...pinned.table.keys()]).toHaveLength(300);
  other.charge('later', 1, 60_000);
  expect(tables.usage.keys).toBeLessThanOrEqual(200);
});

test('a new key in a full store looks at no more rows with 20,000 limiter names than with 200', () => {
  const looksFor = (names) => {
    const store = memoryStore({ maxKeys: names, clock: () => 0 });
    const add = (name) => createLimiter({ name, store, limit: '5/1m' }).consumeSync('k');
    for (const name of keysOf('old', names)) add(name);
    const spies = ['isExpired', 'retireIfEmpty'].map((method) => vi.spyOn(Table.prototype, method));
    for (const name of keysOf('new', 1000)) add(name);
    const looks = spies.reduce((sum, spy) => sum + spy.mock.calls.length, 0);
    vi.restoreAllMocks();
    expect(store.status().keys).toBe(names);
    return looks;
  };
  expect(looksFor(20_000)).toBeLessThan(looksFor(200) * 2);
});
