import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { save } from '../policy/files.js';
import { line, lines, START } from '../replay/logs.js';
import { startChromium } from '../support/chromium.js';
import { headgate } from './command.js';

const HOSTILE = `"'><img src=x onerror="document.title='owned'"></code></script><!--&lt ${'W'.repeat(100)}`;

async function newPage(width) {
  const browser = await startChromium();
  onTestFinished(() => browser.close());
  return browser.newPage({ viewport: { width, height: 900 } });
}

test('the page draws its chart, loads nothing else, and keeps hostile text as text', async () => {
  const policy = save('<b>.yaml', JSON.stringify({ rules: [{ name: '<i>api</i>', limit: '2/1m' }] }));
  const hostile = JSON.stringify({ time: START, ip: HOSTILE, method: 'GET', path: `/${HOSTILE}` });
  const log = save('<img src=x>.log', `${`${hostile}\n`.repeat(7)}nonsense\n${lines(3, (index) => line(index * 60))}`);
  const file = save('report.html', 'an older report');
  expect(await headgate(['replay', '-p', policy, '--html', file, log])).toMatchObject({ code: 0 });

  const page = await newPage(400);
  const events = [];
  page.on('request', (request) => events.push(request.url()));
  page.on('pageerror', (error) => events.push(error.message));
  page.on('console', (message) => events.push(message.text()));
  await page.goto(pathToFileURL(file).href);

  const texts = (selector) => page.locator(selector).allTextContents();
  expect(await texts('.tile')).toEqual(['Requests10', 'Allowed, 50.0%5', 'Refused, 50.0%5', 'Lines skipped1']);
  expect(await texts('tbody tr:first-child code')).toEqual([HOSTILE, `GET /${HOSTILE}`, HOSTILE]);
  expect(await texts('td')).toContain('<i>api</i>');
  expect(await page.locator('img, b, i').count()).toBe(0);
  expect(await page.title()).toBe('Headgate replay of <b>.yaml');
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);

  await page.locator('.u-over').hover({ position: { x: 0.4, y: 50 } });
  await expect.poll(() => texts('.u-value')).toEqual(['2025-01-29 00:00:00', '3', '5']);
  expect(events).toEqual([pathToFileURL(file).href]);

  // Even a script that got into the page would not run.
  await expect(page.addScriptTag({ content: "document.title = 'owned'" })).rejects.toThrow('Content Security Policy');
});

test('a report of one second fits a phone, explains its shadow totals, and has a time axis of seconds', async () => {
  const rules = [
    { name: 'api', limit: '4/1m' },
    { name: 'trial', limit: '1/1m', shadow: true },
  ];
  const log = line(0, { request: `GET /${'long/'.repeat(30)} HTTP/1.1` }).repeat(6);
  const file = save('report.html', '');
  await headgate(['replay', '-p', save('policy.yaml', JSON.stringify({ rules })), '--html', file], { input: log });
  const page = await newPage(390);
  await page.goto(pathToFileURL(file).href);

  const edges = await page
    .locator('.card td')
    .evaluateAll((cells) => cells.map((td) => td.getBoundingClientRect().right));
  expect(Math.max(...edges)).toBeLessThanOrEqual(390);
  expect(await page.locator('tr', { hasText: 'trial (shadow)' }).textContent()).toBe('trial (shadow)6583.3%');
  expect(await page.locator('main').textContent()).toContain('would have refused 3 of the allowed requests');
  await page.locator('.u-over').hover({ position: { x: 0.4, y: 50 } });
  await expect.poll(() => page.locator('.u-value').first().textContent()).toBe('2025-01-28 23:59:55');
});
