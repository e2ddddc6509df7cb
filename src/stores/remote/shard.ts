import type { Clock } from '../../common/clock.js';
import { HeadgateError } from '../../common/errors.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { type Call, type Claim, clearTimes, type StoreErrorPolicy, type StoreResult } from '../call.js';
import type { Backend } from './backend.js';
import { type Backlog, callFor, type Owed } from './backlog.js';
import { Batcher, isShardsChanged, type JobHandler, type Queued, type Sent } from './batcher.js';
import { Breaker } from './breaker.js';
import { type Fallback, strictestPolicy } from './fallback.js';
import type { Health } from './health.js';
import type { Mirror } from './mirror.js';
import type { RefusalCache } from './refusal-cache.js';
import { type SlotHolder, slotClaimsOf } from './slot-holder.js';
import { StoreClock } from './store-clock.js';
import { pollUntil, type Timers } from './timers.js';
import { TurnBatchers } from './turn-batchers.js';
import { withTimeout } from './watchdog.js';

type Results = readonly StoreResult[];

/** What a store's shards share. */
export interface ShardContext {
  readonly backend: Backend;
  readonly timers: Timers;
  readonly timeoutMs: number;
  /** The user's clock, if there is one. */
  readonly clock: Clock | undefined;
  readonly health: Health;
  readonly refusals: RefusalCache;
  readonly mirror: Mirror;
  readonly fallback: Fallback;
  readonly backlog: Backlog;
  readonly slots: SlotHolder;
  /** Sends a call to the shards that it belongs to now. */
  route(call: Call, policy: StoreErrorPolicy | undefined): MaybePromise<Results>;
  /** Has the current request take over work that was dropped with another. */
  resume(): void;
}

/** A caller's call, or with `owed` an entry of the backlog. */
interface Job extends Queued {
  readonly owed: Owed | undefined;
  /** The policy of the whole decision, if this call is one part of it. */
  readonly policy: StoreErrorPolicy | undefined;
  resolve(results: MaybePromise<Results>): void;
}

/** What is left to do for a job that was given up, once it is known whether the store applied it. */
type Reconcile = (applied: Results | undefined) => void;

/** The backlog is written in steps of this many entries, one step at a time, so that other calls are not held up. */
const CATCH_UP_STEP = 256;

const ignore = (): void => {};

/**
 * One part of a shared store. While it works, calls go through its batcher. When it fails, the fallback answers them.
 * When it works again, the batches that were in doubt are cleared up first, and then the backlog is written.
 */
export class Shard implements JobHandler<Job> {
  readonly clock: StoreClock;
  readonly breaker: Breaker;
  readonly #batcher: Batcher<Job> | TurnBatchers<Job>;
  readonly #inDoubt = new Map<Sent<Job>, Reconcile[]>();
  /** Entries of the backlog that are in the batcher. */
  #paying = 0;

  constructor(
    private readonly context: ShardContext,
    private readonly id: number,
  ) {
    this.clock = new StoreClock(context.timers, context.clock);
    this.#batcher = new (context.timers.perRequest ? TurnBatchers : Batcher)(context, id, this.clock, this);
    this.breaker = new Breaker(
      context,
      () => this.#recover(),
      () => this.#onBack(),
    );
  }

  /** Whether the store may have applied calls that this process gave up. */
  get isInDoubt(): boolean {
    return this.#inDoubt.size > 0;
  }

  /** Gives the results of a call. Only a reset or a block rejects in an outage. */
  send(call: Call, policy?: StoreErrorPolicy): Promise<Results> {
    const time = this.context.clock?.();
    if (this.context.timers.perRequest) this.context.resume();
    return new Promise((resolve) => {
      const job = { call, time, queuedAt: 0, owed: undefined, policy, resolve };
      const probing = this.breaker.error && this.breaker.onCall();
      if (probing) void probing.then(() => this.#start(job));
      else this.#start(job);
    });
  }

  /** Writes the next step of the backlog, unless one is on its way or the shard is down. */
  catchUp(): void {
    if (this.#paying > 0 || this.breaker.error !== undefined) return;
    const { backlog } = this.context;
    const step = backlog.take(this.id, CATCH_UP_STEP, this.clock.now());
    if (step.length > 0) this.#pay(step);
    else backlog.reportDropped();
  }

  /** Takes over the batches that were dropped with their requests. */
  reclaim(): void {
    // That failure says nothing about the store.
    if (this.#batcher instanceof TurnBatchers && this.#batcher.reclaim()) this.breaker.distrust();
  }

  /** Resolves when the calls made so far and the whole backlog have been written, or when the shard has failed a last try. */
  async flush(): Promise<void> {
    this.reclaim();
    // The first probe may be one that began before the store came back.
    for (let tries = 0; tries < 2; tries++) await this.breaker.probe();
    // Later calls are not waited for, because a server that still has traffic may never be idle.
    const earlier = new Set(this.#batcher.jobs);
    await pollUntil(this.context.timers, () => {
      this.reclaim();
      return this.#paying === 0 && !this.#batcher.jobs.some((job) => earlier.has(job));
    });
    this.breaker.stop();
  }

  answerEarly({ call, time, resolve }: Job): boolean {
    const refusal = call.op === 'consume' ? this.context.refusals.refusalOf(call.claims, time) : undefined;
    if (refusal !== undefined) resolve(refusal);
    return refusal !== undefined;
  }

  onAnswer({ call, owed, resolve }: Job, results: Results, time: number, sentAt: number): void {
    const { mirror, refusals, backlog } = this.context;
    if (owed === undefined) {
      mirror.follow(call, results, time);
      refusals.note(call, results, sentAt);
      resolve(results);
    } else {
      backlog.written(owed, results, time);
      this.#paying--;
      this.catchUp();
    }
  }

  onMoved(jobs: readonly Job[]): void {
    for (const { call, owed, policy, resolve } of jobs) {
      if (owed === undefined) {
        resolve(this.context.route(call, policy));
      } else {
        this.#paying--;
        this.context.backlog.add(owed, this.clock.now());
      }
    }
    this.catchUp();
  }

  onOverflow(jobs: readonly Job[]): void {
    const { health } = this.context;
    const error = health.unavailable('calls are queuing faster than it answers');
    // The store is answering, so the breaker stays closed, and later calls still go to it.
    health.down(this, error);
    for (const job of jobs) this.#giveUp(job, error)(undefined);
  }

  onFailure(cause: unknown, inDoubt: readonly Sent<Job>[], unsent: readonly Job[]): void {
    const error = this.context.health.unavailable(cause);
    const message = `${error.message.replace(/\.$/, '')}. The call had been sent, so it may have taken effect.`;
    const unknown = new HeadgateError(error.code, message, { cause });
    this.breaker.open(error);
    for (const sent of inDoubt) {
      this.#inDoubt.set(
        sent,
        sent.jobs.map((job) => this.#giveUp(job, unknown)),
      );
    }
    for (const job of unsent) this.#giveUp(job, error)(undefined);
    this.onQueueEmpty();
  }

  onQueueEmpty(): void {
    this.context.health.up(this);
  }

  #start(job: Job): void {
    const { backlog } = this.context;
    // What a key owes goes first, so that the store decides on all that the key has used.
    if (backlog.size > 0 && this.breaker.error === undefined) {
      for (const { key } of job.call.claims) this.#pay(backlog.takeKey(this.id, key, job.time ?? this.clock.now()));
    }
    this.#enqueue(job);
  }

  #pay(entries: readonly Owed[]): void {
    const time = this.context.clock?.();
    this.#paying += entries.length;
    for (const owed of entries) {
      this.#enqueue({ call: callFor(owed), time, queuedAt: 0, owed, policy: undefined, resolve: ignore });
    }
  }

  #enqueue(job: Job): void {
    const { error } = this.breaker;
    if (error === undefined) this.#batcher.add(job);
    else this.#giveUp(job, error)(undefined);
  }

  /** Answers a job without the store. */
  #giveUp({ call, owed, policy, resolve }: Job, error: HeadgateError): Reconcile {
    const { backlog, fallback, mirror } = this.context;
    const { clock } = this;
    if (owed !== undefined) {
      this.#paying--;
      return (applied) => (applied ? backlog.written(owed, applied, clock.now()) : backlog.add(owed, clock.now()));
    }
    if (call.op === 'consume' || call.op === 'peek') {
      resolve(fallback.decide(call, policy ?? strictestPolicy(call.claims), clock));
      // The caller acts on the policy's answer, so whatever the store charged for the same call is given back.
      return (applied) => applied && this.#undo(call.claims, applied);
    }
    if (call.op === 'adjust') {
      const entries = fallback.adjust(call, clock.now());
      resolve([]);
      return (applied) => {
        if (!applied) for (const entry of entries) backlog.add(entry, clock.now());
      };
    }
    if (call.op === 'renew' || call.op === 'release') {
      fallback.changeSlot(call, clock.now());
      resolve([]);
      // A slot that is still held is renewed when the shard is back, so only a release needs to be kept.
      return (applied) => !applied && call.op === 'release' && backlog.add(call, clock.now());
    }
    resolve(Promise.reject(error));
    return (applied) => applied && mirror.follow(call, applied, clock.now());
  }

  #undo(claims: readonly Claim[], results: Results): void {
    for (const [index, result] of results.entries()) {
      if (!result.charged) continue;
      const refund = { op: 'adjust', claims: [claims[index]], cost: 0, clearAt: clearTimes(result) } as const;
      this.context.backlog.add(refund, this.clock.now());
      for (const claim of slotClaimsOf(claims[index]))
        this.context.backlog.add({ op: 'release', claims: [claim] }, this.clock.now());
    }
  }

  #onBack(): void {
    const { backend, slots } = this.context;
    slots.renewWhere((claim) => (backend.shardOf?.(claim) ?? 0) === this.id);
    this.catchUp();
  }

  /** Resolves if the shard works, and nothing is in doubt any more. */
  async #recover(): Promise<void> {
    const { context } = this;
    await withTimeout(context, (signal) => this.#batcher.probe(context.clock?.(), signal)).catch(unlessMoved);
    // Where each request has its own batches, further ones can fail during the cancels.
    while (this.isInDoubt) await this.#clearDoubts();
  }

  async #clearDoubts(): Promise<void> {
    const { context } = this;
    const cancels = [...this.#inDoubt].map(async ([sent, reconciles]) => {
      const applied = await withTimeout(context, (signal) => this.#batcher.cancel(sent, signal)).catch(unlessMoved);
      // A cancel from an earlier probe can be answered during this one.
      if (!this.#inDoubt.delete(sent)) return;
      for (const [index, reconcile] of reconciles.entries()) reconcile(applied?.[index]);
    });
    await Promise.all(cancels);
  }
}

/** A shard whose keys have moved has applied nothing, and is no longer in anybody's way. */
function unlessMoved(error: unknown): undefined {
  if (isShardsChanged(error)) return undefined;
  throw error;
}
