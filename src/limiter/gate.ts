import { invalid } from '../common/errors.js';
import { oneOf } from '../common/options.js';
import type { Algorithm } from '../limits/limit.js';
import { isLimit, toLimits } from '../limits/spec.js';
import type { Plan, Shortcut, Store } from '../stores/store.js';

/** What decides while the store cannot: the same limits in this process, everything passing, or nothing. */
export type StoreErrorPolicy = 'fallback' | 'allow' | 'deny';

/** The policies, from lenient to strict. */
export const POLICIES: readonly StoreErrorPolicy[] = ['allow', 'fallback', 'deny'];

/** A plan, and the gate that made it. */
export interface GatePlan extends Plan {
  readonly gate: Gate;
  readonly shortcut: Shortcut | undefined;
}

/** What sets a gate up, already checked. See `Plan` for the last three. */
export interface GateOptions {
  name: string;
  store: Store;
  onStoreError: StoreErrorPolicy;
  lockoutMs?: readonly number[];
  shadow?: boolean;
  provisional?: boolean;
}

const MOST_PLANS = 2000;

/** A name on a store: the part that a limiter and an HTTP rule have in common. It turns limits into plans. */
export class Gate {
  readonly name: string;
  readonly store: Store;
  readonly onStoreError: StoreErrorPolicy;
  readonly #options: GateOptions;
  readonly #byRate = new Map<string, GatePlan>();
  readonly #bySignature = new Map<string, GatePlan>();

  constructor(options: GateOptions) {
    this.name = options.name;
    this.store = options.store;
    this.onStoreError = options.onStoreError;
    this.#options = options;
  }

  /** The plan for a `LimitSpec`, which `option` names in errors. A spec seen before costs one lookup. */
  plan(spec: unknown, option = 'limit'): GatePlan {
    if (typeof spec === 'string') {
      return this.#byRate.get(spec) ?? remember(this.#byRate, spec, this.#planOf(toLimits(spec, option)));
    }
    return (isLimit(spec) && this.#bySignature.get(spec.signature)) || this.#planOf(toLimits(spec, option));
  }

  #planOf(limits: Algorithm[]): GatePlan {
    const signature = limits.map((limit) => limit.signature).join(':');
    return this.#bySignature.get(signature) ?? remember(this.#bySignature, signature, this.#build(limits));
  }

  #build(limits: Algorithm[]): GatePlan {
    const { name, lockoutMs = [], shadow = false, provisional = false } = this.#options;
    const plan = {
      name,
      limits,
      lockoutMs,
      shadow,
      provisional,
      gate: this,
      shortcut: undefined as Shortcut | undefined,
    };
    plan.shortcut = this.store.shortcut?.(plan);
    return plan;
  }
}

function remember(plans: Map<string, GatePlan>, id: string, plan: GatePlan): GatePlan {
  if (plans.size >= MOST_PLANS) plans.clear();
  plans.set(id, plan);
  return plan;
}

/** The `onStoreError` option, checked. */
export function toPolicy(value: unknown = 'fallback'): StoreErrorPolicy {
  return oneOf('onStoreError', value, POLICIES);
}

/** The `store` option, checked. */
export function toStore(value: unknown): Store {
  if (typeof (value as Store | null)?.decide === 'function') return value as Store;
  throw invalid('INVALID_OPTION', 'store', value, 'Pass what memoryStore() or redisStore({ client }) returns.');
}
