import { onAbort } from '../common/abort.js';
import { timerDelay } from '../common/clock.js';

/** A wait that ends by itself, or sooner. */
export interface Wait {
  /** Resolves when the wait ends, or rejects with the signal's reason. */
  readonly over: Promise<void>;
  end(): void;
}

/** Starts a wait of `delayMs`. `onOver` is called as soon as it ends, and is told whether `signal` ended it. */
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
