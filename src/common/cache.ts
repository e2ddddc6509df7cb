import { LruMap } from 'toad-cache';
import { detach } from './text.js';

/** The one bounded map: `new Cache(maxEntries)` drops the entry that was used least recently. */
export { LruMap as Cache };

/** Longer texts are not remembered, so that a cache's size in bytes is bounded too. */
const MAX_TEXT_LENGTH = 256;

/** `compute`, remembering its results for up to `maxEntries` texts. */
export function memoize<Result extends object | string>(
  maxEntries: number,
  compute: (text: string) => Result,
): (text: string) => Result {
  const results = new LruMap<Result>(maxEntries);
  return (text) => {
    if (text.length > MAX_TEXT_LENGTH) return compute(text);
    let result = results.get(text);
    if (result === undefined) {
      const own = detach(text);
      result = compute(own);
      results.set(own, result);
    }
    return result;
  };
}
