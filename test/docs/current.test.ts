// The parts of the manual that are made from code. `npx vitest run test/docs/current --update` makes them again.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { read, tokensOf } from './pages.js';

/** A code block whose first line names the file that the rest of it copies. */
const QUOTE = /^```ts\n\/\/ (examples\/\S+)\n.*?^```$/gms;

test('the recipes page quotes every recipe', async () => {
  const page = read('docs/recipes.md');
  const quoted = [...page.matchAll(QUOTE)].map(([, file]) => file);
  const recipes = readdirSync('examples/recipes').map((name) => `examples/recipes/${name}`);
  expect(quoted).toEqual(expect.arrayContaining(recipes));
});

test.each(['docs/recipes.md', 'docs/quotas.md'])('%s quotes each example as it stands', async (page) => {
  const current = read(page).replace(QUOTE, (_, file) => `\`\`\`ts\n// ${file}\n${read(file)}\`\`\``);
  await expect(current).toMatchFileSnapshot(`../../${page}`);
});

test('the picture of the algorithms, and its description, show what they do', async () => {
  const picture = execFileSync(process.execPath, ['scripts/draw-algorithms.js'], { encoding: 'utf8' });
  await expect(picture).toMatchFileSnapshot('../../docs/images/algorithms.svg');

  const drawn = [...picture.matchAll(/>(\w+)<\/text>\n.*<tspan.*>(\d+)</g)].map(
    ([, name, most]) => `${most} for ${name}`,
  );
  expect(tokensOf('docs/algorithms.md', 'image')[0].text.match(/\d+ for \w+/g)).toEqual(drawn);
});

test('the errors page has a cause and a remedy for every code, and for no other', () => {
  const [union] = /type ErrorCode =[^;]+/.exec(read('src/common/errors.ts'));
  const documented = tokensOf('docs/errors.md', 'table')
    .filter(({ header }) => header[0].text === 'Code')
    .flatMap(({ rows }) => rows)
    .filter(([, cause, remedy]) => cause.text && remedy.text)
    .map(([code]) => code.text.replaceAll('`', ''));
  expect(documented.sort()).toEqual(union.match(/(?<=')\w+(?=')/g).sort());
});
