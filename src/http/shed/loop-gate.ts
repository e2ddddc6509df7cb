import { LoopMeter } from './loop-meter.js';
import { type Priority, Queue, type Resume } from './queue.js';
import type { Runtime } from './runtime.js';

/** The share of the loop's time that paced requests get. In the rest it reads sockets and accepts connections. */
const UTILIZATION = 0.95;
/** Starts stay paced for this long after a request last had to wait. */
const PACED_MS = 200;
/** When the gate closes, the requests that started this recently are those whose work may be keeping the loop busy. */
const RECENT_MS = 500;
/** A generous time for reading one request and refusing it. */
const READING_MS = 0.4;
/** A flood that takes all of the loop's time to read must not keep every request from starting. */
const LONGEST_READING_MS = 250;

/**
 * Holds requests back while the event loop cannot keep up.
 *
 * A busy process leaves new requests in the operating system's buffers, where it can neither count them nor choose
 * among them. So once the loop has worked for `maxDelay` without a break, no handler is started until it has been idle.
 * By then it has read every request into the queue.
 *
 * From the queue, requests are started at the pace that their cost allows. Whether the loop is idle would not be
 * enough to go by, because a handler that first awaits something does its work later.
 */
export class LoopGate {
  readonly #runtime: Runtime;
  readonly #maxDelayMs: number;
  readonly #meter: LoopMeter;
  readonly #queue: Queue;
  #serving = false;
  #pacedUntil = -Infinity;
  /** When the pace allows the next start. */
  #dueAt = 0;
  #lastStartAt = 0;
  /** When a recent request last started or ended, and how many turns and new requests there have been since. */
  #activeAt = 0;
  #quietTurns = 0;
  #quietArrivals = 0;

  constructor(runtime: Runtime, maxDelayMs: number) {
    this.#runtime = runtime;
    this.#maxDelayMs = maxDelayMs;
    this.#meter = new LoopMeter(runtime, maxDelayMs);
    this.#queue = new Queue(runtime, maxDelayMs);
  }

  /** Whether requests have had to wait of late. The gate must then hear of every request's end. */
  isPaced(now: number): boolean {
    return now < this.#pacedUntil;
  }

  /** Lets a request pass if it need not wait. */
  tryPass(now: number): boolean {
    return this.#queue.length === 0 && this.#tryStart(now);
  }

  /** The same for a request whose end will not be reported. It is counted as ended now. */
  tryPassUnwatched(now: number): boolean {
    const passes = this.tryPass(now);
    if (passes) this.#meter.countEnd(now);
    return passes;
  }

  /** Queues a request that could not pass. */
  wait(priority: Priority, resume: Resume): void {
    this.#queue.add(priority, resume);
    this.#quietArrivals++;
    if (this.#serving) return;
    this.#serving = true;
    this.#runtime.setTimeout(() => this.#serve(), 1);
  }

  /** Ends a request. */
  leave(now: number, startedAt: number): void {
    this.#meter.countEnd(now);
    if (this.#lastStartAt - startedAt < RECENT_MS) this.#markActive(now);
  }

  #tryStart(now: number): boolean {
    if (this.#isBehind(now)) return false;
    if (this.isPaced(now)) {
      if (now < this.#dueAt) return false;
      const spacingMs = Math.min(this.#meter.costMs / UTILIZATION, PACED_MS);
      // Timers are coarse and turns are uneven, so starts that are a little late are made up for.
      this.#dueAt = Math.max(this.#dueAt + spacingMs, now - this.#maxDelayMs / 4);
    }
    this.#meter.countStart();
    this.#lastStartAt = now;
    this.#markActive(now);
    return true;
  }

  /** A paced loop is meant to be busy nearly all the time, so it may go for longer without a break. */
  #isBehind(now: number): boolean {
    return this.#meter.busyMs(now) > (this.isPaced(now) ? 2 * this.#maxDelayMs : this.#maxDelayMs);
  }

  #markActive(now: number): void {
    this.#activeAt = now;
    this.#quietTurns = 0;
    this.#quietArrivals = 0;
  }

  /** If the loop stays busy though no request starts or ends, and reading does not explain it, some job is running. */
  #isBusyWithOtherWork(now: number): boolean {
    const readingMs = Math.min(this.#quietArrivals * READING_MS, LONGEST_READING_MS);
    return this.#quietTurns > 2 && now - this.#activeAt > this.#maxDelayMs / 2 + readingMs;
  }

  /** Runs once in each turn of the loop, or each millisecond, for as long as requests wait. */
  #serve(): void {
    this.#serving = this.#queue.length > 0;
    if (!this.#serving) return;
    const now = this.#runtime.now();
    this.#pacedUntil = now + PACED_MS;
    this.#quietTurns++;
    if (this.#isBehind(now) && this.#isBusyWithOtherWork(now)) this.#meter.discountOtherWork(now);
    this.#startWaiting();
    this.#runtime.setTimeout(() => this.#serve(), 1);
  }

  /** Starts one request at a time, so that the time its handler takes is known before the next is let in. */
  #startWaiting(): void {
    if (this.#queue.length === 0 || !this.#tryStart(this.#runtime.now())) return;
    this.#queue.admitNext();
    this.#runtime.afterHandler(() => this.#startWaiting());
  }
}
