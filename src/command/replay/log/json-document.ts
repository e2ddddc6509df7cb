/** An array of objects, or an indented object. A few lines, such as a tool's warnings, may come before an array. */
const DOCUMENT_START = /^\s*(?:\[\s*[{\]]|\{[ \t]*\n)|^(?:.*\n){1,5}\[\n\s*\{\s*"/;
/** The text so far is too short to tell. */
const UNDECIDED = /^\s{0,1000}(?:\[\s{0,1000}|\{[ \t]{0,1000})?$/;
const SIGNIFICANT = /["\\{}\n]/g;
const ARRAY_PUNCTUATION = /^[\s[\],]+/;

/**
 * Passes text on, a chunk at a time. If it is a JSON array or indented JSON, as `gcloud logging read --format=json`
 * and `jq` print, each object is put on one line. Blank lines take the place of the rest, so line numbers still hold.
 */
export async function* withOneObjectPerLine(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let start = '';
  let convert: ((text: string) => string) | undefined;
  for await (const chunk of chunks) {
    if (convert !== undefined) {
      yield convert(chunk);
      continue;
    }
    start += chunk;
    if (UNDECIDED.test(start)) continue;
    convert = DOCUMENT_START.test(start) ? objectJoiner() : (text): string => text;
    yield convert(start);
  }
  if (convert === undefined) yield start;
}

/** Makes a function that converts each chunk of a document in turn. It keeps no text between chunks. */
function objectJoiner(): (text: string) => string {
  let depth = 0;
  let inString = false;
  /** Whether this line is other text between the objects, which is passed on. */
  let inOtherText = false;
  /** The position in the chunk of the character after a backslash. */
  let escapedAt = -1;
  /** Line ends that were taken out of an object, and are written after it. */
  let owedLineEnds = 0;
  let lineHasObject = false;

  return (text) => {
    let converted = '';
    let from = 0;
    const copyUpTo = (end: number): void => {
      const between = depth === 0 && !inOtherText;
      const part = between ? text.slice(from, end).replace(ARRAY_PUNCTUATION, '') : text.slice(from, end);
      inOtherText ||= between && part !== '';
      converted += part;
      from = end;
    };
    const endLine = (): void => {
      converted += '\n'.repeat(Math.max(owedLineEnds, 1));
      owedLineEnds = 0;
      lineHasObject = inOtherText = false;
    };
    for (const { 0: character, index } of text.matchAll(SIGNIFICANT)) {
      if (character === '\n') {
        copyUpTo(index);
        from++;
        owedLineEnds++;
        if (depth === 0) endLine();
        // No JSON string has a line end in it, so a damaged string stops here.
        inString = false;
      } else if (inString) {
        if (index === escapedAt) continue;
        if (character === '\\') escapedAt = index + 1;
        inString = character !== '"';
      } else if (character === '"') {
        inString = true;
      } else if (character === '{') {
        copyUpTo(index);
        if (inOtherText) continue;
        if (depth++ === 0 && lineHasObject) endLine();
        lineHasObject = true;
      } else if (character === '}' && depth > 0) {
        copyUpTo(index + 1);
        depth--;
      }
    }
    copyUpTo(text.length);
    escapedAt -= text.length;
    return converted;
  };
}
