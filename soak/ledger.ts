import {
  calendarQuota,
  createLimiter,
  fixedWindow,
  type Limiter,
  type Store,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from 'headgate';

/** No key reaches this, so that `remaining` always tells how much was used. */
const ROOM = 10_000;

/** Each algorithm, too slow to give anything back during a run. */
const LIMITS = {
  window: slidingWindow({ limit: ROOM, window: '30d' }),
  log: slidingWindowLog({ limit: ROOM, window: '30d' }),
  counter: slidingWindowCounter({ limit: ROOM, window: '366d' }),
  fixed: fixedWindow({ limit: ROOM, window: '30d', start: 'first-hit' }),
  bucket: tokenBucket({ capacity: ROOM, refill: '1/1d' }),
  quota: calendarQuota({ limit: ROOM, per: 'month' }),
};

/** The limiters whose counts must equal what their callers were granted. The last one refuses in an outage. */
export function ledgerLimiters(store: Store): Limiter[] {
  return [
    ...Object.entries(LIMITS).map(([name, limit]) => createLimiter({ name: `ledger-${name}`, store, limit })),
    createLimiter({ name: 'ledger-strict', store, limit: [LIMITS.window, LIMITS.quota], onStoreError: 'deny' }),
  ];
}

/** A change in what a key has been granted. */
export type Entry = [limiter: string, key: string, units: number];

/** Adds up what the processes were granted, and compares it with the store. */
export class Ledger {
  /** By limiter, and then by key. */
  readonly #granted = new Map<string, Map<string, number>>();
  units = 0;

  add(entries: readonly Entry[]): void {
    for (const [limiter, key, units] of entries) {
      const keys = this.#granted.get(limiter) ?? new Map<string, number>();
      this.#granted.set(limiter, keys.set(key, (keys.get(key) ?? 0) + units));
      this.units += units;
    }
  }

  /** One line for each count in the store that differs from what was granted. */
  async differences(store: Store): Promise<string[]> {
    const lines: string[] = [];
    for (const limiter of ledgerLimiters(store)) {
      for (const [key, granted] of this.#granted.get(limiter.name) ?? []) {
        const { limits, degraded } = await limiter.peek(key);
        if (degraded) throw new Error('Redis does not answer, so the ledger cannot be checked.');
        const wrong = limits.filter(({ remaining }) => ROOM - remaining !== granted);
        lines.push(
          ...wrong.map(({ remaining }) => `${limiter.name} ${key}: ${granted} granted, ${ROOM - remaining} counted`),
        );
      }
    }
    return lines;
  }
}
