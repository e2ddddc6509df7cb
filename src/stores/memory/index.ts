import { type Clock, toClock } from '../../common/clock.js';
import { Emitter, type Listener } from '../../common/emitter.js';
import { checkOptions, wholeNumber } from '../../common/options.js';
import { guard } from '../guard.js';
import {
  type Claim,
  fits,
  type LimitSet,
  type Shortcut,
  type Store,
  type StoreEvents,
  type StoreResult,
  type StoreStatus,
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
  readonly #counters = new WeakMap<LimitSet, Counter[]>();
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

  shortcut(limitSet: LimitSet): Shortcut | undefined {
    return limitSet.limits.length === 1 && limitSet.lockoutMs.length === 0 ? this.#countersOf(limitSet)[0] : undefined;
  }

  decide(claims: readonly Claim[], charge: boolean): StoreResult[] {
    const now = this.#tables.clock();
    if (!charge) return claims.map((claim) => this.#measure(claim, false, now));
    const admitted = claims.every((claim) => claim.limitSet.shadow || this.#fits(claim, now));
    return claims.map((claim) => {
      if (admitted && (!claim.limitSet.shadow || this.#fits(claim, now))) return this.#admit(claim, now);
      const verdict = this.#measure(claim, false, now);
      return fits(verdict) ? verdict : this.#refuse(claim, verdict);
    });
  }

  adjust({ limitSet, key, cost: charged }: Claim, cost: number, clearAt: readonly number[]): void {
    const now = this.#tables.clock();
    const counters = this.#countersOf(limitSet);
    for (let index = 0; index < counters.length; index++)
      counters[index].adjust(key, cost - charged, clearAt[index], now);
    const found =
      limitSet.provisional && limitSet.lockoutMs.length > 0 ? this.#guards.find(limitSet.name, key) : undefined;
    if (found !== undefined) guard.release(...found, now, charged);
  }

  reset(limitSet: LimitSet, key: string): void {
    for (const counter of this.#countersOf(limitSet)) counter.forget(key);
    this.#guards.forget(limitSet.name, key);
  }

  block(limitSet: LimitSet, key: string, durationMs: number): void {
    const now = this.#tables.clock();
    guard.block(...this.#guards.open(limitSet.name, key, now), now, durationMs);
  }

  #fits({ limitSet, key, cost }: Claim, now: number): boolean {
    for (const counter of this.#countersOf(limitSet)) if (!counter.fits(key, cost, now)) return false;
    return this.#guards.blockedMs(limitSet.name, key, now) === 0;
  }

  #measure({ limitSet, key, cost }: Claim, charge: boolean, now: number): StoreResult {
    const readings = this.#countersOf(limitSet).map((counter) => {
      counter.measure(key, cost, charge, now);
      return counter.read();
    });
    return { at: now, charged: charge, blockedMs: this.#guards.blockedMs(limitSet.name, key, now), readings };
  }

  #admit(claim: Claim, now: number): StoreResult {
    const { limitSet, key } = claim;
    if (limitSet.lockoutMs.length > 0) {
      const found = limitSet.provisional
        ? this.#guards.open(limitSet.name, key, now)
        : this.#guards.find(limitSet.name, key);
      if (found !== undefined) guard.admit(...found, now, claim);
    }
    return this.#measure(claim, true, now);
  }

  #refuse(claim: Claim, verdict: StoreResult): StoreResult {
    const { limitSet, key, cost } = claim;
    const { at, blockedMs, readings } = verdict;
    if (limitSet.lockoutMs.length === 0 || blockedMs > 0 || readings.some(({ waitMs }) => waitMs === Infinity)) {
      return verdict;
    }
    const found = this.#guards.open(limitSet.name, key, at);
    guard.refuse(...found, at, claim, cost - Math.min(...readings.map(({ room }) => room)));
    return { ...verdict, blockedMs: guard.blockedMs(...found, at) };
  }

  #countersOf(limitSet: LimitSet): Counter[] {
    let counters = this.#counters.get(limitSet);
    if (counters === undefined) {
      counters = limitSet.limits.map((limit) => new Counter(limitSet.name, limit, this.#tables, this.#guards));
      this.#counters.set(limitSet, counters);
    }
    return counters;
  }
}
