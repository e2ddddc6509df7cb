import { type Document, isCollection, isMap, isScalar, LineCounter } from 'yaml';
import type { HeadgateError } from '../common/errors.js';
import { type FieldMistake, type FieldPath, type Mistake, MOST_LISTED, policyError } from './mistakes.js';
import { checkStructure, startOf } from './structure.js';
import { type Fail, parseDocument } from './syntax.js';

/** A policy's data, which remembers where in the file each field was. */
export interface Source {
  readonly data: unknown;
  /** The error that reports these mistakes with their lines. */
  error(mistakes: readonly FieldMistake[]): HeadgateError;
}

/** Parses YAML or JSON. `file` names the text in errors. */
export function parseSource(text: string, file: string): Source {
  const lineCounter = new LineCounter();
  const at = (offset: number, message: string): Mistake => {
    const { line, col } = lineCounter.linePos(offset);
    return { line, column: col, message };
  };
  const fail: Fail = (offset, message) => {
    throw policyError(file, [at(offset, message)]);
  };

  const document = parseDocument(text.replace(/\r\n?/g, '\n'), lineCounter, fail);
  checkStructure(document, fail);
  return {
    data: toData(document, (message) => fail(text.search(/<<\s*:|$/), message)),
    error(mistakes) {
      const listed = mistakes.slice(0, MOST_LISTED).map(({ path, message }) => at(offsetOf(document, path), message));
      return policyError(file, listed, mistakes.length - listed.length);
    },
  };
}

function toData(document: Document, failAtMerge: (message: string) => never): unknown {
  try {
    // The aliases have been measured, and the library's own limit would refuse a hundred honest ones.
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
