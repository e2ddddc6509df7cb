import { type Clock, toClock } from '../../common/clock.js';
import { Emitter, type Listener } from '../../common/emitter.js';
import { checkOptions, wholeNumber } from '../../common/options.js';
import type { Algorithm } from '../../limits/algorithm.js';
import { algorithmOf } from '../../limits/algorithms.js';
import { isConcurrency } from '../../limits/concurrency.js';
import {
  type Block,
  type Claim,
  type HeldSlots,
  joinSlots,
  type LimitSet,
  plainLimitSet,
  type StoreResult,
  takesSlots,
} from '../call.js';
import { DroppedSlots } from '../dropped-slots.js';
import { applyCall, type StateOf } from '../local/apply-call.js';
import { Counter } from '../local/counter.js';
import type { Penalties } from '../local/penalty.js';
import type { RowTable } from '../local/row-table.js';
import {
  type FastPath,
  type LocalStore,
  STORE_EVENTS,
  type Store,
  type StoreEvents,
  type StoreStatus,
} from '../store.js';
import { CountedSlots, SlotCount, type SlotTally } from './slots.js';
import { statesIn } from './state.js';
import type { TableHandle } from './table-handle.js';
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
const KEYS_A_PAGE = 1000;

// Reads the global each time, so that fake timers move it.
const systemClock: Clock = () => Date.now();

/** A counter that can decide a call by itself, unless its key has a penalty. */
class MemoryCounter extends Counter implements FastPath {
  at = 0;

  constructor(
    algorithm: Algorithm,
    table: RowTable,
    private readonly penalties: Penalties,
    private readonly tables: Tables,
    private readonly tally: SlotTally | undefined,
  ) {
    super(algorithm, table);
  }

  now(): number {
    return this.tables.clock();
  }

  admits(key: string, cost: number, now: number): boolean {
    return !this.hasPenalty(key) && this.fits(key, cost, now);
  }

  decide(key: string, cost: number, charge: boolean, now = this.tables.clock()): boolean {
    if (this.tables.hasPenalties && this.hasPenalty(key)) return false;
    const { algorithm, table } = this;
    const row = table.find(key);
    this.at = now;
    // The single step saves a fifth of a call: V8 can inline it, and it reads each cell once.
    if (charge && row >= 0 && cost > 0 && algorithm.chargeInPlace(table.rows, row, now, cost, this))
      this.retryAfterMs = 0;
    else this.measureRow(row, key, cost, charge, now);
    return true;
  }

  hold(key: string, units: number): HeldSlots {
    return (this.algorithm as SlotCount).dropped.guard(
      new CountedSlots(this.table, key, units, this.tally as SlotTally),
    );
  }

  private hasPenalty(key: string): boolean {
    return this.penalties.table.find(key) >= 0;
  }
}

/** The store in this process. */
export class MemoryStore implements LocalStore {
  readonly #tables: Tables;
  readonly #stateOf: StateOf;
  readonly #events = new Emitter<StoreEvents>(STORE_EVENTS);
  /** By the name of a limit set. */
  readonly #tallies = new Map<string, SlotTally>();

  constructor(maxKeys = DEFAULT_MAX_KEYS, clock = systemClock, maxBytes?: number) {
    const tables = new Tables(maxKeys, clock, maxBytes);
    const dropped = new DroppedSlots();
    this.#tables = tables;
    this.#stateOf = statesIn(
      tables,
      (algorithm, table, penalties, { name }) =>
        new MemoryCounter(algorithm, table, penalties, tables, algorithm.holdsSlots ? this.#tallyOf(name) : undefined),
      (limit) => (isConcurrency(limit) ? new SlotCount(limit, dropped) : algorithmOf(limit)),
    );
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

  heldSlots(): ReadonlyMap<string, number> {
    return new Map([...this.#tallies].map(([name, { held }]) => [name, held]));
  }

  async close(): Promise<void> {}

  fastPath(limitSet: LimitSet): FastPath | undefined {
    if (limitSet.limits.length !== 1 || limitSet.limits[0].soft || limitSet.lockoutMs.length > 0) return undefined;
    return this.#stateOf(limitSet).counters[0] as MemoryCounter;
  }

  decide(claims: readonly Claim[], charge: boolean): StoreResult[] {
    const results = applyCall({ op: charge ? 'consume' : 'peek', claims }, this.#stateOf, this.#tables.clock());
    for (let index = 0; index < claims.length; index++) {
      if (takesSlots(claims[index]) && results[index].charged) results[index].slots = this.#hold(claims[index]);
    }
    return results;
  }

  adjust(claim: Claim, cost: number, clearAt: readonly number[]): void {
    applyCall({ op: 'adjust', claims: [claim], cost, clearAt }, this.#stateOf, this.#tables.clock());
  }

  reset(limitSet: LimitSet, key: string): void {
    applyCall({ op: 'reset', claims: [{ limitSet, key, cost: 0 }] }, this.#stateOf, this.#tables.clock());
  }

  *blocks(names: readonly string[]): Iterable<Block[]> {
    for (const name of names) {
      const { penalties } = this.#stateOf(plainLimitSet(name, [], 'fallback'));
      let page: Block[] = [];
      let looked = 0;
      for (const key of (penalties.table as TableHandle).keys()) {
        const retryAfterMs = penalties.blockedMs(key, this.#tables.clock());
        if (retryAfterMs > 0) page.push({ name, key, retryAfterMs });
        if (++looked % KEYS_A_PAGE > 0) continue;
        yield page;
        page = [];
      }
      yield page;
    }
  }

  block(limitSet: LimitSet, key: string, durationMs: number): void {
    applyCall({ op: 'block', claims: [{ limitSet, key, cost: 0 }], durationMs }, this.#stateOf, this.#tables.clock());
  }

  #hold({ limitSet, key, cost }: Claim): HeldSlots {
    const counters = this.#stateOf(limitSet).counters.filter(({ algorithm }) => algorithm.holdsSlots);
    return joinSlots(counters.map((counter) => (counter as MemoryCounter).hold(key, cost)));
  }

  #tallyOf(name: string): SlotTally {
    const tally = this.#tallies.get(name) ?? { held: 0 };
    this.#tallies.set(name, tally);
    return tally;
  }
}
