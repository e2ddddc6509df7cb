// Processes that share a database over a faulty network, all on one fake clock.
import { afterEach, vi } from 'vitest';
import { createLimiter } from '../../src/index.js';
import { toRemoteSettings } from '../../src/stores/remote/options.js';
import { RemoteStore } from '../../src/stores/remote/store.js';
import { mapBackend } from '../stores/map-backend.js';
import { START } from '../stores/stores.js';

afterEach(() => vi.useRealTimers());

const microtasks = () => new Promise((resolve) => setImmediate(resolve));

function fakeClock() {
  let now = 0;
  let tasks = [];
  vi.useFakeTimers({ toFake: ['Date'], now: START });
  const moveTo = (time) => {
    now = Math.max(now, time);
    vi.setSystemTime(START + now);
  };
  const after = (delayMs, run, keepsProcessAlive = true) => {
    const task = { at: now + delayMs, run, keepsProcessAlive };
    tasks.splice(tasks.findLastIndex(({ at }) => at <= task.at) + 1, 0, task);
    return () => {
      tasks = tasks.filter((each) => each !== task);
    };
  };
  return {
    timers: { now: () => now, after, defer: (task) => after(0, task) },
    /** Lets time pass, and runs each timer when it is due. */
    async advance(ms) {
      const end = now + ms;
      for (await microtasks(); tasks[0]?.at <= end; await microtasks()) {
        const { at, run } = tasks.shift();
        moveTo(at);
        run();
      }
      moveTo(end);
    },
    isAlive: () => tasks.some(({ keepsProcessAlive }) => keepsProcessAlive),
    /** Lets time pass with no timer running, as in a frozen process. */
    jump: (ms) => moveTo(now + ms),
    dropTimers: () => tasks.splice(0),
  };
}

/**
 * What can be wrong with a process's link: `'stall'` holds batches until the link is healed, `'lose-request'` and
 * `'lose-reply'` drop them, `'error'` rejects, `'cut'` applies and then rejects, and `'repeat'` applies each twice.
 */
export const FAULTS = ['stall', 'lose-request', 'lose-reply', 'error', 'cut', 'repeat'];

export function createWorld({ latencyMs = 1, skewMs = 0, ...features } = {}) {
  const clock = fakeClock();
  const { timers } = clock;
  const rows = new Map();
  const database = mapBackend(rows, () => START + skewMs + timers.now());
  const travel = () => new Promise((arrive) => timers.after(latencyMs / 2, arrive));
  const never = new Promise(() => {});

  /** A store in a process of its own. */
  function spawn(options = {}, ownFeatures = {}) {
    const held = [];
    const process = { fault: undefined, batches: [], lines: [], events: [] };
    async function execute(batch) {
      process.batches.push(batch);
      await travel();
      const { fault } = process;
      if (fault === 'stall') await new Promise((resume) => held.push(resume));
      if (fault === 'lose-request') return never;
      if (fault === 'error') throw process.error ?? new Error('refused');
      const result = await database.execute(batch);
      await travel();
      if (fault === 'cut') throw new Error('connection reset');
      if (fault === 'repeat') return database.execute(batch);
      return fault === 'lose-reply' ? never : result;
    }
    const logger = { warn: (line) => process.lines.push(line) };
    const backend = { kind: 'fake', maxInFlight: 32, execute, ...features, ...ownFeatures };
    const store = new RemoteStore(backend, toRemoteSettings('test', { logger, ...options }, [], timers));
    for (const event of ['down', 'up']) store.on(event, () => process.events.push(event));
    return Object.assign(process, {
      store,
      backend,
      limiter: (limit, more = {}) => createLimiter({ name: 'api', store, limit, ...more }),
      heal() {
        process.fault = undefined;
        for (const resume of held.splice(0)) resume();
      },
    });
  }

  /** Lets time pass until the promise is settled. Gives its value, and how long that took. */
  async function timed(promise) {
    const startedAt = timers.now();
    let endedAt;
    const end = () => (endedAt = timers.now());
    promise.then(end, end);
    await clock.advance(0);
    while (endedAt === undefined) {
      if (timers.now() - startedAt > 60_000) throw new Error('The call hangs.');
      await clock.advance(1);
    }
    return { value: await promise, tookMs: endedAt - startedAt };
  }

  const run = async (promise) => (await timed(promise)).value;

  /** Lets time pass until no timer keeps the processes alive. Gives how long that took. */
  async function untilExit() {
    const startedAt = timers.now();
    while (clock.isAlive() && timers.now() - startedAt < 60_000) await clock.advance(5);
    return timers.now() - startedAt;
  }

  /** What the database itself holds for a key, under each limit. */
  async function usedInStore(limit, key = 'k', name = 'api') {
    const { store, limiter } = spawn();
    const limitSet = limiter(limit, { name }).limitSetFor(undefined);
    const [result] = await run(Promise.resolve(store.decide([{ limitSet, key, cost: 0 }], false)));
    if (result.decidedBy !== undefined) throw new Error('The database did not answer.');
    return result.limits.map((each) => each.limit - each.remaining);
  }

  /** How many of `calls` calls, made one after another, are admitted. */
  async function admitted(limiter, calls, key = 'k', options = undefined) {
    let count = 0;
    for (let call = 0; call < calls; call++) if ((await run(limiter.consume(key, options))).allowed) count++;
    return count;
  }

  return { ...clock, rows, spawn, timed, run, untilExit, usedInStore, admitted };
}
