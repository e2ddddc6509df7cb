import { outsideRequest } from '../../common/async-context.js';

/** All that a shared store needs of the platform's time. Tests pass their own. */
export interface Timers {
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

/** The timers of the platform that this runs on. */
export const platformTimers: Timers = timersOver(globalThis, performance);
