import { outsideRequest } from '../../common/async-context.js';

/** All that a shared store needs of the platform's time. Tests pass their own. */
export interface Timers {
  /**
   * Whether a timer belongs to the request that set it, and can be dropped with it. Callers may then share only plain
   * data: no promise, timer or signal, and no flag that only one of those would clear.
   */
  readonly perRequest?: boolean;
  /** Milliseconds on a clock that never steps. */
  now(): number;
  /** Calls `task` when the current turn of the event loop has handled its input. */
  defer(task: () => void): void;
  /** Calls `task` after `delayMs`, and returns the function that cancels it. */
  after(delayMs: number, task: () => void, keepsProcessAlive: boolean): () => void;
}

/** The functions that timers are made of. Where there is no `setImmediate`, a timeout of 0 is used. */
export interface TimerFunctions {
  setTimeout(task: () => void, delayMs: number): unknown;
  clearTimeout(timer: never): void;
  setImmediate?(task: () => void): unknown;
}

/** Timers over a platform's functions. They are read now, so that fake timers installed later do not stop a store. */
export function timersOver(functions: TimerFunctions, clock: { now(): number }): Timers {
  const { setTimeout, clearTimeout, setImmediate = (task): unknown => setTimeout(task, 0) } = functions;
  return {
    now: clock.now.bind(clock),
    defer: (task) => void setImmediate(task),
    after(delayMs, task, keepsProcessAlive): () => void {
      const timer = outsideRequest(() => setTimeout(task, delayMs)) as { unref?(): void };
      if (!keepsProcessAlive) timer.unref?.();
      return () => clearTimeout(timer as never);
    },
  };
}

/** Timers for a backend that has `waitUntil`. A pending one keeps its request running, for as long as the platform allows. */
export function requestTimers(timers: Timers, waitUntil: (work: Promise<void>) => void): Timers {
  return {
    perRequest: true,
    now: timers.now,
    // A microtask runs before any other request does.
    defer: (task) => void Promise.resolve().then(task),
    after(delayMs, task, keepsProcessAlive): () => void {
      // The timer is never cleared. To another request, its number would mean one of that request's own timers.
      let isCancelled = false;
      const due = new Promise<void>((resolve) => timers.after(delayMs, resolve, keepsProcessAlive));
      waitUntil(due.then(() => (isCancelled ? undefined : task())));
      return () => {
        isCancelled = true;
      };
    },
  };
}

const POLL_EVERY_MS = 10;

/** Resolves once `isDone` says so. Unlike a promise, it can wait for another request's work, which may be dropped. */
export async function pollUntil(timers: Timers, isDone: () => boolean): Promise<void> {
  while (!isDone()) await new Promise<void>((resolve) => timers.after(POLL_EVERY_MS, resolve, true));
}

/** The timers of the platform that this runs on. */
export const platformTimers: Timers = timersOver(globalThis, performance);
