import type { Call, StoreResult } from '../call.js';
import { type Backend, type Batch, CANCELLED, NO_DEADLINE } from './backend.js';
import type { StoreClock } from './store-clock.js';
import type { Timers } from './timers.js';
import { silence, Watchdog } from './watchdog.js';

/** A call on its way to a shard. */
export interface Queued {
  readonly call: Call;
  /** The time by the user's clock, if there is one. */
  readonly time: number | undefined;
  /** Set by the batcher, in its watchdog's time. */
  queuedAt: number;
}

/** Tells one batcher's batches from all others, in every process. */
export interface Sender {
  readonly id: string;
  /** That of its latest batch. */
  sequence: number;
}

/** A sender that has sent nothing yet. */
export function newSender(): Sender {
  return { id: crypto.getRandomValues(new BigUint64Array(1))[0].toString(36), sequence: 0 };
}

/** A batch that has been sent. */
export interface Sent<Job> {
  readonly jobs: readonly Job[];
  batch: Batch;
  /** Which of the batcher's senders it uses. */
  readonly slot: number;
  /** When it was first sent, by the timers. */
  readonly sentAt: number;
  /** The same moment, in the watchdog's time. */
  readonly watchedSince: number;
}

/** Who hears what becomes of a batcher's jobs. Each job reaches exactly one of the first five. */
export interface JobHandler<Job> {
  /** May answer a job just before it is sent, and then returns true. */
  answerEarly(job: Job): boolean;
  onAnswer(job: Job, results: readonly StoreResult[], time: number, sentAt: number): void;
  /** The jobs were not applied, because they belong to other shards now. */
  onMoved(jobs: readonly Job[]): void;
  /** The jobs were not sent, because they waited too long behind others. */
  onOverflow(jobs: readonly Job[]): void;
  /** The shard has failed. Nobody knows whether the batches `inDoubt` were applied, until `cancel` says. */
  onFailure(cause: unknown, inDoubt: readonly Sent<Job>[], unsent: readonly Job[]): void;
  /** Nothing is waiting to be sent. */
  onQueueEmpty(): void;
}

/** What a batcher needs of its store. */
export interface BatcherContext {
  readonly backend: Backend;
  readonly timers: Timers;
  readonly timeoutMs: number;
  readonly health: { readonly isUp: boolean };
}

/** A small batch gets an idle store working while the next is made. A busy store is faster with few large ones. */
const CALLS_WHEN_IDLE = 16;
const CALLS_WHEN_BUSY = 128;
/** A long queue goes in larger batches still, each of which holds Redis for about a millisecond. */
const MAX_KEYS = 512;
/** Enough to keep both sides busy when the store is near. One that is far away gets a further batch at each interval. */
const IN_FLIGHT_WHEN_NEAR = 3;
const FURTHER_BATCH_EVERY_MS = 4;

/** The longest waits, in timeouts: for a first connection, in the queue, and in all. */
export const PATIENCE = { starting: 4, queued: 17, total: 20 };

/** Whether a backend's error is a `ShardsChanged`, from either build of the package. */
export function isShardsChanged(error: unknown): boolean {
  return (error as Error | undefined)?.name === 'ShardsChanged';
}

/** Gathers one shard's calls into batches, keeps their order, and gives up on them in time. */
export class Batcher<Job extends Queued> {
  /** Whether it has ever given up on a batch. */
  hasFailed = false;
  readonly #watchdog: Watchdog;
  #queue: Job[] = [];
  #front = 0;
  /** Oldest first. */
  #inFlight: Sent<Job>[] = [];
  #flushDue = false;
  /** Fires for the batches in flight when the shard fails. */
  #abandon = new AbortController();

  constructor(
    private readonly context: BatcherContext,
    private readonly shard: number,
    private readonly clock: StoreClock,
    private readonly handler: JobHandler<Job>,
    private readonly sender = newSender(),
  ) {
    this.#watchdog = new Watchdog(context.timers, context.timeoutMs, () => this.#check());
  }

  /** Whether no job is queued or in flight. */
  get isIdle(): boolean {
    return this.#queued === 0 && this.#inFlight.length === 0;
  }

  /** The jobs that are in flight or queued. */
  get jobs(): Job[] {
    return [...this.#inFlight.flatMap(({ jobs }) => jobs), ...this.#queue.slice(this.#front)];
  }

  add(job: Job): void {
    this.#watchdog.start();
    job.queuedAt = this.#watchdog.time;
    this.#queue.push(job);
    const enough = this.#inFlight.length === 0 ? CALLS_WHEN_IDLE : CALLS_WHEN_BUSY;
    if (this.#queued === enough && this.#overlaps) this.#flush();
    else this.#flushSoon();
  }

  /** Makes sure that a batch in doubt is never applied from now on. Gives its results if it already was. */
  async cancel({ batch }: Sent<Job>, signal: AbortSignal): Promise<readonly (readonly StoreResult[])[] | undefined> {
    return (await this.context.backend.execute({ ...batch, deadline: CANCELLED }, signal)).results;
  }

  /** Resolves if the shard takes batches. `time` is by the user's clock, if there is one. */
  async probe(time: number | undefined, signal: AbortSignal): Promise<void> {
    const { backend } = this.context;
    if (backend.probe !== undefined) await backend.probe(this.shard, signal);
    else await backend.execute(this.#batchOf('probe', [], time, NO_DEADLINE), signal);
  }

  /** Gives up all jobs as failed. It does not fire their signal, which may belong to a request that has ended. */
  drop(cause: unknown): void {
    const [inDoubt, unsent] = [this.#inFlight, this.#queue.slice(this.#front)];
    this.#inFlight = [];
    this.#queue = [];
    this.#front = 0;
    this.#abandon = new AbortController();
    this.hasFailed = true;
    this.handler.onFailure(cause, inDoubt, unsent);
  }

  get #queued(): number {
    return this.#queue.length - this.#front;
  }

  /** Whether sending early can help. With one batch at a time, it would only split a turn's calls over two batches. */
  get #overlaps(): boolean {
    return (this.context.backend.maxInFlight ?? 1) > 1;
  }

  // Requests arrive in separate callbacks, so a microtask would batch nothing, and a timer would delay a lone call.
  #flushSoon(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    this.context.timers.defer(() => {
      this.#flushDue = false;
      this.#flush();
    });
  }

  #flush(): void {
    while (this.#queued > 0 && this.#hasRoom()) {
      const jobs = this.#take();
      if (jobs.length > 0) this.#send(jobs);
    }
  }

  #hasRoom(): boolean {
    const { backend, timers } = this.context;
    const count = this.#inFlight.length;
    if (count >= (backend.maxInFlight ?? 1)) return false;
    return count < IN_FLIGHT_WHEN_NEAR || timers.now() - this.#inFlight[count - 1].sentAt >= FURTHER_BATCH_EVERY_MS;
  }

  /** The jobs of the next batch. */
  #take(): Job[] {
    const jobs: Job[] = [];
    for (let keys = 0; keys < MAX_KEYS && this.#queued > 0; this.#front++) {
      const job = this.#queue[this.#front];
      if (jobs.length > 0 && job.time !== jobs[0].time) break;
      if (this.handler.answerEarly(job)) continue;
      jobs.push(job);
      for (const { limitSet } of job.call.claims) keys += limitSet.limits.length || 1;
    }
    if (this.#front * 2 >= this.#queue.length) {
      this.#queue = this.#queue.slice(this.#front);
      this.#front = 0;
    }
    return jobs;
  }

  #batchOf(slot: number | string, calls: readonly Call[], time: number | undefined, deadline: number): Batch {
    const { sender } = this;
    return { sender: `${sender.id}.${slot}`, sequence: ++sender.sequence, deadline, time, shard: this.shard, calls };
  }

  #send(jobs: readonly Job[]): void {
    const [{ time }] = jobs;
    const sentAt = this.context.timers.now();
    let slot = 0;
    while (this.#inFlight.some((other) => other.slot === slot)) slot++;
    const deadline = time === undefined ? this.clock.at(sentAt) + this.context.timeoutMs : NO_DEADLINE;
    const calls = jobs.map(({ call }) => call);
    const batch = this.#batchOf(slot, calls, time, deadline);
    const sent = { jobs, batch, slot, sentAt, watchedSince: this.#watchdog.timeAt(sentAt) };
    if (this.#inFlight.push(sent) === 1) this.#watchdog.restart(sentAt);
    void this.#run(sent);
  }

  async #run(sent: Sent<Job>): Promise<void> {
    const { backend, timers } = this.context;
    const abandon = this.#abandon;
    try {
      const { time, results } = await backend.execute(sent.batch, abandon.signal);
      if (abandon !== this.#abandon) return;
      const receivedAt = timers.now();
      this.clock.note(time, sent.sentAt, receivedAt);
      if (results === undefined) return this.#sendAgain(sent, receivedAt);
      if (results.length !== sent.jobs.length) throw new Error('its backend did not give results for each call');
      this.#remove(sent, receivedAt);
      for (let index = 0; index < results.length; index++) {
        this.handler.onAnswer(sent.jobs[index], results[index], time, sent.sentAt);
      }
    } catch (error) {
      if (abandon !== this.#abandon) return;
      if (!isShardsChanged(error)) return this.#fail(error);
      this.#remove(sent, timers.now());
      this.handler.onMoved(sent.jobs);
    }
    if (this.#queued >= CALLS_WHEN_IDLE && this.#overlaps) this.#flush();
    else if (this.#queued > 0) this.#flushSoon();
  }

  /** The batch missed its deadline, but its callers still wait. A stalled process would miss every new deadline too. */
  #sendAgain(sent: Sent<Job>, now: number): Promise<void> {
    const { calls, time, deadline } = sent.batch;
    if (deadline === NO_DEADLINE) throw new Error('its backend did not apply a batch that was in time');
    if (sent === this.#inFlight[0]) this.#watchdog.restart(now);
    sent.batch = this.#batchOf(sent.slot, calls, time, NO_DEADLINE);
    return this.#run(sent);
  }

  #remove(sent: Sent<Job>, now: number): void {
    const place = this.#inFlight.indexOf(sent);
    // Only the oldest batch ends the silence: its reply may be lost for good while later ones arrive.
    if (place === 0) this.#watchdog.restart(now);
    this.#inFlight.splice(place, 1);
  }

  /** Runs at each tick of the watchdog. */
  #check(): boolean {
    const cause = this.#inFlight.length > 0 ? this.#reasonToGiveUp(this.#inFlight[0]) : undefined;
    if (cause !== undefined) this.#fail(cause);
    const tooOld = this.#watchdog.time - this.context.timeoutMs * PATIENCE.queued;
    const overflow: Job[] = [];
    while (this.#queue[this.#front]?.queuedAt < tooOld) overflow.push(this.#queue[this.#front++]);
    if (overflow.length > 0) this.handler.onOverflow(overflow);
    this.#flush();
    if (this.#queued === 0) this.handler.onQueueEmpty();
    return !this.isIdle;
  }

  #reasonToGiveUp(oldest: Sent<Job>): unknown {
    const { backend, timers, timeoutMs, health } = this.context;
    const watchdog = this.#watchdog;
    const obstacle = backend.obstacle?.();
    if (obstacle !== undefined) {
      // A first connection is waited for once, and not again by each further shard.
      const timeouts = obstacle.starting && health.isUp ? PATIENCE.starting : 1;
      if (watchdog.time - oldest.watchedSince >= timeouts * timeoutMs) return obstacle.reason;
      watchdog.restart(timers.now());
    }
    const isLate = watchdog.time - oldest.jobs[0].queuedAt >= PATIENCE.total * timeoutMs;
    return isLate || watchdog.silentMs >= timeoutMs ? silence(timeoutMs) : undefined;
  }

  #fail(cause: unknown): void {
    this.#abandon.abort(cause);
    this.drop(cause);
  }
}
