import { expect, onTestFinished, test } from 'vitest';
import { bundle, startWorkers } from './workerd.js';

const WORKER = `
  import { createLimiter } from '../../src/index.js';
  const limiter = createLimiter({ limit: '5/1h' });
  export default {
    fetch: () => Response.json(Array.from({ length: 5000 }, (_, key) => limiter.consumeSync('k' + key)).at(-1).remaining),
  };`;

test.each(['2024-09-01', '2025-09-01'])('a large memory store works with the compatibility date %s', async (date) => {
  const { urls, stop } = await startWorkers({ name: 'app', script: await bundle(WORKER), compatibilityDate: date });
  onTestFinished(stop);
  for (const remaining of ['4', '3']) expect(await (await fetch(urls[0])).text()).toBe(remaining);
});
