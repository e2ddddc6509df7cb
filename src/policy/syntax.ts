import { Composer, type CST, type Document, type ErrorCode, Lexer, Parser } from 'yaml';

/** Throws the error for a mistake at an offset in the text. */
export type Fail = (offset: number, message: string) => never;

// The library's own search for repeated keys is quadratic, so ./structure.ts does that.
const OPTIONS = { schema: 'core', resolveKnownTags: false, stringKeys: true, merge: true, uniqueKeys: false };

const MAX_DEPTH = 32;
/** A 10 MB list of callers has fewer tokens than this. The parser needs a few hundred bytes for each token. */
const MAX_TOKENS = 3_000_000;

/** The one YAML document in `text`. JSON is YAML too. */
export function parseDocument(text: string, fail: Fail): Document {
  const [document, second] = new Composer(OPTIONS).compose(tokensOf(text, fail), true, text.length);
  // Only the first fault is reported, since it usually causes the later ones.
  const [fault] = [...document.errors, ...document.warnings];
  if (fault !== undefined) fail(fault.pos[0], explain(fault.message, fault.code));
  if (second !== undefined) fail(second.range[0], 'A second document begins here. Put all rules in one list.');
  return document;
}

/** Feeds the parser one token at a time, so that it can be stopped before a file of brackets uses up the memory. */
function* tokensOf(text: string, fail: Fail): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (parser.stack.length > MAX_DEPTH)
      fail(parser.offset, 'This is nested deeper than any policy. Check the brackets.');
    if (++count > MAX_TOKENS) fail(parser.offset, 'The file has too many values. Check that it is the policy.');
  }
  yield* parser.end();
}

const REMEDIES: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  BAD_SCALAR_START: 'Put the value in quotes.',
  TAG_RESOLVE_FAILED: 'Put the value in quotes.',
};

function explain(message: string, code: ErrorCode): string {
  // What follows a colon is the file's own text, which may hold a key.
  const [fault] = message.split(/(?<=\w): /);
  const remedy = REMEDIES[code] ?? 'Check the indentation, brackets, commas and quotes here and on the line before.';
  return `This is not valid YAML or JSON. ${fault}. ${remedy}`;
}
