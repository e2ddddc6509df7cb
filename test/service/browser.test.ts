import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { check, serverFor, serviceFor, TOKEN } from './support.js';

const HOSTILE = `"'></code></script><img src=x onerror="document.title='owned'">\u202e${'W'.repeat(50)}`;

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

test('shows traffic as it comes, keeps hostile text as text, and can look up, reset and block', async () => {
  const { url, adminUrl } = await serviceFor();
  const { page, errors } = await open(adminUrl);
  await shows(page, '#no-clients', 'Nobody');
  const hostile = () => check(url, { id: HOSTILE, path: `/api/${HOSTILE}` });
  for (let call = 0; call < 8; call++) await hostile();

  await shows(page, '#tiles', 'Refused562.5%');
  await shows(page, '#tiles', '1 key,');
  expect(await page.locator('#clients td').allTextContents()).toEqual([
    `id:${HOSTILE}`,
    'api',
    `GET /api/${HOSTILE}`,
    '203.0.113.7',
    '5',
    '',
    'Look up',
  ]);
  expect(await page.locator('#rules tr').first().textContent()).toContain('3 in any hour');
  expect((await page.locator('#chart canvas').boundingBox()).width).toBeGreaterThan(1000);

  await page.click('#clients button');
  await shows(page, '#standing', 'Refused');
  await page.click('#reset');
  await shows(page, '#limits', '3 of 3');
  expect((await hostile()).allowed).toBe(true);
  await page.click('#block');
  await shows(page, '#standing', 'Blocked It can try again in 15 minutes');
  expect((await hostile()).reason).toBe('blocked');

  expect(await page.locator('img').count()).toBe(0);
  expect(await page.title()).toBe('Headgate');
  expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
  expect(errors).toEqual([]);
});

test('asks for the token, explains a wrong look-up, and says when it has lost the service', async () => {
  const { adminUrl } = await serviceFor({ token: TOKEN });
  const { page } = await open(adminUrl);
  const submit = (field, text) => page.fill(field, text).then(() => page.press(field, 'Enter'));
  await submit('#token', 'not-the-token');
  await shows(page, '#wrong-token', 'not the token');
  await submit('#token', TOKEN);
  await submit('#value', '<b>nobody</b>');
  await shows(page, '#problem', 'address cannot be "<b>nobody</b>"');
  await submit('#value', ' ::ffff:203.0.113.7 ');
  await shows(page, '#standing', 'Allowed');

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
  const block = { action: 'block', rule: '0/api', by: 'address', value: '203.0.113.7', duration: '1h' };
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
});

test('nor can a site that has rebound its name to this machine', async () => {
  const { adminUrl } = await serviceFor();
  const { page, response } = await open(adminUrl.replace('127.0.0.1', 'rebound.test'));
  const init = { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: '{"action":"state"}' };
  expect(response.status()).toBe(421);
  expect(await page.evaluate((options) => fetch('/', options).then(({ status }) => status), init)).toBe(421);
});
