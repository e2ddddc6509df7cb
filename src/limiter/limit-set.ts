import { Cache } from '../common/cache.js';
import { invalid, isNot } from '../common/errors.js';
import { oneOf, toName } from '../common/options.js';
import { detach } from '../common/text.js';
import { isConcurrency } from '../limits/concurrency.js';
import type { Limit } from '../limits/limit.js';
import { isLimit, toLimits } from '../limits/spec.js';
import { type Claim, type LimitSet, POLICIES, type StoreErrorPolicy } from '../stores/call.js';
import { memoryStore } from '../stores/memory/index.js';
import { type FastPath, isLocal, type Store } from '../stores/store.js';

/** A limit set, and the store that counts it. */
export interface BoundLimitSet extends LimitSet {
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

// Per-call limits can differ without end. These bounds keep what one limiter remembers of them to a few megabytes.
const MAX_LIMIT_SETS = 1000;
const MAX_LONG_LIMIT_SETS = 8;
/** A set with more limits than this is a long one. */
const FEW_LIMITS = 8;

/** Makes the limit sets of one limiter or rule. A spec that it has seen before costs one lookup. */
export function limitSetCache(options: LimitSetOptions): LimitSetFor {
  const { name, store, onStoreError, lockoutMs = [], shadow = false, provisional = false, lease = false } = options;
  if (lease && (lockoutMs.length > 0 || provisional)) {
    const remedy = 'A rule with `lockout` or `count` needs the store to see each request. Leave `lease` out.';
    throw invalid('INVALID_OPTION', 'lease', lease, remedy);
  }
  const byRate = new Cache<BoundLimitSet>(MAX_LIMIT_SETS);
  const bySignature = new Cache<BoundLimitSet>(MAX_LIMIT_SETS);
  const longBySignature = new Cache<BoundLimitSet>(MAX_LONG_LIMIT_SETS);

  function limitSetOf(limits: Limit[]): BoundLimitSet {
    const signature = limits.map((limit) => limit.signature).join(':');
    const cache = limits.length > FEW_LIMITS ? longBySignature : bySignature;
    const known = cache.get(signature);
    if (known !== undefined) return known;
    const hasSlots = limits.some(isConcurrency);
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
      store,
      fastPath: none,
      slotPath: none,
    };
    if (isLocal(store)) limitSet[hasSlots ? 'slotPath' : 'fastPath'] = store.fastPath(limitSet);
    cache.set(signature, limitSet);
    return limitSet;
  }

  return (spec, option = 'limit') => {
    const known = typeof spec === 'string' ? byRate.get(spec) : isLimit(spec) && bySignature.get(spec.signature);
    if (known) return known;
    const limitSet = limitSetOf(toLimits(spec, option));
    if (typeof spec === 'string') byRate.set(detach(spec), limitSet);
    return limitSet;
  };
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
