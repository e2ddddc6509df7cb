import { applyBatch, type Backend, blocksInRows, rowKeysOf } from '../../src/stores/remote/index.js';

/** The smallest backend, written from the manual: its database is a Map. */
export function mapBackend(rows = new Map(), now = Date.now): Backend {
  return {
    kind: 'map',
    async execute(batch) {
      const stored = new Map(rowKeysOf(batch).flatMap((key) => (rows.has(key) ? [[key, rows.get(key).value]] : [])));
      const { writes, result } = applyBatch(batch, stored, now());
      for (const { key, value, expiresAt } of writes) {
        if (value === undefined) rows.delete(key);
        else rows.set(key, { value, expiresAt });
      }
      return result;
    },
    blocks: (query) =>
      blocksInRows(query, (after, before, count) => {
        const keys = [...rows.keys()].filter((key) => key > after && key < before).sort();
        return { rows: keys.slice(0, count).map((key) => [key, rows.get(key).value]), time: now() };
      }),
  };
}
