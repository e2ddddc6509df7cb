import { expect, test } from 'vitest';
import { brokenLinksOf, resolves } from './links.js';
import { PAGES } from './pages.js';

test.for(PAGES)('the relative links of %s resolve', (page) => {
  expect(brokenLinksOf(page)).toEqual([]);
});

test('a link to a missing page or heading is caught', () => {
  const links = ['recipes.md#login', 'recipes.md#nothing', 'nothing.md', '#nothing'];
  expect(links.filter((href) => resolves('docs/errors.md', href))).toEqual(['recipes.md#login']);
});
