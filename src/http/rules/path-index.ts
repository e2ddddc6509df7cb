import { PARAMETER, type Pattern } from './path-pattern.js';
import { foldSegment, isSimple, readings } from './path-variants.js';

interface Node<Value> {
  readonly literals: Map<string, Node<Value>>;
  parameter: Node<Value> | undefined;
  /** The values of patterns that end here. */
  readonly closed: Value[];
  /** The values of patterns that end here in `/*`. */
  readonly open: Value[];
}

/** The longest escape of one character, as in `%E2%82%AC`. */
const MAX_ESCAPE = 9;

function newNode<Value>(): Node<Value> {
  return { literals: new Map(), parameter: undefined, closed: [], open: [] };
}

/** Finds the patterns that a path matches in any reading. It is a trie, so their number does not matter. */
export class PathIndex<Value> {
  readonly #root = newNode<Value>();

  /** A segment longer than this cannot match any literal, so it is not decoded. */
  #longestSpelling = 0;

  add(pattern: Pattern, value: Value): void {
    let node = this.#root;
    for (const segment of pattern.segments) {
      if (segment === PARAMETER) {
        node.parameter ??= newNode();
        node = node.parameter;
      } else {
        const folded = foldSegment(segment);
        this.#longestSpelling = Math.max(this.#longestSpelling, folded.length * MAX_ESCAPE);
        const next = node.literals.get(folded) ?? newNode();
        node.literals.set(folded, next);
        node = next;
      }
    }
    (pattern.open ? node.open : node.closed).push(value);
  }

  /** Adds to `found` the value of each pattern that matches, perhaps more than once. */
  collect(path: string, found: Value[]): void {
    if (isSimple(path)) collectSimple(this.#root, path.toLowerCase(), 0, found);
    else if (path !== '')
      for (const segments of readings(path)) collectReading(this.#root, segments, this.#longestSpelling, found);
  }
}

/** Walks the path in place, from the slash at `slash`. */
function collectSimple<Value>(node: Node<Value>, path: string, slash: number, found: Value[]): void {
  for (const value of node.open) found.push(value);
  if (slash === path.length) {
    for (const value of node.closed) found.push(value);
    return;
  }
  const next = path.indexOf('/', slash + 1);
  const end = next < 0 ? path.length : next;
  const literal = node.literals.size > 0 ? node.literals.get(path.slice(slash + 1, end)) : undefined;
  if (literal !== undefined) collectSimple(literal, path, end, found);
  if (node.parameter !== undefined) collectSimple(node.parameter, path, end, found);
}

/** Follows all branches together. Each empty segment is optional, so trying them one by one would take exponential time. */
function collectReading<Value>(root: Node<Value>, segments: readonly string[], longest: number, found: Value[]): void {
  let nodes = new Set([root]);
  const visited = new Set(nodes);
  let settled = false;
  for (const segment of segments) {
    if (settled && segment === '') continue;
    const next = new Set<Node<Value>>(segment === '' ? nodes : []);
    const folded = segment.length > longest ? undefined : foldSegment(segment);
    for (const { literals, parameter } of nodes) {
      const literal = folded === undefined ? undefined : literals.get(folded);
      if (literal !== undefined) next.add(literal);
      if (parameter !== undefined) next.add(parameter);
    }
    settled = segment === '' && next.size === nodes.size;
    nodes = next;
    if (nodes.size === 0) break;
    for (const node of nodes) visited.add(node);
  }
  for (const { open } of visited) found.push(...open);
  for (const { closed } of nodes) found.push(...closed);
}
