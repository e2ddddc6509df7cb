import { Cache } from '../common/cache.js';
import { invalid, isNot } from '../common/errors.js';
import { oneOf, toName } from '../common/options.js';
import { detach } from '../common/text.js';
import { isConcurrency } from '../limits/concurrency.js';
import { areEqual, type Limit } from '../limits/limit.js';
import { checkDistinct, readLimits } from '../limits/spec.js';
import { type Claim, type LimitSet, POLICIES, type StoreErrorPolicy } from '../stores/call.js';
import { memoryStore } from '../stores/memory/index.js';
import { type FastPath, isLocal, type Store } from '../stores/store.js';

/** A limit set, and the store that counts it. */
export interface BoundLimitSet extends LimitSet {
  readonly base: BoundLimitSet | undefined;
  readonly store: Store;
  /** The store's quick way to decide on this set, if it has one. */
  readonly fastPath: FastPath | undefined;
  /** The same for a set with slots. It is kept apart, so that other decisions need no test for slots. */
  readonly slotPath: FastPath | undefined;
}

/** A claim as the limiter makes it. */
export interface BoundClaim extends Claim {
  readonly limitSet: BoundLimitSet;
}

/** What all limit sets of one limiter or HTTP rule have in common, already checked. */
export type LimitSetOptions = Pick<BoundLimitSet, 'name' | 'store' | 'onStoreError'> &
  Partial<Pick<LimitSet, 'lockoutMs' | 'shadow' | 'provisional' | 'lease'>>;

/** Gives the limit set for a `LimitSpec`, which `option` names in errors. */
export type LimitSetFor = (spec: unknown, option?: string) => BoundLimitSet;

/** The limit sets that differ only in their limits' sizes, anchors and softness. */
interface Family {
  /** The first of them. */
  readonly base: BoundLimitSet;
  /** Those that are kept, by {@link hashOf} their limits. They are enough for a program's plans. */
  readonly kept: Map<number, BoundLimitSet>;
}

// Per-call limits can differ without end. These bounds keep what one limiter remembers of them to a few megabytes.
const MAX_RATES = 1000;
const MAX_FAMILIES = 1000;
const MAX_KEPT_A_FAMILY = 8;
const MAX_LONG_FAMILIES = 8;
/** A set with more limits than this is a long one. Its family keeps only its base. */
const FEW_LIMITS = 8;

/**
 * Makes the limit sets of one limiter or rule. It keeps the first few of each family. Any other is made for one call,
 * and has a `base`: where each customer has their own quota, that costs less than a cache that always misses.
 */
export function limitSetCache(options: LimitSetOptions): LimitSetFor {
  const { name, store, onStoreError, lockoutMs = [], shadow = false, provisional = false, lease = false } = options;
  if (lease && (lockoutMs.length > 0 || provisional)) {
    const remedy = 'A rule with `lockout` or `count` needs the store to see each request. Leave `lease` out.';
    throw invalid('INVALID_OPTION', 'lease', lease, remedy);
  }
  const local = isLocal(store) ? store : undefined;
  const byRate = new Cache<BoundLimitSet>(MAX_RATES);
  const families = new Cache<Family>(MAX_FAMILIES);
  const longFamilies = new Cache<Family>(MAX_LONG_FAMILIES);
  /** The kept sets of one built limit, by that very object. */
  const byLimit = new WeakMap<object, BoundLimitSet>();
  let latest: Family | undefined;

  function make(limits: Limit[], base: BoundLimitSet | undefined): BoundLimitSet {
    const hasSlots = base?.hasSlots ?? limits.some(isConcurrency);
    if (lease && hasSlots) {
      const remedy = 'A concurrency limit needs the store to see each call. Leave `lease` out.';
      throw invalid('INVALID_OPTION', 'lease', lease, remedy);
    }
    const none = undefined as FastPath | undefined;
    const limitSet = {
      name,
      limits,
      lockoutMs,
      shadow,
      provisional,
      lease,
      hasSlots,
      onStoreError,
      base,
      store,
      fastPath: none,
      slotPath: none,
    };
    if (hasSlots) limitSet.slotPath = local?.fastPath(limitSet);
    else limitSet.fastPath = local?.fastPath(limitSet);
    return limitSet;
  }

  function familyOf(limits: Limit[], spec: unknown, option: string): Family {
    const id = limits.length === 1 ? limits[0].family : limits.map(({ family }) => family).join(':');
    const cache = limits.length > FEW_LIMITS ? longFamilies : families;
    let family = cache.get(id);
    if (family === undefined) {
      checkDistinct(limits, spec, option);
      const base = make(limits, undefined);
      family = { base, kept: new Map([[hashOf(limits), base]]) };
      cache.set(id, family);
    }
    return family;
  }

  function limitSetOf(spec: unknown, option: string): BoundLimitSet {
    const limits = readLimits(spec, option);
    if (latest === undefined || !belongTo(latest, limits)) latest = familyOf(limits, spec, option);
    const { base, kept } = latest;
    const hash = hashOf(limits);
    const known = kept.get(hash);
    if (known !== undefined) return areEqual(known.limits, limits) ? known : make(limits, base);
    if (kept.size >= MAX_KEPT_A_FAMILY || limits.length > FEW_LIMITS) return make(limits, base);
    const limitSet = make(limits, undefined);
    kept.set(hash, limitSet);
    return limitSet;
  }

  return (spec, option = 'limit') => {
    if (typeof spec !== 'string') {
      const known = byLimit.get(spec as object);
      if (known !== undefined) return known;
      const limitSet = limitSetOf(spec, option);
      if (limitSet.base === undefined && limitSet.limits.includes(spec as Limit))
        byLimit.set(limitSet.limits[0], limitSet);
      return limitSet;
    }
    let limitSet = byRate.get(spec);
    if (limitSet === undefined) {
      limitSet = limitSetOf(spec, option);
      byRate.set(detach(spec), limitSet);
    }
    return limitSet;
  };
}

function belongTo({ base }: Family, limits: readonly Limit[]): boolean {
  if (limits.length !== base.limits.length) return false;
  for (let index = 0; index < limits.length; index++)
    if (limits[index].family !== base.limits[index].family) return false;
  return true;
}

/** A small integer that is seldom the same for limits of different sizes. Of sets with one hash, the first is kept. */
function hashOf(limits: readonly Limit[]): number {
  let hash = 0;
  for (let index = 0; index < limits.length; index++) {
    const { size, soft } = limits[index];
    hash = (hash * 31 + (soft ? ~size : size)) & 0xffffff;
  }
  return hash;
}

/** The `onStoreError` option, checked. */
export function toPolicy(value: unknown = 'fallback'): StoreErrorPolicy {
  return oneOf('onStoreError', value, POLICIES);
}

/** The `name` and `store` options of a limiter or a middleware, checked, with their defaults. */
export function toNamedStore(
  owner: string,
  options: { name?: unknown; store?: unknown },
): Pick<BoundLimitSet, 'name' | 'store'> {
  const { name, store } = options;
  if (store !== undefined && name === undefined) {
    const remedy = `A ${owner} with a store needs a name, such as 'api': it says which counters are its own.`;
    throw invalid('INVALID_OPTION', 'name', name, remedy);
  }
  return {
    name: toName('name', name === undefined ? 'default' : name),
    store: store === undefined ? memoryStore() : toStore(store),
  };
}

function toStore(value: unknown): Store {
  if (typeof (value as Store | null)?.decide === 'function') return value as Store;
  throw isNot(
    'INVALID_OPTION',
    'store',
    value,
    'a store',
    'Pass what memoryStore(), redisStore({ client }) or another store function returns.',
  );
}
