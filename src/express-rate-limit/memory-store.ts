import { clearTimes } from '../stores/call.js';
import { MemoryStore as Counts } from '../stores/memory/index.js';
import type { FastPath } from '../stores/store.js';
import { countingLimitSet, countOf, DEFAULT_WINDOW_MS, foundIn, hitOn, storedKey } from './hits.js';
import type { ClientRateLimitInfo, Options, Store } from './types.js';

/** Counts in this process, for up to 1,000,000 keys. When full it drops expired keys, then those with the fewest hits. */
export class MemoryStore implements Store {
  readonly localKeys = true;
  windowMs = DEFAULT_WINDOW_MS;
  #limitSet = countingLimitSet(this.windowMs);
  #counts = new Counts();
  #counter: FastPath | undefined;

  /** Takes the window from the middleware's options. */
  init({ windowMs }: Pick<Options, 'windowMs'>): void {
    this.#limitSet = countingLimitSet(windowMs);
    this.#counter = undefined;
    this.windowMs = windowMs;
  }

  /** The key's count, if it has one. */
  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const [result] = this.#counts.decide([hitOn(this.#limitSet, key)], false);
    return foundIn(result, result.at);
  }

  /** Counts a hit. */
  async increment(key: string): Promise<ClientRateLimitInfo> {
    return this.incrementSync(key);
  }

  /** `increment` without a promise. */
  incrementSync(key: string): ClientRateLimitInfo {
    this.#counter ??= this.#counts.fastPath(this.#limitSet) as FastPath;
    this.#counter.decide(storedKey(key), 1, true);
    return countOf(this.#counter, this.#counter.at);
  }

  /** Takes a hit back, never below 0. */
  async decrement(key: string): Promise<void> {
    const claim = hitOn(this.#limitSet, key);
    const [result] = this.#counts.decide([claim], false);
    this.#counts.adjust(claim, 0, clearTimes(result));
  }

  /** Forgets a key. */
  async resetKey(key: string): Promise<void> {
    this.#counts.reset(this.#limitSet, storedKey(key));
  }

  /** Forgets all keys. */
  async resetAll(): Promise<void> {
    this.shutdown();
  }

  /** Lets go of all counts. There is no timer to stop. */
  shutdown(): void {
    this.#counts = new Counts();
    this.#counter = undefined;
  }
}
