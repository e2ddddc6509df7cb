import { expect, test } from 'vitest';
import { eventually, useWorkers } from './scenes.js';

const { scene, control } = useWorkers();

const HOUR = 3_600_000;
const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const countsIn = ({ rows }) => rows.filter(({ key }) => !key.startsWith(':'));

test('two workers admit exactly the limit, across an eviction', async () => {
  const { one, two, evict } = scene({ limit: '50/1h', objects: 1 });
  const burst = (calls) => times(calls, (index) => [one, two][index % 2].consume('k'));
  const before = await burst(30);
  const { starts } = await control();
  await evict();
  const decisions = [...before, ...(await burst(60))];
  expect((await control()).starts).toBe(starts + 1);
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(50);
  expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
});

test('decisions over keys in several objects never admit too much, and charge only what they admit', async () => {
  const { one, two } = scene({ limit: '20/1h' });
  const { starts } = await control();
  const decisions = await times(40, (index) => [one, two][index % 2].consumeAll([`client${index % 4}`, 'everyone']));
  expect((await control()).starts).toBe(starts + 5);
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(20);
  const clients = await times(4, (index) => two.peek(`client${index}`));
  expect(clients.reduce((used, { remaining }) => used + 20 - remaining, 0)).toBe(20);
});

test('a lease serves later requests, and what is left goes back with no further request', async () => {
  const { one, two } = scene({ limit: '100000/1h', lease: true });
  await control({ batches: 0 });
  let requests = 0;
  await eventually(async () => {
    await one.consumeEach(Array(10).fill('k'));
    return ++requests - (await control()).batches;
  }).toBeGreaterThan(0);
  await eventually(async () => (await two.peek('k')).remaining).toBe(100_000 - 10 * requests);
});

test.each([1, 8])('the blocks of several limiters are each listed once, from %i objects', async (objects) => {
  const { one, two } = scene({ limit: '5/1h', objects });
  const keys = Array.from({ length: 1100 }, (_, index) => `key${index}`);
  // Their rows sort in another order than the names do.
  const names = ['b', 'a', 'a-z'];
  for (const name of names) await one.block(name, keys);
  await one.block('unasked', ['k']);
  const expected = names.flatMap((name) => keys.map((key) => `${name} ${key}`));
  expect((await two.blocks(names)).sort()).toEqual(expected.sort());
});

test('keys with quotes, NUL, lone surrogates and mixed case stay distinct', async () => {
  const keys = [
    'a',
    'A',
    'a\0',
    'a\0b',
    'a%00',
    "a'",
    'a"',
    "a'; DROP TABLE headgate; --",
    '\ud800',
    '\ud801',
    '\ufffd',
  ];
  const { one, two } = scene({ limit: '100/1h', objects: 1 });
  for (const [index, key] of keys.entries()) await one.consume(key, index + 1);
  for (const [index, key] of keys.entries()) expect((await two.peek(key)).remaining).toBe(99 - index);
});

test('an admission writes its count and a receipt, and a refusal or a peek writes nothing', async () => {
  const { one, two, contents } = scene({ limit: '11/1h', objects: 1 });
  await one.consume('k');
  await control({ rowsWritten: 0 });
  for (let call = 0; call < 10; call++) await one.consume('k');
  expect((await control()).rowsWritten).toBe(20);
  expect(await two.consume('k')).toMatchObject({ allowed: false });
  await two.peek('other');
  expect((await control()).rowsWritten).toBe(20);
  // Eleven requests have used one receipt.
  expect((await contents()).rows).toHaveLength(2);
});

test('calls that a request makes together travel together', async () => {
  const { one } = scene({ limit: '3/1h' });
  await control({ batches: 0 });
  const decisions = await one.consumeEach(['k', 'k', 'k', 'k']);
  expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, true, false]);
  expect((await control()).batches).toBe(1);
});

test('an object whose rows have all expired deletes its database, sets no alarm, and works again', async () => {
  const { one, contents, passTwoHours } = scene({ limit: '5/1m', objects: 1 });
  await one.consumeEach(Array.from({ length: 2500 }, (_, index) => `key${index}`));
  expect(countsIn(await contents())).toHaveLength(2500);
  await passTwoHours();
  await eventually(contents).toEqual({ rows: null, alarm: null });
  expect(await one.consume('key1')).toEqual({ allowed: true, remaining: 4, degraded: false });
  expect((await contents()).alarm).toBeGreaterThan(Date.now());
});

test('an alarm keeps the rows that still count, and comes again', async () => {
  const { one, two, contents, passTwoHours } = scene({ limit: '5/1d', objects: 1 });
  await one.consume('k');
  await passTwoHours();
  // The receipt has expired.
  await eventually(async () => (await contents()).rows.length).toBe(1);
  await eventually(async () => (await contents()).alarm).toBeGreaterThan(Date.now() + HOUR / 2);
  expect((await two.peek('k')).remaining).toBe(4);
});

test.each([
  ['OTHER', 'Pass a namespace whose class is `RateLimitObject`.'],
  ['NO_SQLITE', 'List the class under `new_sqlite_classes`'],
])('the binding %s is an outage, and the log says what to do', async (binding, remedy) => {
  const { one } = scene({ limit: '5/1h', binding });
  expect(await one.consume('k')).toMatchObject({ allowed: true, degraded: true });
  expect(await one.status()).toMatchObject({
    kind: 'durable-objects',
    up: false,
    lines: [expect.stringContaining(remedy)],
  });
});
