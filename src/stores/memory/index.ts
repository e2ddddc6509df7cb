import { type Clock, toClock } from '../../common/clock.js';
import { Emitter, type Listener } from '../../common/emitter.js';
import { checkOptions, wholeNumber } from '../../common/options.js';
import { guard } from '../guard.js';
import {
  type Claim,
  fits,
  type Plan,
  type Shortcut,
  type Store,
  type StoreEvents,
  type StoreStatus,
  type Verdict,
} from '../store.js';
import { Counter } from './counter.js';
import { Guards } from './guards.js';
import { Tables } from './tables.js';

/** Options of {@link memoryStore}. */
export interface MemoryStoreOptions {
  /** The most keys held, counting a key once for each of its limits. 1,000,000 by default. */
  maxKeys?: number;
  /** The time in epoch milliseconds, for tests. `Date.now()` by default. */
  clock?: Clock;
}

/**
 * Keeps counts in this process, in at most about 256 MB. When full it drops expired keys, then those with
 * the most quota left; keys that are out of quota or blocked go last. It never keeps the process alive.
 */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptions('memoryStore', options, ['maxKeys', 'clock']);
  const { maxKeys = DEFAULT_MAX_KEYS, clock } = options;
  wholeNumber('INVALID_OPTION', 'maxKeys', maxKeys, 1, 1e9);
  return new MemoryStore(maxKeys, clock === undefined ? undefined : toClock(clock));
}

const DEFAULT_MAX_KEYS = 1_000_000;

// Reads the global each time, so that fake timers move it.
const systemClock: Clock = () => Date.now();

/** The store in this process. None of its steps returns a promise. */
export class MemoryStore implements Store {
  readonly #tables: Tables;
  readonly #guards: Guards;
  readonly #counters = new WeakMap<Plan, Counter[]>();
  readonly #events = new Emitter<StoreEvents>(['down', 'up', 'error']);

  constructor(maxKeys = DEFAULT_MAX_KEYS, clock = systemClock, mostBytes?: number) {
    this.#tables = new Tables(maxKeys, clock, mostBytes);
    this.#guards = new Guards(this.#tables);
  }

  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void {
    return this.#events.on(name, listener);
  }

  status(): StoreStatus {
    return { kind: 'memory', up: true, keys: this.#tables.usage.keys };
  }

  async usedBytes(): Promise<number> {
    return this.#tables.usage.bytes;
  }

  shortcut(plan: Plan): Shortcut | undefined {
    return plan.limits.length === 1 && plan.lockoutMs.length === 0 ? this.#countersOf(plan)[0] : undefined;
  }

  decide(claims: readonly Claim[], charge: boolean): Verdict[] {
    const now = this.#tables.clock();
    if (!charge) return claims.map((claim) => this.#measure(claim, false, now));
    const admitted = claims.every((claim) => claim.plan.shadow || this.#fits(claim, now));
    return claims.map((claim) => {
      if (admitted && (!claim.plan.shadow || this.#fits(claim, now))) return this.#admit(claim, now);
      const verdict = this.#measure(claim, false, now);
      return fits(verdict) ? verdict : this.#refuse(claim, verdict);
    });
  }

  amend({ plan, key, cost: charged }: Claim, cost: number, clearAt: readonly number[]): void {
    const now = this.#tables.clock();
    const counters = this.#countersOf(plan);
    for (let index = 0; index < counters.length; index++)
      counters[index].amend(key, cost - charged, clearAt[index], now);
    const found = plan.provisional && plan.lockoutMs.length > 0 ? this.#guards.find(plan.name, key) : undefined;
    if (found !== undefined) guard.release(...found, now, charged);
  }

  reset(plan: Plan, key: string): void {
    for (const counter of this.#countersOf(plan)) counter.forget(key);
    this.#guards.forget(plan.name, key);
  }

  block(plan: Plan, key: string, durationMs: number): void {
    const now = this.#tables.clock();
    guard.block(...this.#guards.open(plan.name, key, now), now, durationMs);
  }

  #fits({ plan, key, cost }: Claim, now: number): boolean {
    for (const counter of this.#countersOf(plan)) if (!counter.fits(key, cost, now)) return false;
    return this.#guards.blockedMs(plan.name, key, now) === 0;
  }

  #measure({ plan, key, cost }: Claim, charge: boolean, now: number): Verdict {
    const readings = this.#countersOf(plan).map((counter) => {
      counter.measure(key, cost, charge, now);
      return counter.read();
    });
    return { at: now, charged: charge, blockedMs: this.#guards.blockedMs(plan.name, key, now), readings };
  }

  #admit(claim: Claim, now: number): Verdict {
    const { plan, key } = claim;
    if (plan.lockoutMs.length > 0) {
      const found = plan.provisional ? this.#guards.open(plan.name, key, now) : this.#guards.find(plan.name, key);
      if (found !== undefined) guard.admit(...found, now, claim);
    }
    return this.#measure(claim, true, now);
  }

  #refuse(claim: Claim, verdict: Verdict): Verdict {
    const { plan, key, cost } = claim;
    const { at, blockedMs, readings } = verdict;
    if (plan.lockoutMs.length === 0 || blockedMs > 0 || readings.some(({ waitMs }) => waitMs === Infinity)) {
      return verdict;
    }
    const found = this.#guards.open(plan.name, key, at);
    guard.refuse(...found, at, claim, cost - Math.min(...readings.map(({ room }) => room)));
    return { ...verdict, blockedMs: guard.blockedMs(...found, at) };
  }

  #countersOf(plan: Plan): Counter[] {
    let counters = this.#counters.get(plan);
    if (counters === undefined) {
      counters = plan.limits.map((limit) => new Counter(plan.name, limit, this.#tables, this.#guards));
      this.#counters.set(plan, counters);
    }
    return counters;
  }
}
