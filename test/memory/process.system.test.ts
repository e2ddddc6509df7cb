import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

async function node(...args) {
  const options = { timeout: 170_000 };
  return (await promisify(execFile)(process.execPath, ['--import', 'tsx', '--expose-gc', ...args], options)).stdout;
}

const SOURCE = new URL('../../src/index.ts', import.meta.url);
const script = (body) => node('--input-type=module', '--eval', `import { createLimiter } from '${SOURCE}';\n${body}`);

test.each([
  ['short keys', 256, 1_000_000],
  ['the longest keys that are kept whole', 256, 400_000],
  ['full histories', 256, 100_000],
  ['long logs', 256, 50],
  ['limiter names', 256, 100_000],
  ['per-call windows', 256, 100_000],
  ['customers with their own quotas', 16, 100_000],
  ['long per-call lists of limits', 8, 200],
  ['keys of 8 KB', 4, 2000],
  ['keys cut from large strings', 4, 2000],
])(
  'a flood of %s takes under %i MB of real memory, and a refused client is still refused',
  async (flood, mostMegabytes, leastKeys) => {
    const result = JSON.parse(await node(fileURLToPath(new URL('flood.ts', import.meta.url)), flood));
    expect(result.megabytes).toBeLessThan(mostMegabytes);
    expect(result.reportedMegabytes).toBeGreaterThan(result.megabytes - 8);
    expect(result.keys).toBeGreaterThanOrEqual(leastKeys);
    expect(result.keys).toBeLessThanOrEqual(1_000_000);
    expect(result.stillRefused).toBe(true);
  },
  180_000,
);

test('a script exits by itself, however many keys it has used, but not before its waiters pass', async () => {
  const output = await script(`
    const limiter = createLimiter({ limit: '1/30d' });
    for (let key = 0; key < 5000; key++) await limiter.consume(key);
    await limiter.block('k', '30d');
    await limiter.wait('k', { signal: AbortSignal.timeout(10) }).catch(({ name }) => console.log(name));
    const paced = createLimiter({ limit: '1/50ms' });
    for (const job of [1, 2]) paced.wait('k').then(() => console.log(job));`);
  expect(output).toBe('TimeoutError\n1\n2\n');
});

test('a store that nobody holds is collected, timer and all', async () => {
  const output = await script(`
    const used = () => (gc(), process.memoryUsage().heapUsed / 2 ** 20);
    function fill() {
      const limiter = createLimiter({ limit: '1/30d' });
      for (let key = 0; key < 200_000; key++) limiter.consumeSync('client' + key);
      return used();
    }
    const full = fill();
    setImmediate(() => console.log(full - used()));`);
  expect(Number(output)).toBeGreaterThan(5);
});
