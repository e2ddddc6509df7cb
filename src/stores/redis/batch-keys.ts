import type { Call } from '../call.js';
import { encodeKey, type Keyspace } from './keys.js';

/** The Redis keys of a batch's calls. */
export interface BatchKeys {
  /** The blocks marker, and then each key once. */
  readonly keys: string[];
  /** For each use of a key, its index in `keys`, counted from 1. */
  readonly uses: number[];
  /** ARGV[3] of ./wire.ts, if some claim has a slot id. */
  readonly slotIds: number[] | undefined;
}

/** Lists the keys in the order in which the script uses them. */
export function keysOf(calls: readonly Call[], keyspace: Keyspace, withPenalties: boolean): BatchKeys {
  const keys = [keyspace.blocksMarker];
  const uses = [1];
  let slotIds: number[] | undefined;
  // Looked up by stem and then by key, because V8 has already hashed those two strings, and not the joined one.
  const indexes = new Map<string, Map<string, number>>();
  const use = (stem: string, key: string): void => {
    let byKey = indexes.get(stem);
    if (byKey === undefined) {
      byKey = new Map();
      indexes.set(stem, byKey);
    }
    const index = byKey.get(key);
    if (index === undefined) byKey.set(key, keys.push(stem + encodeKey(key)));
    uses.push(index ?? keys.length);
  };
  for (const { claims } of calls) {
    for (const { limitSet, key, slot } of claims) {
      const { penalty, states } = keyspace.stemsOf(limitSet);
      if (withPenalties || limitSet.lockoutMs.length > 0) use(penalty, key);
      for (const stem of states) use(stem, key);
      if (slot === undefined) continue;
      slotIds ??= [slot];
      while (slotIds.length < uses.length) slotIds.push(slot - slotIds[0]);
    }
  }
  return { keys, uses, slotIds };
}
