import { type Document, isCollection, isMap, isScalar } from 'yaml';
import type { HeadgateError } from '../common/errors.js';
import { type FieldMistake, type FieldPath, MAX_LISTED, type Mistake, policyError } from './mistakes.js';
import { checkStructure, startOf } from './structure.js';
import { type Fail, parseDocument } from './syntax.js';

/** A policy's data, which remembers where in the file each field was. */
export interface ParsedPolicy {
  readonly data: unknown;
  /** The error that reports these mistakes with their lines. */
  error(mistakes: readonly FieldMistake[]): HeadgateError;
}

/** What copying from a web page leaves behind. Each can also be valid, so it is reported only with another mistake. */
const LEFTOVERS: readonly [mark: RegExp, message: string][] = [
  [/^```/m, 'This is a code fence. Remove it.'],
  [/(?<=^ {0,40}|[:-])\u00a0/m, 'This is a no-break space. Write an ordinary one.'],
  [/(?<=^|\s)\/\/ /, 'This // starts no comment. Write # in YAML; JSON has none.'],
];

/** Parses YAML or JSON. `file` names the text in errors. */
export function parseSource(saved: string, file: string): ParsedPolicy {
  const text = saved.replace(/\r\n?/g, '\n');
  const at = (offset: number, message: string): Mistake => ({ ...placeOf(text, offset), message });
  const errorFor = (mistakes: readonly Mistake[], unlisted?: number): HeadgateError => {
    const leftovers = LEFTOVERS.flatMap(([mark, message]) => (mark.test(text) ? [at(text.search(mark), message)] : []));
    return policyError(file, [...leftovers, ...mistakes], unlisted);
  };
  const fail: Fail = (offset, message) => {
    throw errorFor([at(offset, message)]);
  };

  const document = parseDocument(text, fail);
  checkStructure(document, fail);
  return {
    data: toData(document, (message) => fail(text.search(/<<\s*:|$/), message)),
    error(mistakes) {
      const listed = mistakes.slice(0, MAX_LISTED).map(({ path, message }) => at(offsetOf(document, path), message));
      return errorFor(listed, mistakes.length - listed.length);
    },
  };
}

function placeOf(text: string, offset: number): Omit<Mistake, 'message'> {
  let line = 1;
  let lineStart = 0;
  for (let end = text.indexOf('\n'); end >= 0 && end < offset; end = text.indexOf('\n', lineStart)) {
    line++;
    lineStart = end + 1;
  }
  return { line, column: offset - lineStart + 1 };
}

function toData(document: Document, failAtMerge: (message: string) => never): unknown {
  try {
    // checkStructure has limited the aliases. The library's own limit would refuse a valid file with a hundred.
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    return failAtMerge('This or a later << merges something that has no fields. Give it an alias of a mapping.');
  }
}

/** Where the field at `path` is written, or else the nearest field around it. */
function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let mark = node;
  for (const step of path) {
    if (!isCollection(node)) break;
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isMap(node) ? pair?.value : node.get(step, true);
    mark = pair?.key ?? node ?? mark;
  }
  return startOf(mark);
}
