import { timerDelay } from '../common/clock.js';
import { Allowance, type Answer } from './allowance.js';
import { startWait } from './wait.js';

/** A call that asks for its turn. */
export interface Turn {
  /** The longest that it will be held. After that it goes anyway, and the server has the last word. */
  readonly maxWaitMs: number;
  /** The least that it will be held, keeping its place meanwhile. */
  readonly leastWaitMs: number;
  /** How often it has been refused. Those refused most go first, so that none uses up its attempts. */
  readonly refusals: number;
  readonly signal: AbortSignal | undefined;
}

interface Waiter {
  readonly notBefore: number;
  readonly deadline: number;
  go(): void;
}

/** While the quota is unknown one call goes to find out. Their number doubles this often, in case that one is slow. */
const PROBES_DOUBLE_MS = 1000;

/** Lets the calls to one origin go, in order, as fast as its answers say they will be admitted. */
export class Pacer {
  readonly #allowance = new Allowance();
  /** Indexed by `refusals`. */
  readonly #lines: (Set<Waiter> | undefined)[] = [];
  #inFlight = 0;
  #probingSince: number | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;

  /** Resolves when the call may be sent. `finish` must follow, unless this rejects. */
  turn({ maxWaitMs, leastWaitMs, refusals, signal }: Turn): Promise<void> {
    const line = this.#lines[refusals] ?? new Set();
    this.#lines[refusals] = line;
    const wait = startWait(maxWaitMs, signal, (aborted) => {
      line.delete(waiter);
      if (!aborted) this.#inFlight++;
      if (this.#first() === undefined) clearTimeout(this.#timer);
    });
    const now = performance.now();
    const waiter = { notBefore: now + leastWaitMs, deadline: now + maxWaitMs, go: wait.end };
    line.add(waiter);
    this.#release();
    return wait.over;
  }

  /** Ends a call's flight, with its answer if it got one. */
  finish(answer?: Answer): void {
    if (answer !== undefined) this.#allowance.learn(answer, performance.now(), this.#inFlight);
    this.#inFlight--;
    if (answer !== undefined || this.#inFlight === 0) this.#probingSince = undefined;
    this.#release();
  }

  /** Sends off every waiter that may go, and comes back when time alone will let another. */
  #release(): void {
    clearTimeout(this.#timer);
    const now = performance.now();
    for (let waiter = this.#first(); waiter !== undefined; waiter = this.#first()) {
      const heldMs = this.#heldMs(waiter, now);
      if (heldMs > 0) {
        this.#timer = setTimeout(() => this.#release(), timerDelay(Math.ceil(heldMs)));
        return;
      }
      waiter.go();
    }
  }

  /** 0 if the waiter may go now, else the wait until that is worth asking again. */
  #heldMs({ notBefore, deadline }: Waiter, now: number): number {
    if (now < notBefore) return notBefore - now;
    const { remaining, resetAt } = this.#allowance;
    if (this.#inFlight < remaining) return 0;
    // A wait that cannot end in time is not begun, so an absurd reset holds nobody up.
    if (now < resetAt) return remaining === 0 && resetAt > deadline ? 0 : resetAt - now;
    this.#probingSince ??= now;
    const probingMs = now - this.#probingSince;
    const probes = 2 ** Math.floor(probingMs / PROBES_DOUBLE_MS);
    return this.#inFlight < probes ? 0 : PROBES_DOUBLE_MS - (probingMs % PROBES_DOUBLE_MS);
  }

  #first(): Waiter | undefined {
    return this.#lines
      .findLast((line) => line?.size)
      ?.values()
      .next().value;
  }
}
