import type { AlgorithmName } from '../../limits/limit.js';
import { twins } from './lua/algorithms/index.js';

// What ./batch.ts and the script say to each other. It is never stored, so it may change with any release.
//
// KEYS is the blocks marker, then each key that the batch uses, once. A call uses, for each of its claims, a guard
// (if the batch is `guarded` or the limitSet has a lockout) and then a state for each limit.
//
// ARGV[1] is one flat JSON array, since each nested one would cost Lua an allocation:
//   [the test's clock or false, guarded, the index of the first run, ...limitSets, ...runs]
//   limitSet: [limits, lockouts, shadow + 2 × provisional, ...[twin, size, three arguments] a limit, ...lockoutMs]
//   run:  [how many like calls, op, loop or 0, the length of the rest, ...[limitSet's index, cost] a claim, ...operands]
// ARGV[2], only if some key is used twice, is a JSON array with the index in KEYS of each use, the marker's first.
//
// The reply is integers: the time; 1 if there are blocks, plus 2 if nothing was done and the batch is wanted again
// (with guards, or with arguments for this time); then for each claim to consume or peek at, either of:
//   passed with room to spare, for each limit: 2 × room + 1, then resetAfterMs; or 2 × room alone, if resetAfterMs
//     is that of the same limit in the call before
//   otherwise: -1 if charged or else 0, blockedMs, and for each limit room, resetAfterMs, waitMs (-1: never), nextUnitMs

export const OPS = { consume: 1, peek: 2, adjust: 3, backfill: 4, reset: 5, block: 6 } as const;

export const PLAN_HEAD = 3;
export const LIMIT_LENGTH = 5;
export const RUN_HEAD = 4;

export const HAS_BLOCKS = 1;
export const WANTED_AGAIN = 2;
export const NOT_APPLIED = 4;

/** The algorithms in the order of their twins' numbers, which start at 1. Each twin's number is also its own loop's. */
export const ALGORITHMS = Object.keys(twins) as AlgorithmName[];

/** The loop for calls of several limits. A script has at most one, made for one shape. */
export const SHAPED_LOOP = ALGORITHMS.length + 1;

/** For each claim of a call, its limits' algorithms. */
export type Shape = readonly (readonly AlgorithmName[])[];
