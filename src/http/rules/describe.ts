import { isConcurrency } from '../../limits/concurrency.js';
import type { Limit } from '../../limits/limit.js';
import type { StoreErrorPolicy } from '../../stores/call.js';
import type { Dimension } from '../types.js';
import type { Rule } from './rule.js';
import { fixedLimits, type Tier } from './tier.js';

/** The limits of a rule or a tier: none if unlimited, and `'function'` where the request chooses them. */
export type LimitsDescription = readonly Limit[] | 'function';

/** A rule as data, with its defaults filled in. */
export interface RuleDescription {
  readonly name: string;
  readonly limit: LimitsDescription;
  readonly tiers: Readonly<Record<string, LimitsDescription>>;
  readonly cost: number | 'function';
  /** Whether it counts by a `key` of its own. */
  readonly keyed: boolean;
  readonly per: readonly Dimension[];
  /** Undefined for all. */
  readonly methods: readonly string[] | undefined;
  /** Undefined for all. */
  readonly paths: readonly string[] | undefined;
  readonly except: readonly string[];
  readonly count: 'all' | 'failures' | 'successes' | 'function';
  readonly lockoutMs: readonly number[];
  readonly shadow: boolean;
  readonly onStoreError: StoreErrorPolicy;
  /** The slots that its requests hold in this process now. Missing until a concurrency limit of the rule is in use. */
  readonly heldSlots?: number;
}

/** A middleware as data, for dashboards and reports. */
export interface Description {
  readonly name: string;
  readonly rules: readonly RuleDescription[];
  /** Present if the middleware sheds load. */
  readonly shed?: { readonly maxDelayMs: number };
}

function describeLimits<Req>(tier: Tier<Req>): LimitsDescription {
  return fixedLimits(tier)?.limitSet.limits ?? 'function';
}

/** Describes a rule. */
export function descriptionOf<Req, Res>(rule: Rule<Req, Res>, heldSlots: number | undefined): RuleDescription {
  const { name, scope, cost = 1, per, count, lockoutMs, shadow } = rule;
  return {
    name,
    limit: describeLimits(rule.base),
    tiers: Object.fromEntries([...rule.tiers].map(([name, tier]) => [name, describeLimits(tier)])),
    cost: typeof cost === 'function' ? 'function' : cost,
    keyed: rule.key !== undefined,
    per,
    methods: scope.methods,
    paths: scope.paths?.map(({ text }) => text),
    except: scope.except.map(({ text }) => text),
    count: typeof count === 'function' ? 'function' : count,
    lockoutMs,
    shadow,
    onStoreError: rule.onStoreError,
    ...(heldSlots !== undefined && { heldSlots }),
  };
}

/** Whether the rule, or one of its tiers, has a concurrency limit. Limits that a function chooses are not known. */
export function limitsConcurrency({ limit, tiers }: RuleDescription): boolean {
  return [limit, ...Object.values(tiers)].some((limits) => limits !== 'function' && limits.some(isConcurrency));
}
