/** Control characters, line separators, and the invisible marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

/** `text` as one line that cannot drive a terminal. The escapes are JSON's, so JSON stays JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Writes the lines, each made printable. */
export function print(lines: readonly string[], stream: NodeJS.WritableStream = process.stdout): void {
  stream.write(`${lines.map(printable).join('\n')}\n`);
}
