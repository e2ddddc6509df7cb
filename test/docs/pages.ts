import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { marked, type Token } from 'marked';
import { onTestFinished } from 'vitest';

export const PAGES = ['.', 'docs']
  .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.md'));

export const read = (path: string) => readFileSync(path, 'utf8');

/** A page's tokens of the given types, at any depth, in order. */
export function tokensOf(page: string, ...types: string[]) {
  const found: Token[] = [];
  marked.walkTokens(marked.lexer(read(page)), (token) => void (types.includes(token.type) && found.push(token)));
  return found;
}

/** The code blocks of all pages in the given languages, each with the line that its code starts on. */
export function blocksIn(...languages: string[]) {
  return PAGES.flatMap((page) => {
    const fences = read(page)
      .split('\n')
      .flatMap((text, index) => (/^[\s>]*```/.test(text) ? [index + 1] : []));
    return tokensOf(page, 'code')
      .filter(({ codeBlockStyle }) => codeBlockStyle !== 'indented')
      .map(({ lang, text }, index) => ({ page, line: fences[index * 2] + 1, language: lang, code: text }))
      .filter(({ language }) => languages.includes(language));
  });
}

/** A folder that lasts until the test ends. It is inside the package, so that 'headgate' names the build. */
export function scratchFolder() {
  mkdirSync('.cache', { recursive: true });
  const folder = mkdtempSync('.cache/docs-');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}
