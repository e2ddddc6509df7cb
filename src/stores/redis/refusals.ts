import type { Clock } from '../../common/clock.js';
import { detach } from '../../common/text.js';
import { type Claim, fits, type LimitResult, type LimitSet, type StoreResult } from '../store.js';
import type { Call } from './batch.js';
import { type FullVerdict, isFull } from './reply.js';
import { uptimeMs } from './timers.js';

/** The last word from Redis on a key that had no room to spare, or that was refused along with one. */
interface Seen {
  readonly limitSet: LimitSet;
  readonly cost: number;
  readonly verdict: FullVerdict;
  /** How long the same claim would get the same verdict, unless another process steps in. 0 if it cannot be reused. */
  holdsMs: number;
  /** Redis decided between these two. */
  readonly sentAt: number;
  readonly receivedAt: number;
  /** The call that is asking Redis again, for which others can wait. */
  asking: Promise<unknown> | undefined;
}

const MAX_HOLD_MS = 1000;
/** Keys are kept in two generations of this size, the older of which is dropped whole. */
const KEYS_A_GENERATION = 20_000;
const MAX_NAMES_A_KEY = 16;

/**
 * What this process knows of clients that are out of quota or blocked. It answers their floods without Redis,
 * and keeps them refused if Redis goes down.
 */
export class Refusals {
  #young = new Map<string, Seen[]>();
  #old = new Map<string, Seen[]>();

  constructor(private readonly clock: Clock | undefined) {}

  /** The verdicts that Redis would give, if it refused these very claims a moment ago. `time` is the user's clock's. */
  answer(claims: readonly Claim[], time?: number): StoreResult[] | undefined {
    const verdicts = this.#recall(claims, time);
    return verdicts !== undefined && refuses(claims, verdicts) ? verdicts : undefined;
  }

  /** A look at claims that another shard's refusal has kept from being charged. A flood repeats it, so it is kept too. */
  async glance(claims: readonly Claim[], look: () => Promise<readonly StoreResult[]>): Promise<readonly StoreResult[]> {
    const recalled = this.#recall(claims);
    if (recalled !== undefined) return recalled;
    const sentAt = uptimeMs();
    const verdicts = await look();
    for (const [index, claim] of claims.entries()) {
      const readings = verdicts[index].readings.map((reading) => ({ ...reading, nextUnitMs: 0 }));
      if (this.#find(claim) === undefined) this.#keep(claim, { ...verdicts[index], readings }, MAX_HOLD_MS, sentAt);
    }
    return verdicts;
  }

  #recall(claims: readonly Claim[], time?: number): StoreResult[] | undefined {
    if (this.#find(claims[0]) === undefined) return undefined;
    const verdicts: StoreResult[] = [];
    for (const claim of claims) {
      const seen = this.#find(claim);
      if (seen?.limitSet !== claim.limitSet || seen.cost !== claim.cost) return undefined;
      const ageMs = this.#ageOf(seen, time);
      // Never past the earliest moment at which Redis, which counts in whole milliseconds, could say otherwise.
      const oldestMs = uptimeMs() - seen.sentAt + 1;
      if (ageMs < 0 || (this.clock ? ageMs : oldestMs) >= seen.holdsMs || oldestMs > MAX_HOLD_MS) return undefined;
      verdicts.push(aged(seen.verdict, ageMs));
    }
    return verdicts;
  }

  /** Calls `ask`, but for a client known to be out of quota only one call at a time: the rest wait for its answer. */
  askOnce(claims: readonly Claim[], ask: () => Promise<readonly StoreResult[]>): Promise<readonly StoreResult[]> {
    const claim = this.suspectAmong(claims);
    const seen = claim && this.#find(claim);
    if (seen === undefined || claims.some(({ limitSet }) => limitSet.provisional)) return ask();
    if (seen.asking !== undefined) return seen.asking.then(() => this.answer(claims) ?? ask());
    const asking = ask();
    const done = (): void => {
      seen.asking = undefined;
    };
    seen.asking = asking.then(done, done);
    return asking;
  }

  /** A claim that can be expected to refuse the decision. */
  suspectAmong(claims: readonly Claim[]): Claim | undefined {
    return claims.find((claim) => !claim.limitSet.shadow && this.carried(claim) !== undefined);
  }

  /** Whether anything is known of any of these keys. */
  knows(claims: readonly Claim[]): boolean {
    return this.#young.size + this.#old.size > 0 && claims.some((claim) => this.#find(claim) !== undefined);
  }

  /** The refusal that stands for a claim while Redis is down, if its key was last seen out of quota or blocked. */
  carried(claim: Claim): StoreResult | undefined {
    const seen = this.#find(claim);
    if (seen === undefined) return undefined;
    const last = seen.verdict;
    const readings = claim.limitSet.limits.map(({ size, signature }): LimitResult => {
      const reading = last.readings[seen.limitSet.limits.findIndex((limit) => limit.signature === signature)];
      if (reading === undefined) return { size, room: size, resetAfterMs: 0, waitMs: 0 };
      const forOneUnit = reading.room <= 0 && claim.cost > 0 ? reading.nextUnitMs : 0;
      return { ...reading, waitMs: Math.max(forOneUnit, claim.cost >= seen.cost ? reading.waitMs : 0) };
    });
    const verdict = aged({ ...last, readings }, this.#ageOf(seen));
    return fits(verdict) ? undefined : verdict;
  }

  /** Learns from Redis's answer to a call. */
  note({ op, claims, operands }: Call, verdicts: readonly StoreResult[], time: number, sentAt: number): void {
    for (let index = 0; index < claims.length; index++) {
      const claim = claims[index];
      const verdict: StoreResult | undefined = verdicts[index];
      if (op === 'block' && operands !== undefined) {
        const blockedMs = Math.max(operands[0], this.carried(claim)?.blockedMs ?? 0);
        this.#keep(claim, { at: time, charged: false, blockedMs, readings: [] }, 0, sentAt);
      } else if (op === 'adjust' && operands !== undefined) {
        this.#adjusted(claim, operands[0]);
      } else if (verdict === undefined || !isFull(verdict)) {
        this.#forget(claim);
      } else {
        const reusable = op === 'consume' && !verdict.charged && !claim.limitSet.provisional;
        this.#keep(claim, verdict, reusable ? holdsFor(verdict) : 0, sentAt);
      }
    }
  }

  /** Stops answering for a key whose state is about to change. It is still carried into an outage. */
  doubt(claim: Claim): void {
    const seen = this.#find(claim);
    if (seen !== undefined) seen.holdsMs = 0;
  }

  #forget(claim: Claim): void {
    const seen = this.#find(claim);
    if (seen === undefined) return;
    const all = this.#allOf(claim.key);
    if (all.length > 1) all.splice(all.indexOf(seen), 1);
    else if (!this.#young.delete(claim.key)) this.#old.delete(claim.key);
  }

  /** Only a refund makes room, and not even that lifts a block. */
  #adjusted(claim: Claim, cost: number): void {
    if (cost < claim.cost && this.#find(claim)?.verdict.blockedMs === 0) this.#forget(claim);
    else this.doubt(claim);
  }

  #keep({ limitSet, key, cost }: Claim, verdict: FullVerdict, holdsMs: number, sentAt: number): void {
    const seen = { limitSet, cost, verdict, holdsMs, sentAt, receivedAt: uptimeMs(), asking: undefined };
    const others = this.#allOf(key).filter((each) => each.limitSet.name !== limitSet.name);
    if (this.#young.size >= KEYS_A_GENERATION) [this.#old, this.#young] = [this.#young, new Map()];
    this.#old.delete(key);
    this.#young.set(detach(key), [seen, ...others.slice(0, MAX_NAMES_A_KEY - 1)]);
  }

  #allOf(key: string): Seen[] {
    return this.#young.get(key) ?? this.#old.get(key) ?? [];
  }

  #find({ limitSet, key }: Claim): Seen | undefined {
    if (this.#young.size + this.#old.size === 0) return undefined;
    return (this.#young.get(key) ?? this.#old.get(key))?.find((seen) => seen.limitSet.name === limitSet.name);
  }

  #ageOf({ verdict, receivedAt }: Seen, time = this.clock?.()): number {
    return time === undefined ? Math.floor(uptimeMs() - receivedAt) : time - verdict.at;
  }
}

/** Whether the verdicts refuse the decision. */
export function refuses(claims: readonly Claim[], verdicts: readonly (StoreResult | undefined)[]): boolean {
  return verdicts.some((verdict, index) => verdict !== undefined && !claims[index].limitSet.shadow && !fits(verdict));
}

/** The time until anything in the verdict changes, other than its waits running down. */
function holdsFor({ blockedMs, readings }: FullVerdict): number {
  const changes = [blockedMs, ...readings.map(({ nextUnitMs }) => nextUnitMs)];
  return Math.min(MAX_HOLD_MS, ...changes.filter((waitMs) => waitMs > 0));
}

/** The verdict as it stands `ageMs` later. */
function aged({ at, blockedMs, readings }: StoreResult, ageMs: number): StoreResult {
  const left = (waitMs: number): number => (waitMs > 0 ? Math.max(0, waitMs - ageMs) : 0);
  return {
    at: at + ageMs,
    charged: false,
    blockedMs: left(blockedMs),
    readings: readings.map(({ size, room, resetAfterMs, waitMs }) => ({
      size,
      room,
      resetAfterMs: left(resetAfterMs),
      waitMs: left(waitMs),
    })),
  };
}
