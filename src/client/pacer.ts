import { timerDelay } from '../common/clock.js';
import { type Feedback, QuotaEstimate } from './quota-estimate.js';
import { startWait } from './wait.js';

/** A call that asks for its turn. */
export interface Turn {
  /** The longest that it will be held. */
  readonly maxWaitMs: number;
  /** The least that it will be held. It keeps its place meanwhile. */
  readonly leastWaitMs: number;
  /** How often it has been refused. Those refused most go first, so that none uses up its attempts. */
  readonly refusals: number;
  readonly signal: AbortSignal | undefined;
}

interface HeldCall {
  readonly notBefore: number;
  readonly deadline: number;
  /** How many refusals the origin had sent when the call began to wait. */
  readonly refusalsBefore: number;
  /** Ends its wait. It is then sent, or given up. */
  release(send: boolean): void;
}

/** A probe is a call that goes to find out the quota. The number of probes doubles this often, in case one is slow. */
const PROBES_DOUBLE_MS = 1000;
/** After a probe is refused, the next one has to wait. That pause doubles from the first of these to the second. */
const PROBE_PAUSE_MS = { first: 1000, max: 60_000 };

/** Lets the calls to one origin go, in order, as fast as its responses say that they will be admitted. */
export class Pacer {
  readonly #quota = new QuotaEstimate();
  /** Indexed by `refusals`. */
  readonly #queues: (Set<HeldCall> | undefined)[] = [];
  #inFlight = 0;
  #probingSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #refusals = 0;
  /** The latest refusal, until a later call passes. */
  #lastRefusal: { at: number; pauseMs: number } | undefined;

  /** The time until the origin is expected to have more quota. */
  get resetAfterMs(): number {
    return Math.max(0, this.#quota.resetAt - performance.now());
  }

  /** Resolves to true when the call may be sent, and `finish` must then follow. False means that it must not be sent. */
  async turn({ maxWaitMs, leastWaitMs, refusals, signal }: Turn): Promise<boolean> {
    const queue = this.#queues[refusals] ?? new Set();
    this.#queues[refusals] = queue;
    let send: boolean | undefined;
    const wait = startWait(maxWaitMs, signal, (aborted) => {
      queue.delete(call);
      send = !aborted && (send ?? this.#hasRoomAtDeadline());
      if (send) this.#inFlight++;
      if (this.#first() === undefined) clearTimeout(this.#timer);
    });
    const now = performance.now();
    const call: HeldCall = {
      notBefore: now + leastWaitMs,
      deadline: now + maxWaitMs,
      refusalsBefore: this.#refusals,
      release: (verdict) => {
        send = verdict;
        wait.end();
      },
    };
    queue.add(call);
    this.#releaseCalls();
    await wait.over;
    return send === true;
  }

  /** Ends a call's flight, with what its response said if it got one. */
  finish(feedback?: Feedback): void {
    if (feedback !== undefined) this.#learn(feedback, performance.now());
    this.#inFlight--;
    if (feedback !== undefined || this.#inFlight === 0) this.#probingSince = undefined;
    this.#releaseCalls();
  }

  #learn(feedback: Feedback, now: number): void {
    this.#quota.learn(feedback, now, this.#inFlight);
    if (feedback.refused) this.#refusals++;
    const last = this.#lastRefusal;
    // A call that was sent before the latest refusal came says nothing new.
    if (last !== undefined && feedback.sentAt < last.at) return;
    const pauseMs = last && Math.min(Math.max(2 * last.pauseMs, PROBE_PAUSE_MS.first), PROBE_PAUSE_MS.max);
    this.#lastRefusal = feedback.refused ? { at: now, pauseMs: pauseMs ?? 0 } : undefined;
  }

  /** Releases every call that need not wait, and sets a timer for the next one. */
  #releaseCalls(): void {
    clearTimeout(this.#timer);
    const now = performance.now();
    for (let call = this.#first(); call !== undefined; call = this.#first()) {
      const hopeless = this.#isHopeless(call, now);
      const heldMs = hopeless ? 0 : this.#heldMs(call, now);
      if (heldMs > 0) {
        this.#timer = setTimeout(() => this.#releaseCalls(), timerDelay(Math.ceil(heldMs)));
        return;
      }
      call.release(!hopeless);
    }
  }

  /** Whether the quota is spent until after the call's deadline. */
  #resetsTooLate({ deadline }: HeldCall, now: number): boolean {
    const { remaining, resetAt } = this.#quota;
    return remaining === 0 && resetAt > Math.max(now, deadline);
  }

  /** Whether the reset is too late for the call, and a recent refusal has confirmed that. */
  #isHopeless(call: HeldCall, now: number): boolean {
    const last = this.#lastRefusal;
    if (last === undefined || !this.#resetsTooLate(call, now)) return false;
    return call.refusalsBefore < this.#refusals || now < last.at + last.pauseMs;
  }

  /** 0 if the call may go now. Otherwise, how long to wait before asking again. */
  #heldMs(call: HeldCall, now: number): number {
    if (now < call.notBefore) return call.notBefore - now;
    const { remaining, resetAt } = this.#quota;
    if (this.#inFlight < remaining) return 0;
    // A call that cannot wait for the reset goes as a probe, since the server's header may be wrong.
    if (now < resetAt && !this.#resetsTooLate(call, now)) return resetAt - now;
    this.#probingSince ??= now;
    const probingMs = now - this.#probingSince;
    const probes = 2 ** Math.floor(probingMs / PROBES_DOUBLE_MS);
    return this.#inFlight < probes ? 0 : PROBES_DOUBLE_MS - (probingMs % PROBES_DOUBLE_MS);
  }

  /** Many calls can reach their deadline together. Only as many go as the origin may have room for. */
  #hasRoomAtDeadline(): boolean {
    const { remaining, resetAt, capacity = Infinity } = this.#quota;
    return this.#inFlight < (performance.now() < resetAt ? remaining : Math.max(remaining, capacity));
  }

  #first(): HeldCall | undefined {
    return this.#queues
      .findLast((queue) => queue?.size)
      ?.values()
      .next().value;
  }
}
