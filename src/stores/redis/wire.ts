import type { AlgorithmName } from '../../limits/limit.js';

// What Node and the script say to each other. It is never stored, so it may change with any release.
//
// KEYS holds the blocks marker, then each key that the batch uses, once, and last the sender's receipt. For each of
// its claims, a call uses a penalty key (if the batch is `withPenalties` or the limit set has a lockout), and then a
// state key for each limit.
//
// ARGV[1] is one flat JSON array, because each nested array would cost Lua an allocation. It holds a HEADER, then the
// batch's limit sets, then its runs. A run is a number of equal calls in a row, which differ only in their keys.
//
// ARGV[2] is needed only if some key is used twice. It is a JSON array with the index in KEYS of each use of a key,
// starting with the marker.
//
// ARGV[3] is sent only if some claim has a slot id. It is a JSON array with a number for each use of a key. The marker's
// number is the first id, and each other number is the id of that use's claim less the first, which is quick to parse.

/** Indexes in ARGV[1]. Lua counts from 1. */
export const HEADER = {
  /** The time from the user's `clock`, or false. */
  time: 1,
  sequence: 2,
  deadline: 3,
  /** Whether every claim has a penalty key. */
  withPenalties: 4,
  /** The span of time for which the limits' arguments are right, or false twice if they always are. */
  validFrom: 5,
  validUntil: 6,
  /** The index of the first run. */
  firstRun: 7,
  limitSets: 8,
} as const;

/** Offsets in a limit set. Its limits are followed by its lockout times. */
export const LIMIT_SET = { limitCount: 0, lockoutCount: 1, shadow: 2, provisional: 3, limits: 4 } as const;

/** Offsets in a limit. The algorithm decides how many arguments there are. */
export const LIMIT = { algorithm: 0, size: 1, arguments: 2 } as const;

/** Offsets in a run. `length` is that of the whole run. Its claims are followed by its operands. */
export const RUN = { calls: 0, op: 1, loop: 2, length: 3, claims: 4 } as const;

/** Offsets in a claim. `limitSet` is the limit set's index in ARGV[1]. */
export const CLAIM = { limitSet: 0, cost: 1, length: 2 } as const;

/** The operands are: for `adjust`, the new cost and each limit's `clearAt`; `clearAt` for `backfill`; `durationMs` for `block`. */
export const OPS = { consume: 1, peek: 2, adjust: 3, backfill: 4, reset: 5, block: 6, renew: 7, release: 8 } as const;

/** A run's `loop` is an algorithm's number for calls with one limit, or else one of these. */
export const NO_LOOP = 0;
export const SHAPED_LOOP = -1;
export const SLOT_LOOP = -2;

/** For each claim of a call, the algorithms of its limits. */
export type Shape = readonly (readonly AlgorithmName[])[];

/**
 * Indexes in the reply, which is an array of integers. `time` is the time now, and `at` is when the batch was applied.
 * There is a result for each claim of a `consume`, `peek` or `backfill`, in one of two forms:
 *
 * - Short, for a claim that fits with units to spare. For each limit of a `peek`: `remaining`, which is above 0,
 *   `resetAfterMs`, and `nextUnitMs` (0 unless it is a sliding window or log). A `consume` was charged, and gives only
 *   two numbers: `nextUnitMs` is left out, except for a sliding window or log, whose `resetAfterMs` is known instead.
 * - Full: CHARGED or NOT_CHARGED, and `blockedMs`. Then for each limit: `remaining`, `resetAfterMs`, `retryAfterMs`
 *   (or NEVER) and `nextUnitMs`.
 */
export const REPLY = { time: 1, status: 2, at: 3, results: 4 } as const;

export const CHARGED = -1;
export const NOT_CHARGED = 0;
export const NEVER = -1;

/** The bits of a reply's `status`. With either of the last two, the reply ends there. */
export const STATUS = {
  /** Some key may be blocked by hand, so batches must be sent `withPenalties`. */
  hasBlocks: 1,
  /** Nothing was done. The batch must be encoded again, with penalties or with arguments for this time. */
  wantedAgain: 2,
  /** The batch was late, or a later one has overtaken it. It will never be applied. */
  notApplied: 4,
} as const;
