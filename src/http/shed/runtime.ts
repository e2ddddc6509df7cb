/** What shedding needs of the JavaScript runtime. Times are in milliseconds. */
export interface Runtime {
  now(): number;
  /** How long the event loop has had nothing to do, in total. */
  idleTime(): number;
  /** Calls `callback` in a task of its own. */
  setTimeout(callback: () => void, delayMs: number): unknown;
  /** Calls `callback` in this same task, once the handler of a request that was just admitted has had time to start. */
  afterHandler(callback: () => void): void;
}

type NodeClock = { readonly nodeTiming?: { readonly idleTime: number } };

// Taken now, so that fake timers which an application's tests install later cannot leave a request waiting for ever.
const { performance: clock, setTimeout: startTimer } = globalThis;

/** The runtime of this process. */
export function hostRuntime(): Runtime {
  const timers = {
    now: clock.now.bind(clock),
    setTimeout: (callback: () => void, delayMs: number): unknown => startTimer(callback, delayMs),
  };
  // Bun and Deno imitate `nodeTiming`, but do not measure anything.
  const timing = 'Bun' in globalThis || 'Deno' in globalThis ? undefined : (clock as NodeClock).nodeTiming;
  const idleTime = timing === undefined ? idleTimeByTimer(timers) : (): number => timing.idleTime;
  return { ...timers, idleTime, afterHandler };
}

/** More promises than lie between an admission and its handler. With too few, one more request would start early. */
const PROMISES_BEFORE_A_HANDLER = 12;

async function afterHandler(callback: () => void): Promise<void> {
  for (let count = 0; count < PROMISES_BEFORE_A_HANDLER; count++) await undefined;
  callback();
}

const BEAT_MS = 2;
/** A timer that is later than this had to wait for other work. */
const ON_TIME_MS = 1.5;
const STOP_AFTER_MS = 1000;

/**
 * Estimates idle time where the runtime does not measure it: the wait for a timer counts as idle if the timer fires on
 * time. The timer stops when nobody has asked for a second, so it does not keep a process alive.
 */
export function idleTimeByTimer({ now, setTimeout }: Pick<Runtime, 'now' | 'setTimeout'>): () => number {
  let idleTime = 0;
  let beatAt = now();
  let askedAt = beatAt;
  let running = false;

  function beat(): void {
    const elapsed = now() - beatAt;
    if (elapsed <= BEAT_MS + ON_TIME_MS) idleTime += elapsed;
    beatAt += elapsed;
    running = beatAt - askedAt < STOP_AFTER_MS;
    if (running) setTimeout(beat, BEAT_MS);
  }

  return () => {
    askedAt = now();
    if (!running) {
      idleTime += askedAt - beatAt;
      beatAt = askedAt;
      running = true;
      setTimeout(beat, BEAT_MS);
    }
    return idleTime;
  };
}
