import { Cache } from '../common/cache.js';
import { detach } from '../common/text.js';
import type { Reservation } from '../stores/call.js';

/** Enough for the requests that are still being answered, which are the ones that may be taken back. */
const MAX_KEYS = 5000;
const MAX_HITS_A_KEY = 16;

/** A hit that `onStoreError` decided. Under `'allow'` it was not counted, and has no reservation. */
export interface OutageHit {
  readonly reservation: Reservation | undefined;
  /** On this process's clock. */
  readonly windowEndsAt: number;
}

/** The latest hits that Redis did not count itself. A decrement names only a key, so it must find its hit here. */
export class OutageHits {
  readonly #byKey = new Cache<OutageHit[]>(MAX_KEYS);

  add(key: string, hit: OutageHit): void {
    const earlier = this.#byKey.get(key) ?? [];
    this.#byKey.set(detach(key), [...earlier.slice(1 - MAX_HITS_A_KEY), hit]);
  }

  /** Hands over the key's latest hit, if its window is still open. */
  take(key: string, now: number): OutageHit | undefined {
    const hit = this.#byKey.get(key)?.pop();
    return hit !== undefined && now < hit.windowEndsAt ? hit : undefined;
  }

  /** Forgets the key's hits, because it was reset or Redis has counted a later one. */
  forget(key: string): void {
    if (this.#byKey.size > 0) this.#byKey.delete(key);
  }
}
