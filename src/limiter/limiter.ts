import { brand } from '../common/brand.js';
import { type Duration, parseDuration } from '../common/duration.js';
import { Emitter, type Listener } from '../common/emitter.js';
import { HeadgateError, invalid } from '../common/errors.js';
import { listen } from '../common/listen.js';
import { andThen, anyTrue, type MaybePromise } from '../common/maybe-promise.js';
import { checkFunction, checkOptions, toFlag, wholeNumber } from '../common/options.js';
import { isLocal, type Store } from '../stores/store.js';
import { listBlocks, unblock } from './blocks.js';
import { decideOne, toPromise } from './decide.js';
import type { Decision } from './decision.js';
import { type Key, toCost, toKey } from './input.js';
import { type BoundLimitSet, type LimitSetFor, limitSetCache, toNamedStore, toPolicy } from './limit-set.js';
import { LimiterDecision } from './limiter-decision.js';
import { settlePart } from './settle.js';
import type {
  Attempt,
  BlocksOptions,
  CallOptions,
  KeyBlock,
  Limiter,
  LimiterEvents,
  LimiterOptions,
  SettleEvent,
  WaitOptions,
} from './types.js';
import { WaitQueues } from './wait/queues.js';

/**
 * Makes a limiter. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * const limiter = createLimiter({ limit: '100/1m' });
 * const { allowed, retryAfterMs } = await limiter.consume('user:42');
 */
export function createLimiter(options: LimiterOptions): Limiter {
  checkOptions('createLimiter', options, ['limit', 'name', 'store', 'onStoreError', 'lease', 'maxQueue']);
  const { limit, onStoreError, maxQueue = 100_000 } = options;
  const limitSetFor = limitSetCache({
    ...toNamedStore('limiter', options),
    onStoreError: toPolicy(onStoreError),
    lease: toFlag('lease', options.lease),
  });
  return new StoreLimiter(limitSetFor, limit, wholeNumber('INVALID_OPTION', 'maxQueue', maxQueue, 1, 1e9));
}

const CALL_OPTIONS = ['cost', 'limit'];
const WAIT_OPTIONS = [...CALL_OPTIONS, 'maxWait', 'signal'];
const OWN_EVENTS = ['decision', 'refusal', 'settle'] as const;

/** The `Limiter` over a store. What the interface does not list is for `consumeAll`. */
export class StoreLimiter implements Limiter {
  static {
    brand(StoreLimiter, 'Limiter');
  }

  readonly name: string;
  readonly store: Store;
  readonly #limitSet: BoundLimitSet;
  readonly #limitSetFor: LimitSetFor;
  readonly #events = new Emitter<LimiterEvents>(OWN_EVENTS);
  readonly #queues: WaitQueues;

  constructor(limitSetFor: LimitSetFor, limit: unknown, maxQueue: number) {
    const limitSet = limitSetFor(limit);
    this.#limitSetFor = limitSetFor;
    this.name = limitSet.name;
    this.store = limitSet.store;
    this.#limitSet = limitSet;
    this.#queues = new WaitQueues(maxQueue);
  }

  get listening(): boolean {
    return this.#events.listening;
  }

  consume(key: Key, options?: CallOptions): Promise<Decision> {
    return this.#promise('consume', key, options, true);
  }

  consumeSync(key: Key, options?: CallOptions): Decision {
    if (!isLocal(this.store)) {
      throw new HeadgateError('NOT_SYNCHRONOUS', 'consumeSync works only on the memory store. Use `await consume()`.');
    }
    return this.#decide('consumeSync', key, options, true) as LimiterDecision;
  }

  peek(key: Key, options?: CallOptions): Promise<Decision> {
    return this.#promise('peek', key, options, false);
  }

  async attempt<Value>(key: Key, action: () => Value | Promise<Value>, options?: CallOptions): Promise<Attempt<Value>> {
    checkFunction('action', action);
    const decision = await this.#decide('attempt', key, options, true);
    if (!decision.allowed) return { allowed: false, decision };
    try {
      return { allowed: true, decision, value: await action() };
    } finally {
      if (decision.tookSlots) await this.release(decision);
    }
  }

  wait(key: Key, options?: WaitOptions): Promise<Decision> {
    try {
      if (!this.listening) return toPromise(this.#wait(key, options));
      const startedAt = performance.now();
      const announce = (decision: LimiterDecision): LimiterDecision =>
        this.announce(decision, decision, startedAt, true);
      return toPromise(andThen(this.#wait(key, options), announce));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async release(decision: Decision): Promise<boolean> {
    return this.#adjust(LimiterDecision.from(decision).parts, releasePart);
  }

  async refund(decision: Decision): Promise<boolean> {
    return this.#adjust(LimiterDecision.from(decision).parts, refundPart);
  }

  async settle(decision: Decision, cost: number): Promise<boolean> {
    const { parts: all } = LimiterDecision.from(decision);
    const parts = all.length === 1 && all[0].name === this.name ? all : all.filter(({ name }) => name === this.name);
    if (parts.length === 0) {
      throw invalid(
        'INVALID_DECISION',
        'decision',
        decision,
        `Settle it on the limiter that made it, "${decision.name}".`,
      );
    }
    toCost(cost);
    const emit = this.#events.has('settle')
      ? (event: SettleEvent): void => this.#events.emit('settle', event)
      : undefined;
    return this.#adjust(parts, (part) => settlePart(part, cost, emit));
  }

  async reset(key: Key, options: Pick<CallOptions, 'limit'> = {}): Promise<void> {
    checkOptions('reset', options, ['limit']);
    const stored = toKey(key);
    await this.store.reset(this.limitSetFor(options.limit), stored);
    this.#queues.wake(stored);
  }

  async block(key: Key, duration: Duration): Promise<void> {
    await this.store.block(this.#limitSet, toKey(key), parseDuration('duration', duration));
  }

  async unblock(key: Key): Promise<void> {
    const stored = toKey(key);
    await unblock(this.#limitSetFor, stored);
    this.#queues.wake(stored);
  }

  async blocks(options?: BlocksOptions): Promise<KeyBlock[]> {
    return (await listBlocks(this.store, [this.name], options)).map(({ key, retryAfterMs }) => ({ key, retryAfterMs }));
  }

  on<Name extends keyof LimiterEvents>(name: Name, listener: Listener<LimiterEvents[Name]>): () => void {
    return listen(this.#events, this.store, name, listener);
  }

  limitSetFor(limit: unknown): BoundLimitSet {
    return limit === undefined ? this.#limitSet : this.#limitSetFor(limit);
  }

  /** Tells listeners of `decision`, in which `part` was this limiter's. */
  announce(decision: LimiterDecision, part: LimiterDecision, startedAt: number, waited = false): LimiterDecision {
    const event = { decision, key: part.key, durationMs: performance.now() - startedAt, waited };
    this.#events.emit('decision', event);
    if (!part.allowed) this.#events.emit('refusal', event);
    return decision;
  }

  // Not an async function: that would wrap a shared store's promise in another.
  #promise(call: string, key: Key, options: CallOptions | undefined, charge: boolean): Promise<LimiterDecision> {
    try {
      return toPromise(this.#decide(call, key, options, charge));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #decide(call: string, key: Key, options: CallOptions | undefined, charge: boolean): MaybePromise<LimiterDecision> {
    let limitSet = this.#limitSet;
    let cost = 1;
    if (options !== undefined) {
      checkOptions(call, options, CALL_OPTIONS);
      limitSet = this.limitSetFor(options.limit);
      if (options.cost !== undefined) cost = toCost(options.cost);
    }
    if (charge && this.#events.listening) return this.#decideAloud(limitSet, toKey(key), cost);
    return decideOne(limitSet, toKey(key), cost, charge);
  }

  #decideAloud(limitSet: BoundLimitSet, key: string, cost: number): MaybePromise<LimiterDecision> {
    const startedAt = performance.now();
    return andThen(decideOne(limitSet, key, cost, true), (decision) => this.announce(decision, decision, startedAt));
  }

  #wait(key: Key, options: WaitOptions | undefined): MaybePromise<LimiterDecision> {
    if (options === undefined) return this.#queues.wait(this.#limitSet, toKey(key), 1, Infinity, undefined);
    checkOptions('wait', options, WAIT_OPTIONS);
    const { cost = 1, maxWait, signal } = options;
    const maxWaitMs = maxWait === undefined ? Infinity : parseDuration('maxWait', maxWait, 0);
    return this.#queues.wait(this.limitSetFor(options.limit), toKey(key), toCost(cost), maxWaitMs, signal);
  }

  #adjust(parts: readonly LimiterDecision[], adjust: Adjust): MaybePromise<boolean> {
    const adjusting = adjustAll(parts, adjust);
    if (typeof adjusting === 'boolean') return adjusting && this.#wake(parts);
    return adjusting.then((adjusted) => adjusted && this.#wake(parts));
  }

  /** Tells those who wait on the parts' keys that quota may have come back. */
  #wake(parts: readonly LimiterDecision[]): true {
    for (const { key } of parts) this.#queues.wake(key);
    return true;
  }
}

/** Changes the charge of one part of a decision. False if it had none left. */
type Adjust = (part: LimiterDecision) => MaybePromise<boolean>;

const refundPart: Adjust = (part) => part.refund();
const releasePart: Adjust = (part) => part.release();

/** Adjusts several parts at once. True if any was adjusted. */
function adjustAll(parts: readonly LimiterDecision[], adjust: Adjust): MaybePromise<boolean> {
  return parts.length === 1 ? adjust(parts[0]) : anyTrue(parts.map(adjust));
}
