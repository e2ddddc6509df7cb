import { brand } from '../common/brand.js';
import { isNot } from '../common/errors.js';
import { andThen, anyTrue, type MaybePromise } from '../common/maybe-promise.js';
import { isConcurrency } from '../limits/concurrency.js';
import type { Limit } from '../limits/limit.js';
import { clearTimes, type HeldSlots, type LimitResult, type StoreResult } from '../stores/call.js';
import { binding, type Decision, type LimitStatus, type Reason, type Status } from './decision.js';
import type { BoundClaim, BoundLimitSet } from './limit-set.js';

/** What a decision keeps when its own fields do not say it all. */
interface Detail {
  readonly result?: StoreResult;
  readonly parts?: readonly LimiterDecision[];
  readonly slots?: HeldSlots;
}

const UNLIMITED: LimitResult = { limit: Infinity, remaining: Infinity, resetAfterMs: 0, retryAfterMs: 0 };
const NOT_CHARGED = -1;

const isDone = (): boolean => true;
const isShadow = ({ limitSet }: LimiterDecision): boolean => limitSet.shadow;

/** Whether a refund or a settlement could change nothing. */
function hasOnlySlots({ limits, lockoutMs }: BoundLimitSet): boolean {
  return lockoutMs.length === 0 && limits.every(isConcurrency);
}

/** A limit's result as callers see it: a block hides what is left, and so does a debt. */
function statusOf({ size, soft }: Limit, result: LimitResult, blockedMs: number): Status {
  const used = result.limit - result.remaining;
  const status = {
    allowed: result.retryAfterMs === 0 && blockedMs === 0,
    limit: size,
    remaining: blockedMs > 0 ? 0 : Math.max(0, Math.min(result.remaining, size - used)),
    used,
    retryAfterMs: Math.max(result.retryAfterMs, blockedMs),
    resetAfterMs: Math.max(result.resetAfterMs, blockedMs),
  };
  return soft ? { ...status, soft } : status;
}

function reasonFor({ retryAfterMs }: Status, { blockedMs, decidedBy }: StoreResult): Reason {
  if (decidedBy === 'deny') return 'store-error';
  if (retryAfterMs === Infinity) return 'cost-exceeds-limit';
  return blockedMs > 0 ? 'blocked' : 'limit';
}

/**
 * A decision, with what it takes to adjust it. It answers one claim, or joins the decisions of several.
 * The usual one, for a single limit, needs no other object.
 */
export class LimiterDecision implements Decision {
  static {
    brand(LimiterDecision, 'LimiterDecision');
  }

  // Declared, not initialised, so that each is written once.
  declare allowed: boolean;
  declare limit: number;
  declare remaining: number;
  declare used: number;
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

  /** The decision for a single limit's result, with no block. `charging` says that `cost` was charged if it fitted. */
  constructor(
    limitSet: BoundLimitSet,
    key: string,
    cost: number,
    charging: boolean,
    at: number,
    result: Readonly<LimitResult>,
  ) {
    const { remaining, retryAfterMs } = result;
    const allowed = retryAfterMs === 0;
    this.allowed = allowed;
    this.limit = result.limit;
    this.remaining = Math.max(remaining, 0);
    this.used = result === UNLIMITED ? 0 : result.limit - remaining;
    this.retryAfterMs = retryAfterMs;
    this.resetAfterMs = result.resetAfterMs;
    this.reason = allowed ? undefined : retryAfterMs === Infinity ? 'cost-exceeds-limit' : 'limit';
    this.degraded = false;
    this.name = limitSet.name;
    this.#limitSet = limitSet;
    this.#key = key;
    this.#at = at;
    this.#charged = charging && allowed ? cost : NOT_CHARGED;
  }

  /** The decision on a claim that no limit applies to. */
  static unlimited({ limitSet, key }: BoundClaim): LimiterDecision {
    return new LimiterDecision(limitSet, key, 0, false, 0, UNLIMITED);
  }

  /** The decision that a store's result means. */
  static of({ limitSet, key, cost }: BoundClaim, result: StoreResult): LimiterDecision {
    const { at, charged, blockedMs, limits, decidedBy, reservation, slots } = result;
    const isAdjustable = charged && !(limitSet.hasSlots && hasOnlySlots(limitSet));
    const decision = new LimiterDecision(limitSet, key, cost, isAdjustable, at, limits[0]);
    const isSimple =
      limits.length === 1 && limits[0].limit === limitSet.limits[0].size && blockedMs === 0 && decidedBy === undefined;
    if (!isSimple || reservation !== undefined || slots !== undefined) decision.#detail = { result, slots };
    if (isSimple) return decision;

    const bound = binding(limits.map((each, index) => statusOf(limitSet.limits[index], each, blockedMs)));
    decision.#adopt(bound, bound.allowed ? undefined : reasonFor(bound, result));
    decision.degraded = decidedBy !== undefined;
    return decision;
  }

  /** One decision over `parts`, of which there is at least one. Shadows bind nothing. */
  static join(parts: readonly LimiterDecision[]): LimiterDecision {
    const enforced = parts.some(isShadow) ? parts.filter((part) => !isShadow(part)) : parts;
    if (parts.length === 1 && enforced.length === 1) return parts[0];
    const bound = enforced.length > 0 ? binding(enforced) : parts[0];
    // Infinity is avoided where it can be: once a field has held it, V8 allocates that field for every decision.
    const whole = new LimiterDecision(
      bound.#limitSet,
      bound.#key,
      0,
      false,
      bound.#at,
      enforced.length > 0 ? bound : UNLIMITED,
    );
    if (enforced.length > 0) whole.#adopt(bound, bound.reason);
    whole.degraded = parts.some((part) => part.degraded);
    whole.#detail = { parts };
    return whole;
  }

  /** A decision that a caller hands back, checked. */
  static from(decision: unknown): LimiterDecision {
    if (decision instanceof LimiterDecision) return decision;
    const remedy = 'Pass the decision that the limiter returned: not a copy, and not its promise.';
    throw isNot('INVALID_DECISION', 'decision', decision, 'one that a limiter made', remedy);
  }

  get limits(): LimitStatus[] {
    const { parts, result } = this.#detail ?? {};
    if (parts !== undefined) return parts.flatMap((part) => (isShadow(part) ? [] : part.limits));
    return this.#limitSet.limits.map((limit, index) => {
      const own = result?.limits[index] ?? {
        limit: this.limit,
        remaining: this.limit - this.used,
        resetAfterMs: this.resetAfterMs,
        retryAfterMs: this.retryAfterMs,
      };
      return {
        name: limit.name ?? this.name,
        ...statusOf(limit, own, result?.blockedMs ?? 0),
        windowMs: limit.windowMs,
      };
    });
  }

  /** True if none of its limits can refuse. */
  get soft(): true | undefined {
    const { limits } = this.#limitSet;
    return (limits[0]?.soft && limits.every(({ soft }) => soft)) || undefined;
  }

  /** One decision for each claim, in order. A part is `allowed` if its own claim fitted, even where another refused. */
  get parts(): readonly LimiterDecision[] {
    return this.#detail?.parts ?? [this];
  }

  /** The limit set that was decided on: of joined decisions, the binding one's. */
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

  /** Gives a decision from a fast path the slots that it has taken. */
  holding(slots: HeldSlots): this {
    this.#detail = { slots };
    return this;
  }

  /** Whether a part took slots, which must be released. It stays true after that. */
  get tookSlots(): boolean {
    return this.#detail?.slots !== undefined;
  }

  /** Gives the slots of a part back. False if it held none. */
  release(): MaybePromise<boolean> {
    return this.#detail?.slots?.release() ?? false;
  }

  /** Undoes a part: its charge and its slots. False if neither was left. */
  refund(): MaybePromise<boolean> {
    return this.tookSlots ? anyTrue([this.adjust(0), this.release()]) : this.adjust(0);
  }

  /** Replaces the charge of a part with `cost`, once. No `cost` confirms it. False if no charge was left. */
  adjust(cost = this.#charged): MaybePromise<boolean> {
    const limitSet = this.#limitSet;
    const charged = this.#charged;
    if (charged === NOT_CHARGED) return false;
    this.#charged = NOT_CHARGED;
    // Only a lockout needs to hear that a provisional charge stands.
    if (cost === charged && !(limitSet.provisional && limitSet.lockoutMs.length > 0)) return true;

    const result = this.#detail?.result;
    if (result?.reservation !== undefined) return andThen(result.reservation.adjust(cost), isDone);
    const { fastPath } = limitSet;
    if (fastPath !== undefined && result === undefined) {
      fastPath.adjust(this.#key, cost - charged, this.#at + this.resetAfterMs, fastPath.now());
      return true;
    }
    const clearAt = result === undefined ? [this.#at + this.resetAfterMs] : clearTimes(result);
    return andThen(limitSet.store.adjust({ limitSet, key: this.#key, cost: charged }, cost, clearAt), isDone);
  }

  #adopt(from: Status, reason: Reason | undefined): void {
    this.allowed = from.allowed;
    this.limit = from.limit;
    this.remaining = from.remaining;
    this.used = from.used;
    this.retryAfterMs = from.retryAfterMs;
    this.resetAfterMs = from.resetAfterMs;
    this.reason = reason;
  }
}
