/** A table of the page. The first cell of a line says what was measured, and the lines of a new run are matched by it. */
export interface Table {
  head: string[];
  lines: string[][];
}

/** The table in a piece of Markdown, or undefined if there is none. */
export function parseTable(markdown: string): Table | undefined {
  const [head, , ...lines] = markdown
    .split('\n')
    .filter((line) => line.startsWith('|'))
    .map((line) =>
      line
        .trim()
        .slice(1, -1)
        .split('|')
        .map((cell) => cell.trim()),
    );
  return head && { head, lines };
}

/** A table as Markdown. */
export function formatTable({ head, lines }: Table): string {
  const all = [head, head.map(() => '---'), ...lines];
  return all.map((cells) => `| ${head.map((_, at) => cells[at] ?? '').join(' | ')} |\n`).join('');
}

/** Writes one cell. A line or a column that the table does not have yet is added at the end. */
export function setCell({ head, lines }: Table, work: string, column: string, text: string): void {
  if (!head.includes(column)) head.push(column);
  const line = lines.find(([first]) => first === work) ?? lines[lines.push([work]) - 1];
  line[head.indexOf(column)] = text;
}

/** Puts `fresh` in the place of the lines for the same work, or else at the end. One work may have several lines. */
export function replaceLines(table: Table, fresh: readonly string[][]): void {
  for (const work of new Set(fresh.map(([first]) => first))) {
    const at = table.lines.findIndex(([first]) => first === work);
    table.lines = table.lines.filter(([first]) => first !== work);
    table.lines.splice(at < 0 ? table.lines.length : at, 0, ...fresh.filter(([first]) => first === work));
  }
}
