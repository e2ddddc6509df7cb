/** The watchers of one signal, and the one listener that serves them. */
interface Watch {
  readonly watchers: Set<() => void>;
  readonly listener: () => void;
}

const watches = new WeakMap<AbortSignal, Watch>();

/**
 * Calls `watcher` when `signal` fires, and returns the function that stops watching. All watchers of a signal
 * share one listener: Node warns of a leak at the eleventh, and scans them all at each change.
 */
export function onAbort(signal: AbortSignal, watcher: () => void): () => void {
  const { watchers, listener } = watches.get(signal) ?? watch(signal);
  watchers.add(watcher);
  return () => {
    if (!watchers.delete(watcher) || watchers.size > 0) return;
    watches.delete(signal);
    signal.removeEventListener('abort', listener);
  };
}

function watch(signal: AbortSignal): Watch {
  const watchers = new Set<() => void>();
  const listener = (): void => {
    for (const watcher of watchers) watcher();
  };
  watches.set(signal, { watchers, listener });
  signal.addEventListener('abort', listener);
  return { watchers, listener };
}
