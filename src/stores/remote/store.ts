import type { Clock } from '../../common/clock.js';
import type { Listener } from '../../common/emitter.js';
import { andThen, type MaybePromise } from '../../common/maybe-promise.js';
import {
  type Block,
  type Call,
  type Claim,
  clearTimes,
  type LimitSet,
  type StoreErrorPolicy,
  type StoreResult,
  takesSlots,
} from '../call.js';
import type { Store, StoreEvents, StoreStatus } from '../store.js';
import { decideAcross } from './across-shards.js';
import type { Backend } from './backend.js';
import { Backlog } from './backlog.js';
import { PATIENCE } from './batcher.js';
import { Fallback, strictestPolicy } from './fallback.js';
import { Health, type StoreLogger } from './health.js';
import { Leases } from './leases/leases.js';
import { Mirror } from './mirror.js';
import { RefusalCache } from './refusal-cache.js';
import { Shard, type ShardContext } from './shard.js';
import { SlotHolder, slotClaimsOf } from './slot-holder.js';
import { StoreClock } from './store-clock.js';
import { requestTimers, type Timers } from './timers.js';
import { withTimeout } from './watchdog.js';

type Claims = readonly Claim[];
type Results = readonly StoreResult[];

const isLeased = ({ limitSet }: Claim): boolean => limitSet.lease;

/** The options of every shared store, checked. */
export interface RemoteSettings {
  readonly timeoutMs: number;
  readonly processes: number;
  readonly logger: StoreLogger;
  readonly clock: Clock | undefined;
  readonly timers: Timers;
}

/** A shared store over any backend. A decision passes the leases and the refusal cache, and then goes to its shard or shards. */
export class RemoteStore implements Store {
  readonly #context: ShardContext;
  readonly #leases: Leases;
  /** Each is made for its first call. */
  readonly #shards = new Map<number, Shard>();

  constructor(backend: Backend, settings: RemoteSettings) {
    const { timeoutMs, processes, logger, clock } = settings;
    const waitUntil = backend.waitUntil?.bind(backend);
    const timers = waitUntil === undefined ? settings.timers : requestTimers(settings.timers, waitUntil);
    const health = new Health(backend.label ?? backend.kind, timers, logger);
    const refusals = new RefusalCache(timers, clock);
    // The mirror needs a clock only to forget expired keys while idle, so any shard's will do.
    const mirror = new Mirror(() => (this.#shards.values().next().value?.clock ?? new StoreClock(timers, clock)).now());
    const backlog = new Backlog({
      shardOf: (claim) => this.#shardIdOf(claim),
      log: (line) => health.log(line),
      onOwed: (id, claim) => {
        refusals.invalidate(claim);
        this.#shard(id).catchUp();
      },
    });
    const fallback = new Fallback(mirror, backlog, processes, (claim) => this.decide([claim], false));
    const route: ShardContext['route'] = (call, policy) =>
      call.op === 'consume' || call.op === 'peek'
        ? this.#decide(call.claims, call.op === 'consume', policy)
        : this.#change(call);
    const slots = new SlotHolder({
      // A slot's timer must end with its request, and not keep that running.
      timers: { ...settings.timers, perRequest: timers.perRequest },
      isDown: (claim) => this.#shard(this.#shardIdOf(claim)).breaker.error !== undefined,
      send: (call) => this.#change(call),
      tellFallback: (call) => fallback.changeSlot(call, this.#shard(this.#shardIdOf(call.claims[0])).clock.now()),
    });
    const resume = (): void => this.#resume();
    this.#context = {
      backend,
      timers,
      timeoutMs,
      clock,
      health,
      refusals,
      mirror,
      fallback,
      backlog,
      slots,
      route,
      resume,
    };
    this.#leases = new Leases({
      timers,
      clock,
      consume: (claims) => this.#decide(claims, true, undefined),
      adjust: (claim, cost, clearAt) => this.adjust(claim, cost, clearAt),
      lastUsed: (claim) => {
        const shard = this.#shard(this.#shardIdOf(claim));
        return shard.breaker.error === undefined ? mirror.usedBy(claim, shard.clock.now()) : undefined;
      },
    });
    backend.onReady?.(() => {
      for (const { breaker } of this.#shards.values()) void breaker.probe();
    });
  }

  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void {
    return this.#context.health.events.on(name, listener);
  }

  status(): StoreStatus {
    const { backend, health, mirror } = this.#context;
    return { kind: backend.kind, up: health.isUp, keys: mirror.tables.usage.keys };
  }

  async usedBytes(): Promise<number> {
    const { backend, health, mirror } = this.#context;
    for (const { breaker } of this.#shards.values()) if (breaker.error !== undefined) throw breaker.error;
    const measure = backend.usedBytes?.bind(backend);
    if (measure === undefined) return mirror.tables.usage.bytes;
    return withTimeout(this.#context, measure).catch((cause) => Promise.reject(health.unavailable(cause)));
  }

  heldSlots(): ReadonlyMap<string, number> {
    return this.#context.slots.countByName();
  }

  async close(): Promise<void> {
    const { backend, backlog, health, slots } = this.#context;
    await Promise.all([this.#leases.endAll(), slots.releaseAll()]);
    // A loop and not `Promise.all` alone, because writing can move calls to shards that did not exist yet.
    for (let flushed = 0; flushed < this.#shards.size; ) {
      flushed = this.#shards.size;
      await Promise.all([...this.#shards.values()].map((shard) => shard.flush()));
    }
    backlog.reportDropped();
    if (backlog.size > 0 || [...this.#shards.values()].some(({ isInDoubt }) => isInDoubt)) {
      health.log(
        `The store was closed while ${health.label} was down, so ${backlog.size} charges and refunds are not written.`,
      );
    }
    await backend.close?.();
  }

  decide(claims: Claims, charge: boolean): MaybePromise<Results> {
    if (!charge) return this.#decide(claims, false, undefined);
    return claims.some(takesSlots) ? this.#context.slots.consume(claims, this.#consume) : this.#consume(claims);
  }

  async adjust(claim: Claim, cost: number, clearAt: readonly number[]): Promise<void> {
    await this.#change({ op: 'adjust', claims: [claim], cost, clearAt });
  }

  async reset(limitSet: LimitSet, key: string): Promise<void> {
    const reset = (): MaybePromise<Results> => this.#afterLeases({ op: 'reset', claims: [{ limitSet, key, cost: 0 }] });
    await (limitSet.hasSlots ? this.#context.slots.reset(limitSet, key, reset) : reset());
  }

  async block(limitSet: LimitSet, key: string, durationMs: number): Promise<void> {
    await this.#afterLeases({ op: 'block', claims: [{ limitSet, key, cost: 0 }], durationMs });
  }

  async *blocks(names: readonly string[]): AsyncIterable<readonly Block[]> {
    const { backend, health, clock, timers, timeoutMs } = this.#context;
    const controller = new AbortController();
    try {
      if (backend.blocks === undefined) throw new Error('its backend cannot list blocks');
      const pages = backend.blocks({ names, time: clock?.(), signal: controller.signal })[Symbol.asyncIterator]();
      // It may be the store's first call, so it waits as long as for a first connection.
      const patience = { timers, timeoutMs: timeoutMs * PATIENCE.starting };
      for (;;) {
        const { done, value } = await withTimeout(patience, () => pages.next());
        if (done) return;
        yield value;
      }
    } catch (cause) {
      controller.abort(cause);
      throw health.unavailable(cause);
    }
  }

  readonly #consume = (claims: Claims): MaybePromise<Results> =>
    claims.some(isLeased) ? this.#leases.consume(claims) : this.#decide(claims, true, undefined);

  /** `policy` is that of the whole decision, if `claims` are one part of it. */
  #decide(claims: Claims, charge: boolean, policy: StoreErrorPolicy | undefined): MaybePromise<Results> {
    const id = this.#shardIdOf(claims[0]);
    for (let index = 1; index < claims.length; index++) {
      if (this.#shardIdOf(claims[index]) !== id)
        return this.#decideAcross(claims, charge, policy ?? strictestPolicy(claims));
    }
    const shard = this.#shard(id);
    const call = { op: charge ? 'consume' : 'peek', claims } as const;
    const { refusals } = this.#context;
    // While the shard is down the policy decides, even if it is to allow.
    if (!charge || !refusals.knows(claims) || shard.breaker.error !== undefined) return shard.send(call, policy);
    const refusal = refusals.refusalOf(claims);
    if (refusal !== undefined) return refusal;
    const suspect = this.#suspectAmong(claims);
    return suspect === undefined
      ? shard.send(call, policy)
      : refusals.askOnce(claims, suspect, () => shard.send(call, policy));
  }

  async #decideAcross(claims: Claims, charge: boolean, policy: StoreErrorPolicy): Promise<Results> {
    const byShard = new Map<number, Claim[]>();
    for (const claim of claims) {
      const id = this.#shardIdOf(claim);
      byShard.set(id, [...(byShard.get(id) ?? []), claim]);
    }
    const groups = [...byShard.values()];
    const answers = await decideAcross(groups, charge, {
      decide: (group, charging) => this.#decide(group, charging, policy),
      peekCached: (group) => this.#context.refusals.peekCached(group, () => this.#decide(group, false, policy)),
      refund: (claim, result) => this.#undo(claim, result),
      expectsRefusal: (group) => this.#suspectAmong(group) !== undefined,
    });
    const resultOf = new Map(groups.flatMap((group, at) => group.map((claim, index) => [claim, answers[at][index]])));
    return claims.map((claim) => resultOf.get(claim) as StoreResult);
  }

  /** Takes back all that a claim was charged, its slots included. */
  async #undo(claim: Claim, result: StoreResult): Promise<void> {
    await Promise.all([
      result.reservation ? result.reservation.adjust(0) : this.adjust(claim, 0, clearTimes(result)),
      ...slotClaimsOf(claim).map((each) => this.#change({ op: 'release', claims: [each] })),
    ]);
  }

  /** A claim of one shard that can be expected to refuse the decision. */
  #suspectAmong(claims: Claims): Claim | undefined {
    const now = this.#shard(this.#shardIdOf(claims[0])).clock.now();
    return claims.find((claim) => !claim.limitSet.shadow && this.#context.mirror.expectsRefusal(claim, now));
  }

  /** Ends the key's leases first, so that this process sees its own reset or block at once. */
  #afterLeases(call: Call): MaybePromise<Results> {
    const [{ limitSet, key }] = call.claims;
    return andThen(this.#leases.endKey(limitSet.name, key), () => this.#change(call));
  }

  #change(call: Call): Promise<Results> {
    const [claim] = call.claims;
    this.#context.refusals.invalidate(claim);
    return this.#shard(this.#shardIdOf(claim)).send(call);
  }

  /** A request takes over the probing of at most one shard for each call, because its I/O is limited. */
  #resume(): void {
    for (const shard of this.#shards.values()) shard.reclaim();
    for (const { breaker } of this.#shards.values()) if (breaker.resume()) return;
  }

  #shardIdOf(claim: Claim): number {
    return this.#context.backend.shardOf?.(claim) ?? 0;
  }

  #shard(id: number): Shard {
    let shard = this.#shards.get(id);
    if (shard === undefined) {
      shard = new Shard(this.#context, id);
      this.#shards.set(id, shard);
    }
    return shard;
  }
}
