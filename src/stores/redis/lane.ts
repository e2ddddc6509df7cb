import type { Clock } from '../../common/clock.js';
import type { Claim, StoreResult } from '../store.js';
import { type Call, encode } from './batch.js';
import { Breaker } from './breaker.js';
import type { Connection } from './connection.js';
import { type Health, unavailable } from './health.js';
import type { Keyspace } from './keys.js';
import type { Refusals } from './refusals.js';
import { Reply } from './reply.js';
import type { Script } from './script.js';
import { nextTick, setImmediate, setTimeout, uptimeMs } from './timers.js';
import { Watchdog } from './watchdog.js';

/** What a store's lanes share. */
export interface LaneContext {
  readonly connection: Connection;
  readonly timeoutMs: number;
  readonly clock: Clock | undefined;
  readonly health: Health;
  readonly refusals: Refusals;
}

/** A small batch gets an idle Redis working while Node makes the next; a busy one is better off with few large ones. */
const CALLS_WHEN_IDLE = 16;
const CALLS_WHEN_BUSY = 128;
/** A backlog goes in larger batches still, each of which holds Redis for about a millisecond. */
const MAX_KEYS = 512;
/** Enough to keep both sides busy. It is also all that a fault can charge late or twice. */
const MAX_IN_FLIGHT = 3;

const FIRST_CONNECTION_MS = 1000;
/** No call waits over twenty timeouts, and once it is sent each batch in flight can take one. */
const MAX_TIMEOUTS_QUEUED = 20 - MAX_IN_FLIGHT;
const MIGRATION_RETRY_MS = 10;

/** The way to one shard: it gathers calls into batches, keeps their order, and gives up on them in time. */
export class Lane {
  readonly breaker: Breaker;
  readonly #watchdog: Watchdog;
  #queue: Call[] = [];
  #front = 0;
  /** Oldest first. */
  #inFlight: Call[][] = [];
  #flushDue = false;
  #pause: Promise<void> | undefined;
  readonly #scriptsSent = new Set<Script>();
  /** Assumed until Redis says, since a batch that leaves out guards it needs is sent twice. */
  #hasBlocks = true;
  #serverTime = Date.now();

  constructor(
    private readonly context: LaneContext,
    readonly keyspace: Keyspace,
  ) {
    this.breaker = new Breaker(context.connection, keyspace, context.timeoutMs, context.health);
    this.#watchdog = new Watchdog(context.timeoutMs, () => this.#check());
  }

  send(op: Call['op'], claims: readonly Claim[], operands?: readonly number[]): Promise<readonly StoreResult[]> {
    if (this.breaker.error !== undefined) return Promise.reject(this.breaker.error);
    const time = this.context.clock?.();
    this.#watchdog.start();
    return new Promise((resolve, reject) => {
      this.#queue.push({ op, claims, operands, time, madeAt: this.#watchdog.time, resolve, reject });
      if (this.#queued === (this.#inFlight.length === 0 ? CALLS_WHEN_IDLE : CALLS_WHEN_BUSY)) this.#flush();
      else this.#flushSoon();
    });
  }

  get #queued(): number {
    return this.#queue.length - this.#front;
  }

  // Requests arrive in separate callbacks, so a microtask would batch nothing, and a timer would delay a lone call.
  #flushSoon(): void {
    if (this.#flushDue) return;
    this.#flushDue = true;
    setImmediate(() => {
      this.#flushDue = false;
      this.#flush();
    });
  }

  #flush(): void {
    while (this.#queued > 0 && this.#inFlight.length < MAX_IN_FLIGHT) {
      const obstacle = this.context.connection.obstacle();
      if (obstacle !== undefined) {
        // A first connection is waited for, but not again by each shard once one has given up.
        const patient = obstacle.starting && this.context.health.up && this.#watchdog.silentMs < FIRST_CONNECTION_MS;
        if (!patient) this.#fail(obstacle.reason);
        return;
      }
      const calls = this.#take();
      if (calls.length === 0) return;
      if (this.#inFlight.push(calls) === 1) this.#watchdog.restart();
      void this.#run(calls);
    }
  }

  /** The next batch. A refusal that came while a call was queued may answer it here. */
  #take(): Call[] {
    const calls: Call[] = [];
    for (let keys = 0; keys < MAX_KEYS && this.#queued > 0; this.#front++) {
      const call = this.#queue[this.#front];
      if (calls.length > 0 && call.time !== calls[0].time) break;
      const known = call.op === 'consume' ? this.context.refusals.answer(call.claims, call.time) : undefined;
      if (known !== undefined) {
        call.resolve(known);
        continue;
      }
      calls.push(call);
      for (const { limitSet } of call.claims) keys += limitSet.limits.length || 1;
    }
    if (this.#front * 2 >= this.#queue.length) {
      this.#queue = this.#queue.slice(this.#front);
      this.#front = 0;
    }
    return calls;
  }

  /** Sends a batch until it is answered, or until `#fail` has given up on it. */
  async #run(calls: Call[]): Promise<void> {
    const { connection } = this.context;
    while (this.#inFlight.includes(calls)) {
      const sentAt = uptimeMs();
      try {
        const { script, keys, args } = encode(calls, this.keyspace, this.#hasBlocks, this.#serverTime);
        // EVAL also caches the script, on the very node that needs it.
        const sending = this.#scriptsSent.has(script)
          ? connection.evalSha(script.sha, keys, args)
          : connection.eval(script.source, keys, args);
        this.#scriptsSent.add(script);
        const reply = new Reply(await sending);
        this.#hasBlocks = reply.hasBlocks;
        this.#serverTime = reply.time;
        if (reply.wantsAgain) continue;
        while (this.#pause !== undefined) await this.#pause;
        this.#deliver(calls, reply, sentAt);
      } catch (error) {
        const message = String((error as Error | undefined)?.message);
        if (message.startsWith('NOSCRIPT')) this.#scriptsSent.clear();
        else if (message.startsWith('TRYAGAIN')) await new Promise((done) => setTimeout(done, MIGRATION_RETRY_MS));
        else if (this.#inFlight.includes(calls)) this.#fail(error);
      }
    }
  }

  #deliver(calls: Call[], reply: Reply, sentAt: number): void {
    const place = this.#inFlight.indexOf(calls);
    if (place < 0) return;
    // Only the oldest batch ends the silence: its reply may be lost for good while later ones arrive.
    if (place === 0) this.#watchdog.restart();
    for (const call of calls) {
      const verdicts = reply.verdicts(call);
      this.context.refusals.note(call, verdicts, reply.time, sentAt);
      call.resolve(verdicts);
    }
    this.#inFlight.splice(place, 1);
    if (this.#inFlight.length > 0) this.#pauseDeliveries();
    if (this.#queued >= CALLS_WHEN_IDLE) this.#flush();
    else if (this.#queued > 0) this.#flushSoon();
  }

  /**
   * Holds further replies until the calls that this one leads to have been written, which node-redis does at
   * `setImmediate`. Otherwise all batches travel together, and Node and Redis take turns instead of working at once.
   */
  #pauseDeliveries(): void {
    this.#pause = new Promise((resume) => {
      nextTick(setImmediate, () => {
        this.#pause = undefined;
        resume();
      });
    });
  }

  #check(): boolean {
    const { timeoutMs } = this.context;
    if (this.#inFlight.length === 0) this.#flush();
    else if (this.#watchdog.silentMs >= timeoutMs) this.#fail(`no answer in ${timeoutMs} ms`);
    if (this.#inFlight.length > 0) this.#shed(this.#watchdog.time - timeoutMs * MAX_TIMEOUTS_QUEUED);
    return this.#queued > 0 || this.#inFlight.length > 0;
  }

  /** Gives up on queued calls made before `time`. Redis is answering, only too slowly for them, so the breaker stays shut. */
  #shed(time: number): void {
    if (!(this.#queue[this.#front]?.madeAt < time)) return;
    const error = unavailable('calls are queuing faster than it answers');
    while (this.#queue[this.#front]?.madeAt < time) this.#queue[this.#front++].reject(error);
    this.context.health.events.emit('error', { error });
  }

  #fail(cause: unknown): void {
    const error = unavailable(cause);
    const calls = [...this.#inFlight.flat(), ...this.#queue.slice(this.#front)];
    this.#inFlight = [];
    this.#queue = [];
    this.#front = 0;
    this.#scriptsSent.clear();
    for (const call of calls) call.reject(error);
    this.breaker.open(error);
  }
}
