import { type Document, isAlias, isMap, isNode, isScalar, isSeq, type Node, type YAMLMap } from 'yaml';
import { show } from '../common/errors.js';
import type { Fail } from './syntax.js';

/** The parser searches all anchors and aliases for each alias, so its time grows with the square of their number. */
const MAX_ANCHORS_AND_ALIASES = 5000;
/** All aliases together may expand to as much as a file may hold. */
const MAX_ALIASED_BYTES = 10_000_000;
/** Added to the length of each value, so that empty values count too. */
const VALUE_BYTES = 10;

/** Refuses repeated keys, and aliases that are unknown, circular or too large. It makes one pass, and expands no alias. */
export function checkStructure(document: Document, fail: Fail): void {
  const anchoredBytes = new Map<string, number>();
  let marks = 0;
  let aliasedBytes = 0;

  const follow = (name: string, offset: number): number => {
    const bytes =
      anchoredBytes.get(name) ??
      fail(offset, 'This alias has no anchor before it. If the * is part of a value, put the value in quotes.');
    aliasedBytes += bytes;
    if (aliasedBytes <= MAX_ALIASED_BYTES) return bytes;
    return fail(offset, 'The aliases expand to over 10 MB, or without end. Write the values out.');
  };

  const measure = (node: unknown): number => {
    if (!isNode(node)) return 0;
    if ((isAlias(node) || node.anchor) && ++marks > MAX_ANCHORS_AND_ALIASES) {
      fail(startOf(node), `There are over ${MAX_ANCHORS_AND_ALIASES} anchors and aliases. Write the values out.`);
    }
    if (isAlias(node)) return follow(node.source, startOf(node));
    // An alias inside its own anchor never ends.
    if (node.anchor) anchoredBytes.set(node.anchor, Infinity);
    if (isMap(node)) checkKeys(node, fail);
    const ownBytes = VALUE_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0);
    const bytes = childrenOf(node).reduce((sum: number, child) => sum + measure(child), ownBytes);
    if (node.anchor) anchoredBytes.set(node.anchor, bytes);
    return bytes;
  };

  measure(document.contents);
}

/** Where a node begins in the text. */
export function startOf(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

function childrenOf(node: Node): unknown[] {
  if (isMap(node)) return node.items.flatMap(({ key, value }) => [key, value]);
  return isSeq(node) ? node.items : [];
}

function checkKeys(map: YAMLMap, fail: Fail): void {
  const seen = new Set<unknown>();
  for (const { key } of map.items) {
    if (!isScalar(key)) continue;
    if (seen.has(key.value)) fail(startOf(key), `${show(key.value)} appears twice here. Keep one.`);
    seen.add(key.value);
  }
}
