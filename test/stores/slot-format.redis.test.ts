// What format 1 stores for slots, in Redis and in rows. Running servers hold such bytes: never edit them here.
import { afterEach, describe, expect, test, vi } from 'vitest';
import { concurrency, createLimiter } from '../../src/index.js';
import { remoteStore } from '../../src/stores/remote/index.js';
import { decodeRow, encodeRow } from '../../src/stores/rows/codec.js';
import { mapBackend } from './map-backend.js';
import { admitted, HOUR, START, useStores } from './stores.js';

const { scene, redis } = useStores();
const LIMIT = concurrency({ limit: 10, ttl: '1h' });

afterEach(() => vi.restoreAllMocks());

const FORMATS = {
  Redis: {
    golden:
      '00d0c5b734187b42000068b734187b42000000000000144088ca0e5397db2f4380764b83b1010200000000008cca0e5397db2f435d7c4b83b101030000000000',
    open() {
      const { time, prefix, limiterOf } = scene('ioredis');
      const key = `${prefix}v1:api:slots:k`;
      const write = (bytes) => redis().set(key, bytes);
      return { time, limiter: limiterOf(LIMIT), read: () => redis().getBuffer(key), write };
    },
  },
  rows: {
    golden: '010088ca0e5397db2f4381dadbb4b06c05008cca0e5397db2f43b7f1dbb4b06c07',
    open() {
      const [time, rows] = [{ now: START }, new Map()];
      const store = remoteStore({ backend: mapBackend(rows), clock: () => time.now, timeout: '30s' });
      const limiter = createLimiter({ name: 'api', store, limit: LIMIT });
      const read = () => Buffer.from(rows.get('api:slots:k').value);
      return { time, limiter, read, write: (bytes) => rows.set('api:slots:k', { value: bytes, expiresAt: Infinity }) };
    },
  },
};

describe.each(Object.entries(FORMATS))('%s', (_name, { golden, open }) => {
  const bytes = Buffer.from(golden, 'hex');

  test('a history writes exactly the bytes of format 1', async () => {
    // The first slot id is drawn at random.
    vi.spyOn(crypto, 'getRandomValues').mockImplementation((array) => array.fill(0xfedcba9876543000n));
    const { time, limiter, read } = open();
    const held = [await limiter.consume('k', { cost: 2 }), await limiter.consume('k', { cost: 4 })];
    time.now += 1501;
    held.push(await limiter.consume('k', { cost: 3 }));
    await limiter.release(held[1]);
    expect((await read()).toString('hex')).toBe(golden);
  });

  test('those bytes are read', async () => {
    const { time, limiter, write } = open();
    await write(bytes);
    for (const [afterMs, used] of [
      [HOUR - 1, 5],
      [HOUR, 3],
      [HOUR + 1501, 0],
    ]) {
      time.now = START + afterMs;
      expect((await limiter.peek('k')).used).toBe(used);
    }
  });

  test('a damaged value counts as no slots, and the next admission replaces it', async () => {
    const negative = encodeRow(decodeRow(Buffer.from(FORMATS.rows.golden, 'hex')).map((number) => -number));
    for (const damaged of [bytes.subarray(0, -1), Buffer.from(negative), Buffer.alloc(bytes.length)]) {
      const { limiter, write } = open();
      await write(damaged);
      expect(await admitted(limiter, 11)).toBe(10);
    }
  });
});
