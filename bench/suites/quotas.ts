import Database from 'better-sqlite3';
import { calendarQuota, createLimiter, type Limit, type LimitSpec, memoryStore, type Store } from 'headgate';
import { redisStore } from 'headgate/redis';
import { sqliteStore } from 'headgate/sqlite';
import { Redis } from 'ioredis';
import { startRedis } from '../../test/support/redis.js';
import { type Case, concurrently, type Row, rates, type Subject, versus } from '../harness.js';
import { keyOf, ROOMY } from '../traffic.js';

// What it costs when each customer has a size and an anchor of their own, beside one quota for all of them.

const CUSTOMERS = 100_000;
const RATE = `${ROOMY}/1m`;

const quotaOf = (limit: number, anchor: Date | string): Limit => calendarQuota({ limit, per: 'month', anchor });

function customerOf(index: number): { key: string; size: number; date: Date; text: string; quota: Limit } {
  const [size, date] = [ROOMY - index, new Date(Date.UTC(2016, 0) + index * 3_333_333)];
  return { key: keyOf(index), size, date, text: date.toISOString(), quota: quotaOf(size, date) };
}

const WAYS: Record<string, (customer: ReturnType<typeof customerOf>) => Limit> = {
  kept: ({ quota }) => quota,
  'built from a Date': ({ size, date }) => quotaOf(size, date),
  'built from a string': ({ size, text }) => quotaOf(size, text),
};

const SHAPES: Record<string, (quota: Limit) => LimitSpec> = {
  alone: (quota) => quota,
  'beside a rate': (quota) => [RATE, quota],
};

type Open = () => Promise<{ store: Store; close?(): unknown }>;

async function onRedis(): ReturnType<Open> {
  const server = await startRedis();
  const client = new Redis(server.port);
  return { store: redisStore({ client, timeout: '10s' }), close: () => client.quit().then(server.stop) };
}

const STORES: [name: string, inFlight: number, open: Open][] = [
  ['memory', 1, async () => ({ store: memoryStore() })],
  ['Redis', 256, onRedis],
  ['SQLite', 256, async () => ({ store: sqliteStore({ database: new Database(':memory:'), timeout: '10s' }) })],
];

async function measure(work: string, inFlight: number, open: Open, shape: (quota: Limit) => LimitSpec): Promise<Row[]> {
  const { store, close } = await open();
  const customers = Array.from({ length: CUSTOMERS }, (_, index) => customerOf(index));
  const limiter = createLimiter({ name: 'api', store, limit: shape(customers[0].quota) });
  const shared = concurrently(inFlight, (serial) => limiter.consume(customers[serial % CUSTOMERS].key));
  const own = Object.entries(WAYS).map(([name, quota]): Subject => {
    const run = concurrently(inFlight, (serial) => {
      const customer = customers[serial % CUSTOMERS];
      return limiter.consume(customer.key, { limit: shape(quota(customer)) });
    });
    return { name, run };
  });
  await own[0].run(CUSTOMERS);
  const [value, ...values] = await rates([{ name: 'shared', run: shared }, ...own]);
  await store.close();
  await close?.();
  return own.map(({ name }, index) =>
    versus(`${work}, ${name}`, values[index], [{ name: 'one shared limit', value }], 0.5),
  );
}

export default STORES.flatMap(([store, inFlight, open]) =>
  Object.entries(SHAPES).map(([shapeName, shape]): Case => {
    const name = `${store}, ${shapeName}`;
    return { name, wide: true, run: () => measure(name, inFlight, open, shape) };
  }),
);
