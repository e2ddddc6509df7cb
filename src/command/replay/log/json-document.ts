/** An array of objects, or an object that is laid out over several lines. */
const DOCUMENT_START = /^\s*(?:\[\s*[{\]]|\{[ \t]*[\r\n])/;
/** The text so far is too short to tell. */
const UNDECIDED = /^\s{0,1000}(?:\[\s{0,1000}|\{[ \t]{0,1000})?$/;
const SIGNIFICANT = /["\\{}\n]/g;
const ARRAY_PUNCTUATION = /[[\],]/g;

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
  /** The position in the chunk of the character after a backslash. */
  let escapedAt = -1;
  /** Line ends that were taken out, and are written before the next object. */
  let owedLineEnds = 0;
  let followsObject = false;

  return (text) => {
    let converted = '';
    let from = 0;
    const copyUpTo = (end: number): void => {
      const part = text.slice(from, end);
      converted += depth > 0 ? part : part.replace(ARRAY_PUNCTUATION, '');
      from = end;
    };
    for (const { 0: character, index } of text.matchAll(SIGNIFICANT)) {
      if (character === '\n') {
        copyUpTo(index);
        from++;
        owedLineEnds++;
        // No JSON string has a line end in it, so a damaged string stops here.
        inString = false;
      } else if (inString) {
        if (index === escapedAt) continue;
        if (character === '\\') escapedAt = index + 1;
        inString = character !== '"';
      } else if (character === '"') {
        inString = true;
      } else if (character === '{') {
        if (depth === 0) {
          copyUpTo(index);
          converted += '\n'.repeat(Math.max(owedLineEnds, followsObject ? 1 : 0));
          owedLineEnds = 0;
        }
        depth++;
      } else if (character === '}' && depth > 0) {
        if (depth === 1) copyUpTo(index + 1);
        depth--;
        followsObject = true;
      }
    }
    copyUpTo(text.length);
    escapedAt -= text.length;
    return converted;
  };
}
