import { detach } from '../common/text.js';
import type { ClientRateLimitInfo } from './types.js';

/** Two generations of this many are kept. Dropping the older one whole costs nothing for each key. */
const KEYS_A_GENERATION = 10_000;

interface Count {
  hits: number;
  resetAt: number;
}

/** The keys that Redis last showed at their limit, so that an outage does not hand them a fresh allowance. */
export class SpentKeys {
  #newer = new Map<string, Count>();
  #older = new Map<string, Count>();

  constructor(private readonly limit: number) {}

  /** Notes what Redis says of a key, and returns it. */
  note(key: string, info: ClientRateLimitInfo): ClientRateLimitInfo {
    if (info.totalHits >= this.limit) this.#keep(key, { hits: info.totalHits, resetAt: Number(info.resetTime) });
    else if (this.#newer.size + this.#older.size > 0) this.forget(key);
    return info;
  }

  /** Adds `hits` to a key that was spent in a window still open, and gives its count. Any other key gives nothing. */
  add(key: string, hits: number): ClientRateLimitInfo | undefined {
    const count = this.#newer.get(key) ?? this.#older.get(key);
    if (count === undefined || Date.now() >= count.resetAt) return undefined;
    count.hits = Math.max(0, count.hits + hits);
    return { totalHits: count.hits, resetTime: new Date(count.resetAt) };
  }

  forget(key: string): void {
    this.#newer.delete(key);
    this.#older.delete(key);
  }

  #keep(key: string, count: Count): void {
    if (this.#newer.size >= KEYS_A_GENERATION) {
      this.#older = this.#newer;
      this.#newer = new Map();
    }
    this.#newer.set(this.#newer.has(key) ? key : detach(key), count);
  }
}
