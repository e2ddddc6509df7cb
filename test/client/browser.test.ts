import { execSync } from 'node:child_process';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { serve } from './crowd.js';

let browser;
let bundle;

beforeAll(async () => {
  // For a browser, so a `node:` import fails the build.
  const options = { entryPoints: ['src/client/index.ts'], bundle: true, platform: 'browser', globalName: 'headgate' };
  bundle = (await build({ ...options, write: false })).outputFiles[0].text;
  browser = await chromium.launch({ executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim() });
});
afterAll(() => browser?.close());

async function serving(limit, headers) {
  const server = await serve(rateLimit({ limit, headers }));
  onTestFinished(server.stop);
  return server;
}

async function pageAt({ origin }) {
  const page = await browser.newPage();
  await page.goto(origin);
  await page.addScriptTag({ content: bundle });
  return page;
}

test('calls to another origin are paced, and none is refused', async () => {
  const [site, api] = [await serving('unlimited'), await serving('10/1s')];
  const statuses = await (await pageAt(site)).evaluate((url) => {
    const fetch = headgate.createFetch();
    return Promise.all(Array.from({ length: 25 }, async (_, index) => (await fetch(`${url}/${index}`)).status));
  }, `${api.origin}/api`);
  expect(statuses).toEqual(Array(25).fill(200));
  expect(api.counts.refusals).toBe(0);
});

test('a Request with a body is sent again after Retry-After', async () => {
  const site = await serving('1/2s', false);
  const body = await (await pageAt(site)).evaluate(async () => {
    const fetch = headgate.createFetch();
    await fetch('/api');
    return (await fetch(new Request('/api', { method: 'POST', body: 'hello' }))).text();
  });
  expect([body, site.counts.refusals]).toEqual(['hello', 1]);
});

test('a Request made from a stream is not sent again', async () => {
  const sent = await (await pageAt(await serving('unlimited'))).evaluate(async () => {
    // Chromium streams a body only over HTTP/2, so the network is stood in for.
    const bodies = [];
    const refuse = async (request) =>
      new Response(null, { status: 429, statusText: bodies.push(await request.text()) });
    const request = new Request('/api', { method: 'PUT', body: new Blob(['hello']).stream(), duplex: 'half' });
    await headgate.createFetch({ fetch: refuse, backoff: '1ms' })(request);
    return bodies;
  });
  expect(sent).toEqual(['hello']);
});

test('a signal ends a wait', async () => {
  const site = await serving('1/1m');
  const name = await (await pageAt(site)).evaluate(async () => {
    const fetch = headgate.createFetch();
    await fetch('/api');
    return fetch('/api', { signal: AbortSignal.timeout(50) }).catch((error) => error.name);
  });
  expect([name, site.counts.refusals]).toEqual(['TimeoutError', 0]);
});
