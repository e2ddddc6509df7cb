import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tokensOf } from './pages.js';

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

/** Whether a link on `page` leads to a file that exists, and to a heading in it if it names one. */
export function resolves(page: string, href: string) {
  const [path, anchor] = decodeURI(href).split('#');
  const target = path ? join(dirname(page), path) : page;
  return existsSync(target) && (!anchor || !target.endsWith('.md') || anchorsOf(target).includes(anchor));
}

/** The relative links of a page that lead nowhere, each with the page's path. */
export function brokenLinksOf(page: string) {
  return tokensOf(page, 'link', 'image')
    .filter(({ href }) => !URL.canParse(href) && !resolves(page, href))
    .map(({ href }) => `${page}: ${href}`);
}
