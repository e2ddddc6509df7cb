import { LONGEST_WAIT_MS, type Priority, Queue, type Resume } from './queue.js';
import { ResponseTimer, type ResponseTimes } from './response-times.js';
import type { Runtime } from './runtime.js';

/** A dependency that becomes slow makes one rise, or two if a window catches the change. A queue makes many. */
const RISES_OF_A_QUEUE = 3;
/** With fewer requests in progress, there is no queue worth moving. */
const MIN_IN_PROGRESS = 20;
/** A cap that has held nobody back for this long is lifted. */
const UNUSED_MS = 2000;

const LEAST_GROWTH = 0.05;

/** While a route answers as fast as usual, one request in this many is watched. */
const SAMPLE_EVERY = 50;
/** How many requests in a row are watched at first, and after each slow answer. */
const CLOSE_WATCH = 200;

interface Cap {
  size: number;
  /** Whether the route has answered faster under this cap, which shows that requests had been queueing. */
  proven: boolean;
  /** After a cut: the quickest answer must come below this, or the cut did not help. */
  expectedMs: number | undefined;
  failedCuts: number;
  /** The route's rate of answers when the cap was set. */
  readonly perMsBefore: number;
  reachedAt: number;
  /** When the route last showed that it works: see `noteProgress`. */
  progressAt: number;
  slowestMs: number;
}

/** Under a proven cap, any answer is progress. Before that, only one that shows the old queue still draining is. */
function noteProgress(cap: Cap, tookMs: number, now: number): void {
  if (cap.proven || tookMs > cap.slowestMs) cap.progressAt = now;
  cap.slowestMs = Math.max(cap.slowestMs, tookMs);
}

/**
 * Holds one route's requests back while they queue for something other than the event loop, such as a connection pool.
 *
 * A queue delays every request, so it shows in the quickest answers, which slow requests and long streams do not
 * change. When those keep getting slower, the gate caps the requests in progress at the number that the route can
 * answer without much queueing. That is an experiment. If answers get quicker, the cap stays and the excess may be
 * shed. If they do not, the route is only slow: the cap is lifted, and its present speed is taken as normal.
 */
export class RouteGate {
  readonly #runtime: Runtime;
  readonly #maxDelayMs: number;
  readonly #timer: ResponseTimer;
  /** Made when it is first needed. Most routes never have one. */
  #queue: Queue | undefined;
  #cap: Cap | undefined;
  #inProgress = 0;
  /** The quickest answer without a queue. Only a failed experiment raises it, so overload cannot make it drift. */
  #baselineMs = Infinity;
  /** The quickest answer at the last rise or fall. */
  #levelMs = 0;
  #rises = 0;
  /** Counts down with each request. All are watched while it is above 0. */
  #closeWatch = CLOSE_WATCH;

  constructor(runtime: Runtime, maxDelayMs: number) {
    this.#runtime = runtime;
    this.#maxDelayMs = maxDelayMs;
    this.#timer = new ResponseTimer(maxDelayMs, runtime.now());
  }

  /** Whether the next request must go through this gate. The others go by unseen. */
  wantsToWatch(): boolean {
    if (this.#cap !== undefined || --this.#closeWatch > 0) return true;
    if (this.#closeWatch > -SAMPLE_EVERY) return false;
    this.#closeWatch = 0;
    return true;
  }

  /** Lets a request pass if it need not wait. One that passes must `leave`. */
  tryPass(): boolean {
    if (this.#isFull()) return false;
    this.#inProgress++;
    return true;
  }

  /** Queues a request that could not pass. */
  wait(priority: Priority, resume: Resume): void {
    this.#queue ??= new Queue(this.#runtime, this.#maxDelayMs, (now) => this.#mayShed(now));
    this.#queue.add(priority, resume);
  }

  /** Ends a request. `startedAt` is given if its handler answered, so that its time says something of the route. */
  leave(now: number, startedAt?: number): void {
    this.#inProgress--;
    if (startedAt !== undefined) {
      const usualMs = this.#baselineMs === Infinity ? 0 : this.#baselineMs;
      if (now - startedAt > usualMs + this.#maxDelayMs) this.#closeWatch = CLOSE_WATCH;
      const times = this.#timer.record(startedAt, now);
      if (this.#cap !== undefined) noteProgress(this.#cap, now - startedAt, now);
      if (times !== undefined) this.#judge(times, now);
    }
    this.#admitWaiting();
  }

  #isFull(): boolean {
    if (this.#cap === undefined || this.#inProgress < this.#cap.size) return false;
    this.#cap.reachedAt = this.#runtime.now();
    return true;
  }

  #admitWaiting(): void {
    while (this.#queue !== undefined && this.#queue.length > 0 && this.tryPass()) this.#queue.admitNext();
  }

  #mayShed(now: number): boolean {
    // Requests that never end would keep a cap full, and without answers nothing would ever change it.
    if (this.#cap !== undefined && now - this.#cap.progressAt > LONGEST_WAIT_MS) {
      this.#lift(this.#cap.proven ? this.#baselineMs : Infinity);
      this.#admitWaiting();
    }
    return this.#cap?.proven === true;
  }

  #judge(times: ResponseTimes, now: number): void {
    this.#baselineMs = Math.min(this.#baselineMs, times.quickestMs);
    // Where times are long or vary much, the quickest of them varies too, and a small change means nothing.
    const toleranceMs = Math.max(this.#maxDelayMs, this.#baselineMs / 2, times.meanMs - times.quickestMs);
    if (this.#cap === undefined) this.#countRises(times, toleranceMs, now);
    else this.#review(this.#cap, times, toleranceMs, now);
  }

  /** Counts the rises of the quickest answer, and sets a cap when they look like a queue. */
  #countRises({ quickestMs, meanMs, perMs }: ResponseTimes, toleranceMs: number, now: number): void {
    const queuedMs = quickestMs - this.#baselineMs;
    const levelBeforeMs = this.#levelMs;
    if (queuedMs <= toleranceMs / 2) this.#rises = 0;
    else if (quickestMs > this.#levelMs + toleranceMs / 2) this.#rises++;
    else if (quickestMs < this.#levelMs - toleranceMs) this.#rises = 0;
    else return;
    this.#levelMs = quickestMs;
    if (this.#rises < RISES_OF_A_QUEUE || queuedMs < 2 * toleranceMs || this.#inProgress < MIN_IN_PROGRESS) return;

    // Little's law: the requests in progress are the rate of answers times the time that each takes.
    const size = Math.ceil(perMs * (meanMs - queuedMs + toleranceMs / 2));
    // The last rise can be chance, so the cap must undo more than that one, and most of the delay.
    const expectedMs =
      this.#baselineMs + Math.max(1.5 * this.#maxDelayMs, Math.min(queuedMs, levelBeforeMs - this.#baselineMs) / 2);
    this.#cap = {
      size,
      proven: false,
      expectedMs,
      failedCuts: 0,
      perMsBefore: perMs,
      reachedAt: now,
      progressAt: now,
      slowestMs: 0,
    };
    this.#timer.ignoreStartedBefore(now);
  }

  /** Lifts a cap that does not help or is no longer needed, and else resizes it. */
  #review(cap: Cap, times: ResponseTimes, toleranceMs: number, now: number): void {
    const hasFailed = cap.expectedMs !== undefined && times.quickestMs > cap.expectedMs;
    cap.failedCuts = hasFailed ? cap.failedCuts + 1 : 0;
    cap.proven ||= !hasFailed;
    // A cut that failed gets a second try, unless it has only cost answers. A first cap may simply be too large.
    const hasOnlyCost = !cap.proven && times.perMs < cap.perMsBefore / 2;
    if (hasOnlyCost || cap.failedCuts > 1) this.#lift(cap.proven ? times.quickestMs : Infinity);
    else if (!cap.proven) this.#halve(cap, times, now);
    else if (now - cap.reachedAt > UNUSED_MS) this.#lift(this.#baselineMs);
    else this.#resize(cap, times, toleranceMs, now);
  }

  /** If requests still queue, half as many in progress take little more than half as long. */
  #halve(cap: Cap, { quickestMs }: ResponseTimes, now: number): void {
    cap.size = Math.ceil(cap.size / 2);
    cap.expectedMs = 0.7 * quickestMs;
    cap.progressAt = now;
    this.#timer.ignoreStartedBefore(now);
  }

  /**
   * Cuts the cap when requests queue for longer than the tolerance, to where they queue for half of it. Otherwise the
   * cap grows, so that it stays only as long as cuts keep showing that it is needed.
   */
  #resize(cap: Cap, { quickestMs, perMs }: ResponseTimes, toleranceMs: number, now: number): void {
    const queuedMs = quickestMs - this.#baselineMs;
    const change = perMs * (toleranceMs / 2 - queuedMs);
    const wanted = cap.size + (queuedMs > toleranceMs ? change : Math.max(change, cap.size * LEAST_GROWTH));
    const size = Math.max(1, cap.size / 2, Math.min(wanted, 2 * (this.#inProgress + 1)));
    const savingMs = (cap.size - size) / perMs;
    cap.expectedMs = queuedMs > toleranceMs ? quickestMs - savingMs / 4 - 1 : undefined;
    cap.size = size;
    this.#timer.ignoreStartedBefore(now);
  }

  /** With a baseline of Infinity, the next answers set it. That suits a route that may still be getting slower. */
  #lift(baselineMs: number): void {
    this.#cap = undefined;
    this.#baselineMs = baselineMs;
    this.#levelMs = baselineMs;
    this.#rises = 0;
    // The waiting requests now start together. They end in the order of their times, which would look like a queue.
    this.#timer.ignoreStartedBefore(this.#runtime.now() + this.#maxDelayMs);
  }
}
