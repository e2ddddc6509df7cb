/** Lua code, or a list of pieces that go on lines of their own. */
type Insert = string | number | readonly string[];

/**
 * A tag for Lua code. It removes the indentation that the code has in the TypeScript file, and indents each inserted
 * piece like the line that it is put on. A line that holds only an empty piece is left out.
 */
export function lua(texts: TemplateStringsArray, ...inserts: Insert[]): string {
  const margin = /^\n( *)/.exec(texts[0])?.[1] ?? '';
  const dedent = (text: string): string => text.replaceAll(`\n${margin}`, '\n');
  let code = dedent(texts[0]);
  for (const [index, insert] of inserts.entries()) {
    const piece = typeof insert === 'object' ? insert.join('\n') : String(insert);
    const lineStart = code.lastIndexOf('\n');
    const line = code.slice(lineStart + 1);
    const indent = ' '.repeat(line.length - line.trimStart().length);
    if (piece === '' && line === indent) code = code.slice(0, lineStart);
    code += piece.replace(/\n(?!\n)/g, `\n${indent}`) + dedent(texts[index + 1]);
  }
  return code.trim();
}

/** `base + offset` as Lua, without a needless addition. */
export function plus(base: string, offset: number): string {
  return offset === 0 ? base : `${base} + ${offset}`;
}

/** A whole number as a command's argument. Redis 7.2 would pass on a round number as `1e+8`. */
export function integer(value: string): string {
  return `format('%d', ${value})`;
}
