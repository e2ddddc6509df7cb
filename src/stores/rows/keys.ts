import { digest } from '../../common/text.js';
import { baseOf, type LimitSet } from '../call.js';
import { type Batch, CANCELLED } from '../remote/backend.js';

// The keys of rows, which docs/row-format.md describes. What a release has stored must stay readable.
// They are plain ASCII, without quotes, backslashes, commas, braces or spaces. So every database encoding can hold them,
// they sort the same way everywhere, and they can be written into an SQL string as they are.

const UNSAFE_IN_KEY = /[^\w.:/@#=+|-]/g;
const UNSAFE_IN_NAME = /[^\w./@#=+|-]/g;
/** A longer name is replaced by its digest, so that the longest key fits in an entry of a Postgres index. */
const MAX_NAME_LENGTH = 600;

function escapeUnit(unit: string): string {
  const hex = unit.charCodeAt(0).toString(16).toUpperCase();
  return unit < '\x80' ? `%${hex.padStart(2, '0')}` : `%u${hex.padStart(4, '0')}`;
}

function nameIn(name: string): string {
  const escaped = name.replace(UNSAFE_IN_NAME, escapeUnit);
  return escaped.length > MAX_NAME_LENGTH ? `%h${digest(escaped)}` : escaped;
}

/** The key of the row in which the sweeper keeps its place. */
export const SWEEP_KEY = ':sweep';

/** The key of the row that remembers the sender's latest batch. */
export function receiptKeyOf({ sender }: Batch): string {
  return `:receipt:${nameIn(sender)}`;
}

/** The key of the row that a limiter's `key` has under `prefix`. */
export function rowKeyOf(prefix: string, key: string): string {
  return prefix + (key.search(UNSAFE_IN_KEY) < 0 ? key : key.replace(UNSAFE_IN_KEY, escapeUnit));
}

/** The limiter's key in the key of a row under `prefix`. */
export function keyIn(prefix: string, rowKey: string): string {
  const unescapeUnit = (_: string, long?: string, short?: string): string =>
    String.fromCharCode(Number.parseInt(long ?? short ?? '', 16));
  return rowKey.slice(prefix.length).replace(/%u(\w{4})|%(\w\w)/g, unescapeUnit);
}

/** The start of the keys of a limiter's penalties. */
export function penaltyPrefixOf(name: string): string {
  return `:penalty:${nameIn(name)}:`;
}

/** The starts of the keys of a limit set's rows. Each ends in `:`, so its rows sort before the same text ending in `;`. */
export interface Prefixes {
  /** All penalties lie together, so that they can be listed without reading any count. */
  readonly penalty: string;
  /** One for each limit. */
  readonly counts: readonly string[];
}

const prefixes = new WeakMap<LimitSet, Prefixes>();

/** Where a limit set's rows are. */
export function prefixesOf(limitSet: LimitSet): Prefixes {
  let known = prefixes.get(baseOf(limitSet));
  if (known === undefined) {
    const name = nameIn(limitSet.name);
    known = {
      penalty: penaltyPrefixOf(limitSet.name),
      counts: limitSet.limits.map(({ stateId }) => `${name}:${nameIn(stateId)}:`),
    };
    prefixes.set(baseOf(limitSet), known);
  }
  return known;
}

/** The keys of the rows that a batch uses, in two sets that can overlap. */
export interface BatchRows {
  /** Its receipt, and the counts that it changes if all its calls are admitted. */
  readonly usuallyWritten: Set<string>;
  /** Penalties, and the counts that it only peeks at. */
  readonly usuallyRead: Set<string>;
}

/** The rows that a batch may read or write. */
export function rowsOf(batch: Batch): BatchRows {
  const usuallyWritten = new Set([receiptKeyOf(batch)]);
  const usuallyRead = new Set<string>();
  for (const { op, claims } of batch.deadline === CANCELLED ? [] : batch.calls) {
    for (const { limitSet, key } of claims) {
      const { penalty, counts } = prefixesOf(limitSet);
      usuallyRead.add(rowKeyOf(penalty, key));
      for (const prefix of counts) (op === 'peek' ? usuallyRead : usuallyWritten).add(rowKeyOf(prefix, key));
    }
  }
  return { usuallyWritten, usuallyRead };
}

/**
 * The keys of all rows that a batch may read or write, each once. They are ASCII, and sorted, so that processes which
 * lock them in this order cannot deadlock.
 */
export function rowKeysOf(batch: Batch): string[] {
  const { usuallyWritten, usuallyRead } = rowsOf(batch);
  return [...new Set([...usuallyWritten, ...usuallyRead])].sort();
}
