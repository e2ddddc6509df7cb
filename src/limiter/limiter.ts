import { Emitter, type Listener } from '../common/emitter.js';
import { HeadgateError, invalid } from '../common/errors.js';
import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import { checkFunction, checkOptions, oneOf, toName, wholeNumber } from '../common/options.js';
import { type Duration, parseDuration } from '../limits/duration.js';
import { memoryStore } from '../stores/memory/index.js';
import type { Store, StoreEvents } from '../stores/store.js';
import { amendAll } from './amend.js';
import { decideOne } from './decide.js';
import type { Decision } from './decision.js';
import { Gate, type GatePlan, toPolicy, toStore } from './gate.js';
import { type Key, toCost, toKey } from './input.js';
import { Outcome } from './outcome.js';
import type { Attempt, CallOptions, Limiter, LimiterEvents, LimiterOptions, WaitOptions } from './types.js';
import { WaitingRoom } from './waiting-room.js';

/**
 * Makes a limiter. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * const limiter = createLimiter({ limit: '100/1m' });
 * const { allowed, retryAfterMs } = await limiter.consume('user:42');
 */
export function createLimiter(options: LimiterOptions): Limiter {
  checkOptions('createLimiter', options, ['limit', 'name', 'store', 'onStoreError', 'maxQueue']);
  const { limit, name, store, onStoreError, maxQueue = 100_000 } = options;
  if (store !== undefined && name === undefined) {
    throw invalid(
      'INVALID_OPTION',
      'name',
      name,
      "A limiter with a store needs a name, such as 'api': it says which counters are its own.",
    );
  }
  const gate = new Gate({
    name: toName('name', name === undefined ? 'default' : name),
    store: store === undefined ? memoryStore() : toStore(store),
    onStoreError: toPolicy(onStoreError),
  });
  return new GateLimiter(gate.plan(limit), wholeNumber('INVALID_OPTION', 'maxQueue', maxQueue, 1, 1e9));
}

const CALL_OPTIONS = ['cost', 'limit'];
const OWN_EVENTS = ['decision', 'refusal'] as const;
const STORE_EVENTS = ['down', 'up', 'error'] as const;

/** The `Limiter` over a gate. What the interface does not list is for `consumeAll`. */
export class GateLimiter implements Limiter {
  readonly name: string;
  readonly store: Store;
  readonly #plan: GatePlan;
  readonly #events = new Emitter<LimiterEvents>(OWN_EVENTS);
  readonly #room: WaitingRoom;

  constructor(plan: GatePlan, maxQueue: number) {
    this.name = plan.name;
    this.store = plan.gate.store;
    this.#plan = plan;
    this.#room = new WaitingRoom(plan, maxQueue, (key, cost) => decideOne(plan, key, cost, true));
  }

  get listening(): boolean {
    return this.#events.listening;
  }

  consume(key: Key, options?: CallOptions): Promise<Decision> {
    return this.#promise('consume', key, options, true);
  }

  consumeSync(key: Key, options?: CallOptions): Decision {
    if (this.store.shortcut === undefined) {
      throw new HeadgateError('NOT_SYNCHRONOUS', 'consumeSync works only on the memory store. Use `await consume()`.');
    }
    return this.#decide('consumeSync', key, options, true) as Outcome;
  }

  peek(key: Key, options?: CallOptions): Promise<Decision> {
    return this.#promise('peek', key, options, false);
  }

  async attempt<Value>(key: Key, action: () => Value | Promise<Value>, options?: CallOptions): Promise<Attempt<Value>> {
    checkFunction('action', action);
    const decision = await this.#decide('attempt', key, options, true);
    return decision.allowed ? { allowed: true, decision, value: await action() } : { allowed: false, decision };
  }

  async wait(key: Key, options: WaitOptions = {}): Promise<Decision> {
    checkOptions('wait', options, ['cost', 'maxWait', 'signal']);
    const { cost = 1, maxWait, signal } = options;
    const maxWaitMs = maxWait === undefined ? Infinity : parseDuration('maxWait', maxWait, 0);
    const startedAt = this.listening ? performance.now() : undefined;
    const waiting = this.#room.wait(toKey(key), toCost(cost), maxWaitMs, signal);
    const outcome = waiting instanceof Promise ? await waiting : waiting;
    return startedAt === undefined ? outcome : this.announce(outcome, outcome, startedAt, true);
  }

  async refund(decision: Decision): Promise<boolean> {
    return this.#amend(Outcome.from(decision).parts, 0);
  }

  async settle(decision: Decision, cost: number): Promise<boolean> {
    const { parts: all } = Outcome.from(decision);
    const parts = all.length === 1 && all[0].name === this.name ? all : all.filter(({ name }) => name === this.name);
    if (parts.length > 0) return this.#amend(parts, toCost(cost));
    throw invalid(
      'INVALID_DECISION',
      'decision',
      decision,
      `Settle it on the limiter that made it, "${decision.name}".`,
    );
  }

  async reset(key: Key, options: Pick<CallOptions, 'limit'> = {}): Promise<void> {
    checkOptions('reset', options, ['limit']);
    const stored = toKey(key);
    await this.store.reset(this.planFor(options.limit), stored);
    this.#room.wake(stored);
  }

  async block(key: Key, duration: Duration): Promise<void> {
    await this.store.block(this.#plan, toKey(key), parseDuration('duration', duration));
  }

  on<Name extends keyof LimiterEvents>(name: Name, listener: Listener<LimiterEvents[Name]>): () => void {
    const event = oneOf('event', name, [...OWN_EVENTS, ...STORE_EVENTS]);
    if (event === 'decision' || event === 'refusal') return this.#events.on(name, listener);
    return this.store.on(event, listener as Listener<StoreEvents[keyof StoreEvents]>);
  }

  planFor(limit: unknown): GatePlan {
    return limit === undefined ? this.#plan : this.#plan.gate.plan(limit);
  }

  /** Tells listeners of `decision`, in which `part` was this limiter's. */
  announce(decision: Outcome, part: Outcome, startedAt: number, waited = false): Outcome {
    const event = { decision, key: part.key, durationMs: performance.now() - startedAt, waited };
    this.#events.emit('decision', event);
    if (!part.allowed) this.#events.emit('refusal', event);
    return decision;
  }

  // Not an async function: that would wrap the Redis store's promise in another.
  #promise(call: string, key: Key, options: CallOptions | undefined, charge: boolean): Promise<Outcome> {
    try {
      return Promise.resolve(this.#decide(call, key, options, charge));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #decide(call: string, key: Key, options: CallOptions | undefined, charge: boolean): MaybePromise<Outcome> {
    let plan = this.#plan;
    let cost = 1;
    if (options !== undefined) {
      checkOptions(call, options, CALL_OPTIONS);
      plan = this.planFor(options.limit);
      if (options.cost !== undefined) cost = toCost(options.cost);
    }
    if (charge && this.#events.listening) return this.#decideAloud(plan, toKey(key), cost);
    return decideOne(plan, toKey(key), cost, charge);
  }

  #decideAloud(plan: GatePlan, key: string, cost: number): MaybePromise<Outcome> {
    const startedAt = performance.now();
    return andThen(decideOne(plan, key, cost, true), (outcome) => this.announce(outcome, outcome, startedAt));
  }

  #amend(parts: readonly Outcome[], cost: number): MaybePromise<boolean> {
    return andThen(amendAll(parts, cost), (amended) => {
      if (amended) for (const { key } of parts) this.#room.wake(key);
      return amended;
    });
  }
}
