// Floods a store with default options, and prints what that really costs. Run by ./process.system.test.ts.
import { calendarQuota, createLimiter, memoryStore, slidingWindowLog } from '../../src/index.js';

let now = Date.UTC(2029, 0);
const store = memoryStore({ clock: () => now });
const limiter = createLimiter({ name: 'api', store, limit: '100/1d' });

function repeat(times, action) {
  for (let index = 0; index < times; index++) action(index);
}

const FLOODS = {
  'short keys': () => repeat(1_200_000, (key) => limiter.consumeSync(`203.0.113.${key}`)),
  'the longest keys that are kept whole': () =>
    repeat(800_000, (key) => limiter.consumeSync(String(key).padEnd(128, '語'))),
  'keys of 8 KB': () => repeat(2000, (key) => limiter.consumeSync(String(key).padEnd(8192, 'x'))),
  'keys cut from large strings': () =>
    repeat(2000, (key) => limiter.consumeSync(String(key).padEnd(200_000, 'x').slice(0, 40))),
  'full histories': () =>
    repeat(200, (group) => {
      now = Date.UTC(2029, 0);
      repeat(64, () => {
        repeat(1000, (key) => limiter.consumeSync(group * 1000 + key));
        now += 1_350_000;
      });
    }),
  'limiter names': () =>
    repeat(250_000, (name) => createLimiter({ name: `tenant-${name}`, store, limit: '100/1d' }).consumeSync('k')),
  'per-call windows': () => repeat(250_000, (ms) => limiter.consumeSync('k', { limit: `100/${60_000 + ms}ms` })),
  'customers with their own quotas': () =>
    repeat(300_000, (call) => {
      const customer = call % 100_000;
      const anchor = new Date(now - customer * 3_333_333);
      const limit = calendarQuota({ limit: 1000 + customer, per: 'month', timeZone: 'Europe/Berlin', anchor });
      limiter.consumeSync(customer, { limit });
    }),
  'long per-call lists of limits': () => {
    const others = Array.from({ length: 200 }, (_, index) => `100/${index + 1}m`);
    repeat(1000, (size) => limiter.consumeSync('k', { limit: [`${size + 1}/1d`, ...others] }));
  },
  'long logs': () => {
    const options = { limit: slidingWindowLog({ limit: 1e9, window: '1d' }) };
    repeat(160_000, () => {
      repeat(100, (key) => limiter.consumeSync(key, options));
      now++;
    });
  },
};

function usedMegabytes() {
  // A collection frees dead buffers on another thread, and the next one waits for that.
  repeat(2, () => globalThis.gc());
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return (heapUsed + arrayBuffers) / 2 ** 20;
}

const client = { limit: '1/366d' };
repeat(2, () => limiter.consumeSync('refused', client));
const before = usedMegabytes();
FLOODS[process.argv[2]]();
const megabytes = usedMegabytes() - before;
const stillRefused = !limiter.consumeSync('refused', client).allowed;
const reportedMegabytes = (await store.usedBytes()) / 2 ** 20;
console.log(JSON.stringify({ megabytes, reportedMegabytes, keys: store.status().keys, stillRefused }));
