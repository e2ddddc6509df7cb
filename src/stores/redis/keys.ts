import { digest, escapeName, isWellFormed, spread } from '../../common/text.js';
import { baseOf, type LimitSet } from '../call.js';

// The key format, which docs/redis-format.md describes. What a release has stored must stay readable.
const FORMAT_VERSION = 1;

/**
 * On Cluster each key goes under one of these hash tags, whose slots lie evenly over the slot space.
 * With few tags, calls for different clients can share a batch, and no brace in a key can pick the slot.
 */
export const HASH_TAGS = 'u0 qp dj wz d2 pv uh iy ly h9 uv q6 9s qn dt ha'.split(' ');

/** The slot of each hash tag. */
export const HASH_SLOTS = [
  511, 1535, 2562, 3603, 4607, 5640, 6658, 7692, 8697, 9721, 10749, 11773, 12793, 13824, 14845, 15876,
];

/** A limiter's key as it is sent to Redis. One that UTF-8 cannot hold becomes its digest, as a long one does. */
export function encodeKey(key: string): string {
  return isWellFormed(key) ? key : `sha256:${digest(key)}`;
}

/** The index of a key's hash tag. It ignores the limiter, so that all of one client's limits share a slot. */
export function shardOf(key: string): number {
  return spread(encodeKey(key)) % HASH_TAGS.length;
}

/** What goes before a key to name its penalty, and its state under each limit. */
export interface Stems {
  readonly penalty: string;
  readonly states: readonly string[];
}

/** The names of one shard's keys. */
export class Keyspace {
  /** Exists while any key may be blocked by hand. Until then, penalties are not even read. */
  readonly blocksMarker: string;
  /** The string and the sorted set that a probe writes. */
  readonly probe: string;
  readonly logProbe: string;
  readonly #root: string;
  readonly #stems = new WeakMap<LimitSet, Stems>();

  constructor(prefix: string, hashTag: string | undefined) {
    this.#root = `${prefix}v${FORMAT_VERSION}:${hashTag === undefined ? '' : `{${hashTag}}:`}`;
    this.blocksMarker = `${this.#root}blocks`;
    this.probe = `${this.#root}probe`;
    this.logProbe = `${this.#root}probe:log`;
  }

  /** Holds the reply to the latest batch of `sender`. */
  receiptOf(sender: string): string {
    return `${this.#root}receipt:${sender}`;
  }

  stemsOf(limitSet: LimitSet): Stems {
    let stems = this.#stems.get(baseOf(limitSet));
    if (stems === undefined) {
      // `join` gives a flat string, which is quicker to copy into each key than a template's rope.
      const stem = (state: string): string => [this.#root + escapeName(limitSet.name), state, ''].join(':');
      stems = { penalty: stem('guard'), states: limitSet.limits.map(({ stateId }) => stem(stateId)) };
      this.#stems.set(baseOf(limitSet), stems);
    }
    return stems;
  }
}
