import {
  calendarQuota,
  fixedWindow,
  type Limit,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from 'headgate';

/** A limit that no benchmark reaches, so that every call is an admission. */
export const ROOMY = 1e9;
export const WINDOW_MS = 60_000;

/** Each algorithm, at `limit` a minute. The bucket's refill is slow enough that its keys are never idle and full. */
export const ALGORITHMS = {
  'sliding window': (limit: number): Limit => slidingWindow({ limit, window: '1m' }),
  'token bucket': (limit: number): Limit => tokenBucket({ capacity: limit, refill: `${Math.min(limit, 100)}/1m` }),
  'fixed window': (limit: number): Limit => fixedWindow({ limit, window: '1m' }),
  'sliding counter': (limit: number): Limit => slidingWindowCounter({ limit, window: '1m' }),
  'exact log': (limit: number): Limit => slidingWindowLog({ limit, window: '1m' }),
  'calendar quota': (limit: number): Limit => calendarQuota({ limit, per: 'month', timeZone: 'Europe/Berlin' }),
};
export type AlgorithmName = keyof typeof ALGORITHMS;

/** Numbers from 0 up to 1, the same for each `seed` (Lehmer's generator). */
export function seeded(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state * 48_271) % 0x7fffffff;
    return state / 0x7fffffff;
  };
}

/** A key that looks like a client's address. */
export function keyOf(serial: number): string {
  return [10 + (serial >>> 24), (serial >>> 16) & 255, (serial >>> 8) & 255, serial & 255].join('.');
}

/** Which clients call, and how often. */
export interface Traffic {
  keys: number;
  /** A key's share of the calls falls with its rank, as in Zipf's law. */
  skewed?: boolean;
}

/** The keys of 2^20 calls, in a random order. Read it at `serial & SEQUENCE_MASK`. */
export function sequence({ keys, skewed }: Traffic): string[] {
  const random = seeded(7);
  const names = Array.from({ length: keys }, (_, index) => keyOf(index));
  const pick = skewed ? () => Math.floor((keys + 1) ** random()) - 1 : () => Math.floor(random() * keys);
  return Array.from({ length: SEQUENCE_MASK + 1 }, () => names[pick()]);
}

export const SEQUENCE_MASK = 2 ** 20 - 1;

export function describe({ keys, skewed }: Traffic): string {
  return `${keys.toLocaleString('en')} ${keys === 1 ? 'key' : 'keys'}${skewed ? ', skewed' : ''}`;
}
