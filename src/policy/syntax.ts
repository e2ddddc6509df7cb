import { Composer, type CST, type Document, type ErrorCode, Lexer, Parser } from 'yaml';

/** Throws the error for a mistake at an offset in the text. */
export type Fail = (offset: number, message: string) => never;

// The library's own search for repeated keys is quadratic, so ./structure.ts does that.
const OPTIONS = { schema: 'core', resolveKnownTags: false, stringKeys: true, merge: true, uniqueKeys: false };

const DEEPEST = 32;
/** More than 10 MB of callers have. Each takes a few hundred bytes to parse. */
const MAX_TOKENS = 3_000_000;

/** The one YAML document in `text`. JSON is YAML too. */
export function parseDocument(text: string, fail: Fail): Document {
  const [document, second] = new Composer(OPTIONS).compose(tokensOf(text, fail), true, text.length);
  // Later faults are mostly echoes of the first.
  const [fault] = [...document.errors, ...document.warnings];
  if (fault !== undefined) fail(fault.pos[0], explain(fault.message, fault.code));
  if (second !== undefined) fail(second.range[0], 'A second document begins here. Put all rules in one list.');
  return document;
}

/** Feeds the parser by hand, to stop it early: left alone, a file of brackets would exhaust the process. */
function* tokensOf(text: string, fail: Fail): Generator<CST.Token> {
  const parser = new Parser();
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (parser.stack.length > DEEPEST)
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
