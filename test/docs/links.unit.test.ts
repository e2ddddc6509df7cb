import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { PAGES, tokensOf } from './pages.js';

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page: string) {
  const slugs = tokensOf(page, 'heading').map(({ text }) =>
    text
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function resolves(page: string, href: string) {
  const [path, anchor] = decodeURI(href).split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (!anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor));
}

test.for(PAGES)('the relative links of %s resolve', (page) => {
  const relative = tokensOf(page, 'link', 'image')
    .map(({ href }) => href)
    .filter((href) => !URL.canParse(href));
  expect(relative.filter((href) => !resolves(page, href))).toEqual([]);
});

test('a link to a missing page or heading is caught', () => {
  const links = ['recipes.md#login', 'recipes.md#nothing', 'nothing.md', '#nothing'];
  expect(links.filter((href) => resolves('docs/errors.md', href))).toEqual(['recipes.md#login']);
});
