import type { MaybePromise } from '../../common/maybe-promise.js';
import type { Block } from '../call.js';
import { PENALTY_WIDTH } from '../local/penalty.js';
import type { BlockQuery } from '../remote/backend.js';
import { decodeRow } from './codec.js';
import { keyIn, penaltyPrefixOf } from './keys.js';

/** Some rows in the order of their keys, and the database's time in epoch milliseconds. */
export interface RowRange {
  readonly rows: readonly (readonly [key: string, value: Uint8Array])[];
  readonly time: number;
}

/** Reads the first `count` rows whose keys sort after `after` and before `before`. */
export type RangeReader = (after: string, before: string, count: number) => MaybePromise<RowRange>;

const ROWS_A_PAGE = 500;

/** The `blocks` of a backend that keeps rows of bytes. It reads only the penalties of the limiters that are asked for. */
export async function* blocksInRows(query: Omit<BlockQuery, 'signal'>, read: RangeReader): AsyncIterable<Block[]> {
  for (const name of query.names) {
    const prefix = penaltyPrefixOf(name);
    for (let after: string | undefined = prefix; after !== undefined; ) {
      const { rows, time }: RowRange = await read(after, `${prefix.slice(0, -1)};`, ROWS_A_PAGE);
      const now = query.time ?? Math.floor(time);
      yield rows.flatMap(([key, value]) => {
        const numbers = decodeRow(value);
        // A penalty's first number is the end of its block.
        const retryAfterMs = numbers.length === PENALTY_WIDTH ? numbers[0] - now : 0;
        return retryAfterMs > 0 ? [{ name, key: keyIn(prefix, key), retryAfterMs }] : [];
      });
      after = rows.length < ROWS_A_PAGE ? undefined : rows[rows.length - 1][0];
    }
  }
}
