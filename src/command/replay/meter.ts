import type { RuleDescription } from '../../http/rules/describe.js';
import { limitSetCache } from '../../limiter/limit-set.js';
import { type Limit, MAX_UNITS } from '../../limits/limit.js';
import { slidingWindow } from '../../limits/sliding-window.js';
import { describeLimit, opensAtFirstHit } from '../../policy/describe.js';
import type { FastPath, Store } from '../../stores/store.js';
import type { LimitUsage } from './report/report.js';

/** Sizes below this are counted one by one, and larger ones by their first three digits. */
const EXACT_BELOW = 1000;

/** The algorithms under which the usage of two sets of requests is the sum of each one's. */
const ADDITIVE = ['sliding-window', 'sliding-window-log', 'fixed-window', 'calendar-quota'];

/** One request, as the rule saw it. */
export interface Demand {
  readonly key: string;
  readonly cost: number;
  /** Whether the rule was charged for it. */
  readonly charged: boolean;
  /** Whether the charge is kept after the response. A refunded request needs room too, since it is charged first. */
  readonly counted: boolean;
  /** The name of the client that the rule counted. */
  readonly client: string;
}

/** Which limit a meter measures. */
export interface Metered {
  readonly rule: RuleDescription;
  readonly tier: string | undefined;
  readonly limit: Limit;
}

/**
 * Measures how large a limit would have to be to admit each request. The limit itself stops counting when it is full,
 * so the requests are also counted in its twin: a limit with the same algorithm that is too large to fill.
 */
export class Meter {
  readonly #metered: Metered;
  readonly #twin: FastPath;
  /** Whether the twin needs to count only what the limit did not. It then holds very few clients. */
  readonly #shared: boolean;
  readonly #requestsBySize = new Map<number, number>();
  #requests = 0;
  #peak = { size: -1, at: 0, client: '' };

  /** `store` is a memory store. */
  constructor(metered: Metered, store: Store) {
    const { rule, tier, limit } = metered;
    const name = JSON.stringify([rule.name, tier, limit.name]);
    this.#metered = metered;
    this.#twin = limitSetCache({ name, store, onStoreError: 'fallback' })(withRoom(limit)).fastPath as FastPath;
    this.#shared = ADDITIVE.includes(limit.algorithm) && !opensAtFirstHit(limit);
  }

  /** Notes a request, after which the limit had counted `usedInLimit`. */
  add({ key, cost, charged, counted, client }: Demand, usedInLimit: number): void {
    const twin = this.#twin;
    const inLimit = this.#shared && charged;
    const inTwin = counted && !inLimit;
    twin.decide(key, cost, inTwin);
    const used = twin.limit - twin.remaining + (this.#shared ? usedInLimit : 0);
    const size = inLimit || inTwin ? used : used + cost;
    const rounded = size < EXACT_BELOW ? size : roundUp(size);
    this.#requestsBySize.set(rounded, (this.#requestsBySize.get(rounded) ?? 0) + 1);
    this.#requests++;
    if (size > this.#peak.size) this.#peak = { size, at: twin.at, client };
  }

  usage(): LimitUsage {
    const { limit, tier } = this.#metered;
    return {
      limit: describeLimit(limit),
      tier,
      size: limit.size,
      p50: this.#enoughFor(0.5),
      p90: this.#enoughFor(0.9),
      p99: this.#enoughFor(0.99),
      peak: this.#peak.size,
      peakAt: new Date(this.#peak.at).toISOString(),
      peakClient: this.#peak.client,
    };
  }

  #enoughFor(share: number): number {
    let covered = 0;
    for (const [size, requests] of [...this.#requestsBySize].sort(([one], [other]) => one - other)) {
      covered += requests;
      if (covered >= share * this.#requests) return Math.min(size, this.#peak.size);
    }
    return 0;
  }
}

function roundUp(size: number): number {
  let step = 10;
  while (size >= step * EXACT_BELOW) step *= 10;
  return Math.ceil(size / step) * step;
}

function withRoom(limit: Limit): Limit {
  // Up to 10^9, the arithmetic stays in V8's small integers.
  const size = limit.size < 1e6 ? 1e9 : MAX_UNITS;
  // An exact log that large would keep every hit.
  const isLog = limit.algorithm === 'sliding-window-log';
  return isLog ? slidingWindow({ limit: size, window: `${limit.windowMs}ms` }) : { ...limit, size, soft: false };
}
