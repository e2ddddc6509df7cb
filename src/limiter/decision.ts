/** Why a call was refused. Only middleware with `shed` gives `'overloaded'`. */
export type Reason = 'limit' | 'blocked' | 'cost-exceeds-limit' | 'store-error' | 'overloaded';

/** What a decision says of its binding limit, and `limits` of each. */
export interface Status {
  readonly allowed: boolean;
  /** The limit's size. Infinity when unlimited. */
  readonly limit: number;
  /** The whole units left after this call, never below 0. */
  readonly remaining: number;
  /** The units used, this call included. It is the true figure also past the limit, and while the key is blocked. */
  readonly used: number;
  /** 0 when allowed. Else the least wait after which the same call passes, or Infinity if it never can. */
  readonly retryAfterMs: number;
  /** The wait until `remaining` is back at `limit`. */
  readonly resetAfterMs: number;
  /** True for a limit that never refuses. */
  readonly soft?: boolean;
}

/** One limit's part in a decision. It is `allowed` if the call fitted it, even where another refused. */
export interface LimitStatus extends Status {
  /** The limit's own name, else its limiter's. */
  readonly name: string;
  readonly windowMs: number;
}

/**
 * The answer to a call. With several limits it describes the binding one: the longest wait if refused,
 * else the fewest left of those that are not soft. Pass this very object, not a copy, to `refund` or `settle`.
 */
export interface Decision extends Status {
  /** Set on a refusal. */
  readonly reason: Reason | undefined;
  /** True when the store could not be asked, and `onStoreError` decided. */
  readonly degraded: boolean;
  /** The limiter's name, or the rule's. */
  readonly name: string;
  /** Each limit. Built when read. */
  readonly limits: readonly LimitStatus[];
}

/** Whether `one` constrains the caller more than `other`. */
export function binds(one: Status, other: Status): boolean {
  if (one.allowed !== other.allowed) return other.allowed;
  if (one.retryAfterMs !== other.retryAfterMs) return one.retryAfterMs > other.retryAfterMs;
  if (one.soft !== other.soft) return other.soft === true;
  return one.remaining === other.remaining ? one.resetAfterMs > other.resetAfterMs : one.remaining < other.remaining;
}

/** The first of those that constrain the caller most. There must be at least one. */
export function binding<Each extends Status>(statuses: readonly Each[]): Each {
  return statuses.reduce((most, each) => (binds(each, most) ? each : most));
}
