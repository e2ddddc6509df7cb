// A model of Node's event loop on a fake clock. Time passes only when code calls `work`, or when the loop is idle.

/** Events in the order of their times; those with the same time, in the order they were added. */
export class Agenda {
  #events: { at: number; run: () => void }[] = [];

  get nextAt() {
    return this.#events.at(-1)?.at ?? Infinity;
  }

  add(at: number, run: () => void) {
    let [low, high] = [0, this.#events.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#events[middle].at > at) low = middle + 1;
      else high = middle;
    }
    this.#events.splice(low, 0, { at, run });
  }

  takeNext() {
    return this.#events.pop() as { at: number; run: () => void };
  }
}

/** The most events that libuv takes from one `epoll_wait`. */
const POLL_BATCH = 1024;
const TURN_COST_MS = 0.005;
const TIMER_COST_MS = 0.002;

export class EventLoop {
  time = 0;
  idle = 0;
  /** What happens outside the process, at its own time, however busy the process is. */
  readonly outside = new Agenda();
  /** Sockets with something to read. The process cannot see how many there are. */
  readonly readable: (() => void)[] = [];
  /** Connections that the kernel has accepted and the process has not. */
  readonly backlog: (() => void)[] = [];
  readonly immediates: (() => void)[] = [];
  readonly #timers = new Agenda();
  readonly #microtasks: (() => void)[] = [];

  /** Since 1.45, libuv accepts one connection in each turn. Before, it accepted all that were waiting. */
  constructor(readonly acceptsPerTurn = 1) {}

  readonly runtime = {
    now: () => this.time,
    idleTime: () => this.idle,
    afterHandler: (run: () => void) => this.microtask(run),
    // Node counts timers in whole milliseconds, and waits for at least one.
    setTimeout: (run: () => void, delayMs: number) =>
      this.#timers.add(Math.floor(this.time) + Math.max(1, delayMs), run),
  };

  work(ms: number) {
    this.time += ms;
  }

  /** Runs `run` when the present callback has returned, as a resolved promise does. */
  microtask(run: () => void) {
    this.#microtasks.push(run);
  }

  runUntil(end: number) {
    while (this.time < end) {
      this.work(TURN_COST_MS);
      const turnAt = this.time;
      while (this.#timers.nextAt <= turnAt) {
        this.work(TIMER_COST_MS);
        this.#call(this.#timers.takeNext().run);
      }
      this.#poll(end);
      for (const run of this.immediates.splice(0)) this.#call(run);
    }
  }

  #poll(end: number) {
    this.#updateOutside();
    const wakeAt = this.immediates.length > 0 ? this.time : Math.min(this.#timers.nextAt, end);
    while (this.readable.length + this.backlog.length === 0 && this.time < wakeAt) {
      const until = Math.min(wakeAt, this.outside.nextAt);
      this.idle += until - this.time;
      this.time = until;
      this.#updateOutside();
    }
    const ready = [...this.readable.splice(0, POLL_BATCH), ...this.backlog.splice(0, this.acceptsPerTurn)];
    for (const run of ready) this.#call(run);
  }

  #updateOutside() {
    while (this.outside.nextAt <= this.time) this.outside.takeNext().run();
  }

  #call(run: () => void) {
    run();
    while (this.#microtasks.length > 0) this.#microtasks.shift()?.();
  }
}
