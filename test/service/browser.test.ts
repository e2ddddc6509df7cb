import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { check, serverFor, serviceFor, TOKEN } from './support.js';

let browser;
beforeAll(async () => {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  // The name stands for a site whose DNS has been pointed at this machine. No other name resolves.
  const args = ['--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  browser = await chromium.launch({ executablePath, args });
});
afterAll(() => browser.close());

async function open(url) {
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  const response = await page.goto(url);
  return { page, errors, response };
}

const shows = (page, selector, hasText) => page.locator(selector, { hasText }).waitFor();

test('the page keeps its token over a reload, and says when it has lost the service', async () => {
  const { adminUrl } = await serviceFor({ token: TOKEN });
  const { page } = await open(adminUrl);
  await page.fill('#token', TOKEN);
  await page.press('#token', 'Enter');
  await shows(page, '#status', 'Live');

  await page.reload();
  await shows(page, '#status', 'Live');
  await page.context().setOffline(true);
  await shows(page, '#status', 'Not updating');
  expect(page.url()).toBe(`${adminUrl}/`);
});

test('another site can neither drive, read nor frame it', async () => {
  const { url, adminUrl } = await serviceFor();
  const other = await serverFor((_request, response) => response.setHeader('Content-Type', 'text/html').end('<body>'));
  const { page, errors } = await open(other);
  const block = { action: 'block', query: '203.0.113.7', duration: '1h' };
  const spend = { method: 'GET', path: '/api', address: '203.0.113.7' };
  const post = (target, body, init) =>
    page.evaluate(
      ([to, options]) =>
        fetch(to, options).then(
          ({ type }) => type,
          () => 'refused',
        ),
      [target, { method: 'POST', body: JSON.stringify(body), ...init }],
    );

  expect(await post(adminUrl, block, { headers: { 'Content-Type': 'application/json' } })).toBe('refused');
  expect(await post(adminUrl, block, { mode: 'no-cors' })).toBe('opaque');
  expect(await post(`${url}/v1/check`, spend, { mode: 'no-cors' })).toBe('opaque');
  await page.setContent(`<iframe src="${adminUrl}"></iframe>`);
  await expect.poll(() => errors.join(), { timeout: 20_000 }).toContain('frame-ancestors');
  expect(await check(url)).toMatchObject({ allowed: true, remaining: 2 });

  // The same command does block when no other site sends it.
  const headers = { 'Content-Type': 'application/json' };
  await fetch(adminUrl, { method: 'POST', headers, body: JSON.stringify(block) });
  expect(await check(url)).toMatchObject({ reason: 'blocked' });
});

test('nor can a site that has rebound its name to this machine', async () => {
  const { adminUrl } = await serviceFor();
  const { page, response } = await open(adminUrl.replace('127.0.0.1', 'rebound.test'));
  const init = { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{"action":"state"}' };
  expect(response.status()).toBe(421);
  expect(await page.evaluate((options) => fetch('/', options).then(({ status }) => status), init)).toBe(421);
});
