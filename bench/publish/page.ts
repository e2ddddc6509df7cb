// The page's tables. Each lies between `<!-- table: NAME -->` and `<!-- end -->`. NAME is a suite's name for its plain
// table, and that name with ` grid` for its grid.
import type { SuiteRun } from '../report.js';
import { GRIDS, PLAIN_HEAD, plainLine } from './layouts.js';
import { formatTable, parseTable, replaceLines, setCell, type Table } from './table.js';

const placeOf = (name: string): RegExp => new RegExp(`(?<=<!-- table: ${name} -->\\n).*?(?=<!-- end -->)`, 's');

/** The page's table of that name, if it has lines. */
export function tableIn(page: string, name: string): Table | undefined {
  return parseTable(placeOf(name).exec(page)?.[0] ?? '');
}

function withTable(page: string, name: string, table: Table): string {
  if (table.lines.length > 0 && !placeOf(name).test(page)) {
    throw new Error(
      `The page has no place for these rows. Add two lines to it:\n<!-- table: ${name} -->\n<!-- end -->`,
    );
  }
  return page.replace(placeOf(name), () => (table.lines.length > 0 ? `\n${formatTable(table)}\n` : ''));
}

/** The page with a run's figures in it. A run of a whole suite also removes the lines that the suite no longer gives. */
export function withRun(page: string, { suite, whole, rows }: SuiteRun): string {
  const start = (name: string, head: readonly string[]): Table =>
    (whole ? undefined : tableIn(page, name)) ?? { head: [...head], lines: [] };
  const layout = GRIDS[suite];

  const grid = start(`${suite} grid`, layout?.head ?? []);
  for (const cell of rows.flatMap((row) => layout?.cellsOf(row) ?? [])) setCell(grid, ...cell);

  const plain = start(suite, PLAIN_HEAD);
  replaceLines(plain, rows.filter((row) => layout?.cellsOf(row) === undefined).map(plainLine));

  return withTable(withTable(page, `${suite} grid`, grid), suite, plain);
}
