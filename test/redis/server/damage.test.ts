import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decideOne } from '../../../src/limiter/decide.js';
import { limitSetCache } from '../../../src/limiter/limit-set.js';
import { clients, ready } from '../clients.js';
import { algorithms, PATIENT, sharedServer, subject } from '../subject.js';

const NOW = 1_800_000_000_000;
const server = sharedServer();

// Plain noise is nearly always seen for what it is. Numbers that are nearly right get further.
const number = fc.oneof(
  fc.integer({ min: -3, max: 12 }),
  fc.integer({ min: -7_200_000, max: 7_200_000 }).map((offset) => NOW + offset),
  fc.constantFrom(NaN, Infinity, -Infinity, 0.5, 1e30, -1e29, 1e300, -1e300, 2 ** 53),
);
const packed = (numbers) => Buffer.from(Float64Array.from(numbers).buffer);
const doubles = (count) => fc.array(number, { minLength: count, maxLength: count }).map(packed);
const noise = (minLength, maxLength = minLength) => fc.uint8Array({ minLength, maxLength }).map(Buffer.from);
const joined = (...parts) => fc.tuple(...parts).map(Buffer.concat);
const recentTime = fc.integer({ min: -4_000_000, max: 1000 }).map((offset) => NOW + offset);
const packedTime = recentTime.map((time) => {
  const bytes = Buffer.alloc(6);
  bytes.writeIntLE(time, 0, 6);
  return bytes;
});

const SIZES = { slidingWindow: 32, slidingWindowCounter: 24, fixedWindow: 16, tokenBucket: 24, calendarQuota: 16 };
const asString = (value) => value.map((bytes) => ['SET', bytes]);
const members = (member) =>
  fc.array(fc.tuple(fc.oneof(recentTime, fc.constantFrom('-inf', '+inf', 0.5)), member), {
    minLength: 1,
    maxLength: 5,
  });

/** Commands that leave something other than state of `size` bytes in a key. */
const damage = (size = 32) => ({
  'the wrong type': fc.constantFrom(['HSET', 'a', 1], ['RPUSH', 'a'], ['SADD', 'a'], ['ZADD', 1, 'a'], ['SET', '7']),
  'the wrong length': asString(noise(0, 80)),
  'junk of the right length': asString(fc.oneof(noise(size), doubles(size / 8), joined(doubles(size / 8), noise(24)))),
  'junk members': members(fc.oneof(noise(0, 40), noise(32), joined(packedTime, noise(26)))).map((pairs) => [
    'ZADD',
    ...pairs.flat(),
  ]),
});

/** Holds that, in one batch with calls on a damaged key, other keys are decided as ever. */
async function expectContained({ limit, commands, part, lockoutMs = [] }) {
  const client = await ready(clients.ioredis.single(server.port));
  const { store, prefix, limiter } = subject(client, { ...PATIENT, clock: () => NOW });
  const api = limiter(limit);
  const limitSet = limitSetCache({ name: 'api', store, onStoreError: 'deny', lockoutMs, provisional: true })(limit);
  let run = 0;
  await fc.assert(
    fc.asyncProperty(commands, async ([command, ...rest]) => {
      const [bad, good] = [`bad-${++run}`, `good-${run}`];
      const earlier = [await api.consume(bad), await api.consume(bad)];
      const key = `${prefix}v1:api:${part}:${bad}`;
      await client
        .multi()
        .del(key)
        .call(command, key, ...rest)
        .exec();

      const calls = [
        () => api.peek(bad),
        () => api.consume(bad),
        () => api.consume(bad, { cost: 4 }),
        () => decideOne(limitSet, bad, 5, true),
        () => api.refund(earlier[0]),
        () => api.settle(earlier[1], 3),
        () => api.block(bad, '1s'),
        () => api.reset(bad),
      ];
      const answers = await Promise.all(calls.flatMap((call) => [call(), api.consume(good)]));
      const others = answers.filter((_, index) => index % 2 === 1);
      expect(others.map(({ remaining, degraded }) => degraded || remaining)).toEqual([9, 8, 7, 6, 5, 4, 3, 2]);
      expect(await api.consume(bad)).toMatchObject({ remaining: 9, degraded: false });
    }),
    { numRuns: Number(process.env.RUNS ?? 60) },
  );
}

describe.each(Object.entries(algorithms(10)))('a %s key', (name, limit) => {
  test.each(Object.entries(damage(SIZES[name])))('with %s spoils no other call', async (_kind, commands) => {
    await expectContained({ limit, commands, part: limit.stateId });
  });
});

test.each([
  ['slidingWindow', [NOW, 0.5, NOW, 0.5]],
  ['slidingWindowCounter', [NOW, 0, 0.5]],
  ['fixedWindow', [NOW + 1000, 0.5]],
])('a %s key with half a unit used spoils no other call', async (name, numbers) => {
  const limit = algorithms(10)[name];
  await expectContained({ limit, commands: fc.constant(['SET', packed(numbers)]), part: limit.stateId });
});

test.each(Object.entries(damage(40)))('a penalty with %s spoils no other call', async (_kind, commands) => {
  await expectContained({ limit: '10/1h', commands, part: 'guard', lockoutMs: [1000, 5000] });
});

test.each(Object.entries(algorithms(10)))(
  '%s takes foreign data for no usage, and replaces it',
  async (_name, limit) => {
    const { prefix, limiter } = subject(clients.ioredis.single(server.port), PATIENT);
    const foreign = { hash: ['HSET', 'a', 1], text: ['SET', 'some text'], set: ['ZADD', Date.now(), 'member'] };
    for (const [key, [command, ...rest]] of Object.entries(foreign)) {
      const stored = `${prefix}v1:api:${limit.stateId}:${key}`;
      await server.call(command, stored, ...rest);
      await limiter(limit).consume(key);
      expect(await limiter(limit).consume(key)).toMatchObject({ remaining: 8, degraded: false });
      expect(await server.call('PTTL', stored)).toBeGreaterThan(0);
    }
  },
);
