import { timerDelay } from '../common/clock.js';

/** A wait that ends by itself, or sooner. */
export interface Wait {
  /** Resolves when the wait ends, or rejects with the signal's reason. */
  readonly over: Promise<void>;
  end(): void;
}

/** Starts a wait of `delayMs`. `onOver` hears at once that it has ended, and whether `signal` was the cause. */
export function startWait(delayMs: number, signal: AbortSignal | undefined, onOver?: (aborted: boolean) => void): Wait {
  signal?.throwIfAborted();
  let end = (): void => {};
  const over = new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => end(), timerDelay(Math.max(0, Math.ceil(delayMs))));
    const unwatch = signal && onAbort(signal, () => end());
    end = (): void => {
      clearTimeout(timer);
      unwatch?.();
      onOver?.(signal?.aborted === true);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
  });
  return { over, end };
}

const watchers = new WeakMap<AbortSignal, Set<() => void>>();

/** One listener serves all of a signal's waits: Node warns of a leak at the eleventh, and scans them at each change. */
function onAbort(signal: AbortSignal, watcher: () => void): () => void {
  const all = watchers.get(signal) ?? new Set();
  if (!watchers.has(signal)) {
    watchers.set(signal, all);
    signal.addEventListener('abort', () => {
      for (const each of all) each();
    });
  }
  all.add(watcher);
  return () => all.delete(watcher);
}
