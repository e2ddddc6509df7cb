import type { MaybePromise } from '../../common/maybe-promise.js';
import { admits, type Claim, fits, type StoreResult } from '../call.js';

type Claims = readonly Claim[];
type Results = readonly StoreResult[];

/** What can be done with the claims of one shard. */
export interface ShardCalls {
  decide(claims: Claims, charge: boolean): MaybePromise<Results>;
  /** A peek that may be a second old. */
  peekCached(claims: Claims): Promise<Results>;
  refund(claim: Claim, result: StoreResult): MaybePromise<void>;
  /** Whether one of the claims was last seen out of quota or blocked. */
  expectsRefusal(claims: Claims): boolean;
}

/**
 * One decision over claims in several shards, which come as a group for each. It charges each shard, and refunds them if
 * one refused. So for a moment it can refuse somebody else too early, but it never admits too much.
 */
export async function decideAcross(groups: readonly Claims[], charge: boolean, calls: ShardCalls): Promise<Results[]> {
  const answers: (Results | undefined)[] = groups.map(() => undefined);
  const hasRefused = (answer: Results | undefined, index: number): answer is Results =>
    answer !== undefined && !admits(groups[index], answer);
  const ask = (isChosen: (claims: Claims) => boolean): Promise<unknown> =>
    Promise.all(
      groups.map(async (claims, index) => {
        if (answers[index] === undefined && isChosen(claims)) answers[index] = await calls.decide(claims, charge);
      }),
    );

  // Shards that are expected to refuse go first. Otherwise a limited client's flood would hold quota that others share.
  const suspects = groups.filter((claims) => charge && calls.expectsRefusal(claims));
  if (suspects.length > 0) await ask((claims) => suspects.includes(claims));
  if (!answers.some(hasRefused)) await ask(() => true);
  if (!charge || !answers.some(hasRefused)) return answers as Results[];
  return Promise.all(
    answers.map((answer, index) => (hasRefused(answer, index) ? answer : undo(groups[index], answer, calls))),
  );
}

/** Refunds what a shard charged, if it was asked, and gives its claims' results as they then stand. */
async function undo(claims: Claims, before: Results | undefined, calls: ShardCalls): Promise<Results> {
  const refunds = (before ?? []).map((result, index) => result.charged && calls.refund(claims[index], result));
  // The peek is sent straight behind the refunds, so all take one round trip.
  const [after] = await Promise.all([calls.peekCached(claims), ...refunds]);
  // Somebody else may have taken the room since. These claims did fit, so they must not be shown as the refusal's cause.
  return after.map((result, index) =>
    before === undefined || fits(result) ? result : { ...before[index], charged: false, reservation: undefined },
  );
}
