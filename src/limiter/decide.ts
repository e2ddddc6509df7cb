import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import type { StoreResult } from '../stores/store.js';
import { adjustAll } from './adjust.js';
import { decideDegraded, expectOutage, strictestPolicy } from './failure.js';
import type { BoundClaim, BoundLimitSet } from './limit-set.js';
import { LimiterDecision } from './limiter-decision.js';

// Nothing here makes a promise unless the store does. Keys and costs have been checked: see ./input.ts.

/** Decides on one key, and with `charge` charges it if it fits. */
export function decideOne(
  limitSet: BoundLimitSet,
  key: string,
  cost: number,
  charge: boolean,
): MaybePromise<LimiterDecision> {
  const { shortcut } = limitSet;
  if (shortcut?.decide(key, cost, charge))
    return new LimiterDecision(limitSet, key, cost, charge, shortcut.at, shortcut);
  return askOne({ limitSet, key, cost }, charge);
}

function askOne(claim: BoundClaim, charge: boolean): MaybePromise<LimiterDecision> {
  if (!isLimited(claim)) return LimiterDecision.unlimited(claim);
  const claims = [claim];
  const verdicts = claim.limitSet.store.decide(claims, charge);
  if (!(verdicts instanceof Promise)) return LimiterDecision.of(claim, verdicts[0]);
  return verdicts.then(
    (answered) => LimiterDecision.of(claim, answered[0]),
    async (error) => (await recover(error, claims, charge, claims))[0],
  );
}

/**
 * One all-or-nothing decision, whose `parts` answer the claims in order. There is at least one claim,
 * all are on one store, and no two share state.
 */
export function decideAll(claims: readonly BoundClaim[], charge: boolean): MaybePromise<LimiterDecision> {
  const [{ limitSet, key, cost }] = claims;
  if (claims.length === 1 && !limitSet.shadow) return decideOne(limitSet, key, cost, charge);
  const shards = byShard(claims);
  if (shards.length === 1 && shards[0].length === claims.length)
    return andThen(ask(claims, charge, claims), LimiterDecision.join);

  const answers =
    shards.length > 1 ? askAcross(shards, charge) : shards.length > 0 ? ask(shards[0], charge, shards[0]) : [];
  return andThen(answers, (outcomes) => {
    const asked = new Map(shards.flat().map((claim, index) => [claim, outcomes[index]]));
    return LimiterDecision.join(claims.map((claim) => asked.get(claim) ?? LimiterDecision.unlimited(claim)));
  });
}

function isLimited({ limitSet }: BoundClaim): boolean {
  return limitSet.limits.length > 0;
}

/** The claims that need the store, in the groups that it can decide together. */
function byShard(claims: readonly BoundClaim[]): (readonly BoundClaim[])[] {
  const limited = claims.every(isLimited) ? claims : claims.filter(isLimited);
  if (limited.length === 0) return [];
  const { store } = limited[0].limitSet;
  if (store.shardOf === undefined) return [limited];
  const shards = new Map<number, BoundClaim[]>();
  for (const claim of limited) {
    const shard = store.shardOf(claim.key);
    shards.set(shard, [...(shards.get(shard) ?? []), claim]);
  }
  return [...shards.values()];
}

/** Asks one shard. `all` is every claim of the decision, since the strictest policy among them applies. */
function ask(
  claims: readonly BoundClaim[],
  charge: boolean,
  all: readonly BoundClaim[],
  verdicts = claims[0].limitSet.store.decide(claims, charge),
): MaybePromise<LimiterDecision[]> {
  const read = (answered: readonly StoreResult[]): LimiterDecision[] =>
    claims.map((claim, index) => LimiterDecision.of(claim, answered[index]));
  if (!(verdicts instanceof Promise)) return read(verdicts);
  return verdicts.then(read, (error) => recover(error, claims, charge, all));
}

function recover(
  error: unknown,
  claims: readonly BoundClaim[],
  charge: boolean,
  all: readonly BoundClaim[],
): Promise<LimiterDecision[]> {
  expectOutage(error);
  return decideDegraded(claims, charge, strictestPolicy(all));
}

/** Charges each shard, and undoes that where another refused. It can refuse too much for a moment, never admit too much. */
async function askAcross(shards: readonly (readonly BoundClaim[])[], charge: boolean): Promise<LimiterDecision[]> {
  const all = shards.flat();
  const { store } = all[0].limitSet;
  const admits = (outcomes: LimiterDecision[] = []): boolean =>
    outcomes.every(({ allowed, limitSet }) => allowed || limitSet.shadow);

  // Shards that are expected to refuse go first, or a limited client's flood would hold the quota that it shares.
  const suspects = shards.filter((claims) => charge && store.expectsRefusal?.(claims));
  let answers = await Promise.all(
    shards.map((claims) => (suspects.length === 0 || suspects.includes(claims) ? ask(claims, charge, all) : undefined)),
  );
  if (suspects.length > 0 && answers.every(admits)) {
    answers = await Promise.all(shards.map((claims, index) => answers[index] ?? ask(claims, charge, all)));
  }
  if (!charge || answers.every(admits)) return answers.flatMap((outcomes) => outcomes ?? []);

  const undone = shards.map(async (claims, index) => {
    const outcomes = answers[index] ?? [];
    if (!admits(outcomes)) return outcomes;
    // The look follows the refund to the store, so both take one round trip.
    const [, after] = await Promise.all([adjustAll(outcomes, 0), ask(claims, false, all, store.glance?.(claims))]);
    return after.map((outcome, part) => (outcome.allowed ? outcome : (outcomes[part] ?? outcome)));
  });
  return (await Promise.all(undone)).flat();
}
