import { brand } from '../common/brand.js';
import { invalid } from '../common/errors.js';
import type { Decider, LimitResult, StoreResult } from '../stores/store.js';
import { binding, type Decision, type LimitStatus, type Reason, type Status } from './decision.js';
import type { BoundClaim, BoundLimitSet } from './limit-set.js';

/** A charge that can still be adjusted, and where. */
export interface Receipt {
  claim: BoundClaim;
  decider: Decider;
  clearAt: number[];
}

/** What an outcome keeps when its own fields do not say it all. */
interface Detail {
  readonly verdict?: StoreResult;
  readonly decider?: Decider;
  readonly parts?: readonly LimiterDecision[];
}

const UNLIMITED: LimitResult = { size: Infinity, room: Infinity, resetAfterMs: 0, waitMs: 0 };
const NOT_CHARGED = -1;

const isShadow = ({ limitSet }: LimiterDecision): boolean => limitSet.shadow;

function standing({ size, room, resetAfterMs, waitMs }: LimitResult, blockedMs: number): Status {
  return {
    allowed: waitMs === 0 && blockedMs === 0,
    limit: size,
    remaining: blockedMs > 0 ? 0 : Math.max(0, room),
    retryAfterMs: Math.max(waitMs, blockedMs),
    resetAfterMs: Math.max(resetAfterMs, blockedMs),
  };
}

/**
 * A decision, with what it takes to adjust it. It answers one claim, or joins the outcomes of several.
 * The commonest, for one limit, is this object alone.
 */
export class LimiterDecision implements Decision {
  static {
    brand(LimiterDecision, 'LimiterDecision');
  }

  // Declared, not initialised, so that each is written once.
  declare allowed: boolean;
  declare limit: number;
  declare remaining: number;
  declare retryAfterMs: number;
  declare resetAfterMs: number;
  declare reason: Reason | undefined;
  declare degraded: boolean;
  declare name: string;
  readonly #limitSet: BoundLimitSet;
  readonly #key: string;
  readonly #at: number;
  #charged: number;
  #detail: Detail | undefined;

  /** The outcome of a single reading, with no block. `charging` says that `cost` was charged if it fitted. */
  constructor(
    limitSet: BoundLimitSet,
    key: string,
    cost: number,
    charging: boolean,
    at: number,
    reading: Readonly<LimitResult>,
  ) {
    const { room, waitMs } = reading;
    const allowed = waitMs === 0;
    this.allowed = allowed;
    this.limit = reading.size;
    this.remaining = Math.max(room, 0);
    this.retryAfterMs = waitMs;
    this.resetAfterMs = reading.resetAfterMs;
    this.reason = allowed ? undefined : waitMs === Infinity ? 'cost-exceeds-limit' : 'limit';
    this.degraded = false;
    this.name = limitSet.name;
    this.#limitSet = limitSet;
    this.#key = key;
    this.#at = at;
    this.#charged = charging && allowed ? cost : NOT_CHARGED;
  }

  /** The outcome of a claim that no limit applies to. */
  static unlimited({ limitSet, key }: BoundClaim): LimiterDecision {
    return new LimiterDecision(limitSet, key, 0, false, 0, UNLIMITED);
  }

  /** The outcome of a verdict. `decider` is whoever gave it, where that was not the limitSet's store. */
  static of({ limitSet, key, cost }: BoundClaim, verdict: StoreResult, decider?: Decider): LimiterDecision {
    const { at, charged, blockedMs, readings } = verdict;
    const outcome = new LimiterDecision(limitSet, key, cost, charged, at, readings[0]);
    if (readings.length === 1 && blockedMs === 0 && decider === undefined) return outcome;

    const bound = binding(readings.map((reading) => standing(reading, blockedMs)));
    const reason = bound.retryAfterMs === Infinity ? 'cost-exceeds-limit' : blockedMs > 0 ? 'blocked' : 'limit';
    outcome.#adopt(bound, bound.allowed ? undefined : reason);
    outcome.#detail = { verdict, decider };
    return outcome;
  }

  /** The outcome of one decision over `parts`, of which there is at least one. Shadows bind nothing. */
  static join(parts: readonly LimiterDecision[]): LimiterDecision {
    const enforced = parts.some(isShadow) ? parts.filter((part) => !isShadow(part)) : parts;
    if (parts.length === 1 && enforced.length === 1) return parts[0];
    const bound = enforced.length > 0 ? binding(enforced) : parts[0];
    const whole = new LimiterDecision(bound.#limitSet, bound.#key, 0, false, bound.#at, UNLIMITED);
    if (enforced.length > 0) whole.#adopt(bound, bound.reason);
    whole.degraded = parts.some((part) => part.degraded);
    whole.#detail = { parts };
    return whole;
  }

  /** The outcome behind a decision that a caller hands back. */
  static from(decision: unknown): LimiterDecision {
    if (decision instanceof LimiterDecision) return decision;
    const remedy = 'Pass the decision that the limiter returned: not a copy, and not its promise.';
    throw invalid('INVALID_DECISION', 'decision', decision, remedy);
  }

  get limits(): LimitStatus[] {
    const { parts, verdict } = this.#detail ?? {};
    if (parts !== undefined) return parts.flatMap((part) => (isShadow(part) ? [] : part.limits));
    return this.#limitSet.limits.map(({ name = this.name, windowMs }, index) => {
      const { allowed, limit, remaining, retryAfterMs, resetAfterMs } =
        verdict === undefined ? this : standing(verdict.readings[index], verdict.blockedMs);
      return { name, allowed, limit, remaining, retryAfterMs, resetAfterMs, windowMs };
    });
  }

  /** One outcome for each claim, in order. A part is `allowed` if its own claim fitted, even where another refused. */
  get parts(): readonly LimiterDecision[] {
    return this.#detail?.parts ?? [this];
  }

  /** The limitSet that was decided on: of joined outcomes, the binding one's. */
  get limitSet(): BoundLimitSet {
    return this.#limitSet;
  }

  /** The key as the store holds it. */
  get key(): string {
    return this.#key;
  }

  /** The store's time when it decided, in epoch milliseconds. 0 when unlimited. */
  get at(): number {
    return this.#at;
  }

  /** Hands over the charge of a part, once. */
  takeReceipt(): Receipt | undefined {
    if (this.#charged === NOT_CHARGED) return undefined;
    const claim = { limitSet: this.#limitSet, key: this.#key, cost: this.#charged };
    this.#charged = NOT_CHARGED;
    const readings = this.#detail?.verdict?.readings;
    const clearAt = readings?.map(({ resetAfterMs }) => this.#at + resetAfterMs) ?? [this.#at + this.resetAfterMs];
    return { claim, decider: this.#detail?.decider ?? this.#limitSet.store, clearAt };
  }

  #adopt(from: Status, reason: Reason | undefined): void {
    this.allowed = from.allowed;
    this.limit = from.limit;
    this.remaining = from.remaining;
    this.retryAfterMs = from.retryAfterMs;
    this.resetAfterMs = from.resetAfterMs;
    this.reason = reason;
  }
}
