import { expect, onTestFinished, test } from 'vitest';
import { bundle, startWorkers } from './workerd.js';

const WORKER = `
  import { createLimiter } from '../../src/index.js';
  import { logRefusals } from '../../src/metrics/log.js';
  const limiter = createLimiter({ limit: '1/50ms' });
  logRefusals(limiter, { logger: { warn() {} } });
  export default {
    async fetch(request) {
      if (!request.url.endsWith('/leave')) return Response.json((await limiter.wait('k')).allowed);
      for (let call = 0; call < 500; call++) limiter.consumeSync('k');
      void limiter.wait('k');
      return new Response();
    },
  };`;

test('a request that ends while it waits leaves no other request waiting', async () => {
  const { urls, stop, output } = await startWorkers({ name: 'app', script: await bundle(WORKER) });
  onTestFinished(stop);
  await fetch(new URL('/leave', urls[0]));
  const answers = await Promise.all([1, 2, 3].map(async () => (await fetch(urls[0])).text()));
  expect(answers).toEqual(['true', 'true', 'true']);
  expect(output()).not.toMatch(/error|threw|different request/i);
});
