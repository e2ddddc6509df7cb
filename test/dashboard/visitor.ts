import axe from 'axe-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { TOKEN } from '../service/support.js';
import { startChromium } from '../support/chromium.js';

const PATIENCE = { timeout: 30_000 };

/** Starts one Chromium for a test file. The function that it gives opens the live page, as a visitor uses it. */
export function useChromium() {
  let browser;
  beforeAll(async () => {
    browser = await startChromium();
  }, 60_000);
  afterAll(() => browser?.close());

  return async function visit(url, width = 1280) {
    const page = await browser.newPage({ viewport: { width, height: 844 } });
    onTestFinished(() => page.close());
    const [commands, errors] = [[], []];
    page.on('request', (request) => commands.push(request.postDataJSON()?.action));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && errors.push(message.text()));
    await page.goto(url);
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    return {
      page,
      commands,
      errors,
      press,
      /** Waits for the text of a part of the page to pass a matcher. */
      sees: (selector) => expect.poll(async () => (await page.locator(selector).allInnerTexts()).join('\n'), PATIENCE),
      async signIn(token = TOKEN) {
        await page.getByLabel('Admin token').fill(token);
        await press('Sign in');
      },
      async lookUp(text) {
        await page.getByLabel('Address, id or key').fill(text);
        await press('Look up');
      },
      confirm: (name) => page.getByRole('dialog').getByRole('button', { name }).click(),
      /** What axe-core finds wrong with the page as it is, in light and in dark. */
      async violations() {
        await page.evaluate(axe.source);
        const found = [];
        for (const colorScheme of ['light', 'dark']) {
          await page.emulateMedia({ colorScheme });
          const { violations } = await page.evaluate('axe.run()');
          found.push(
            ...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`)),
          );
        }
        return found;
      },
      /** The buttons and figures that reach past the side of the screen or of their card. */
      cutOff: () =>
        page.$$eval('body, .card, button, .figure, .usage', (all) =>
          all
            .filter(
              (each) => each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1,
            )
            .map((each) => each.outerHTML.slice(0, 80)),
        ),
    };
  };
}
