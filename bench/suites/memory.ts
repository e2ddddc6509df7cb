import { memoryStore as hitlimitStore } from '@joint-ops/hitlimit/stores/memory';
import { MemoryStore, type Options } from 'express-rate-limit';
import {
  type CallOptions,
  concurrency,
  consumeAll,
  createLimiter,
  type Limiter,
  type LimitSpec,
  memoryStore,
} from 'headgate';
import { RateLimiterMemory, RateLimiterUnion } from 'rate-limiter-flexible';
import { type Case, ensure, type Row, race, rates, type Subject, versus } from '../harness.js';
import {
  ALGORITHMS,
  type AlgorithmName,
  describe,
  keyOf,
  ROOMY,
  SEQUENCE_MASK,
  sequence,
  type Traffic,
  WINDOW_MS,
} from '../traffic.js';

const USUAL = { keys: 10_000 };

type Keys = (serial: number) => string;

function keysOf(traffic: Traffic): Keys {
  const keys = sequence(traffic);
  return (serial) => keys[serial & SEQUENCE_MASK];
}

function erlStore(): MemoryStore {
  const store = new MemoryStore();
  store.init({ windowMs: WINDOW_MS } as Options);
  return store;
}

const flexible = (points = ROOMY, duration = WINDOW_MS / 1000): RateLimiterMemory =>
  new RateLimiterMemory({ points, duration, keyPrefix: '' });

// The loops below are written out, since sharing one would slow every subject by the same fixed amount.

function consumeSync(limiter: Limiter, key: Keys, allowed: boolean): Subject {
  let serial = 0;
  const run = (calls: number): void => {
    let expected = 0;
    for (let i = 0; i < calls; i++) if (limiter.consumeSync(key(serial++)).allowed === allowed) expected++;
    ensure(expected === calls, `every call to be ${allowed ? 'admitted' : 'refused'}`);
  };
  return { name: 'consumeSync', run };
}

function consume(limiter: Limiter, key: Keys): Subject {
  let serial = 0;
  const run = async (calls: number): Promise<void> => {
    for (let i = 0; i < calls; i++) await limiter.consume(key(serial++));
  };
  return { name: 'consume', run };
}

function erlIncrement(key: Keys): Subject {
  const store = erlStore();
  let serial = 0;
  const run = async (calls: number): Promise<void> => {
    for (let i = 0; i < calls; i++) await store.increment(key(serial++));
  };
  return { name: 'express-rate-limit MemoryStore', run };
}

function flexibleConsume(key: Keys, points: number): Subject {
  const limiter = flexible(points);
  let serial = 0;
  const run = async (calls: number): Promise<void> => {
    for (let i = 0; i < calls; i++) {
      try {
        await limiter.consume(key(serial++));
      } catch {
        // Its refusals are rejections.
      }
    }
  };
  return { name: 'rate-limiter-flexible', run };
}

function hitlimit(key: Keys): Subject {
  const store = hitlimitStore();
  let serial = 0;
  const run = (calls: number): void => {
    let counted = 0;
    for (let i = 0; i < calls; i++) counted += (store.hit(key(serial++), WINDOW_MS, ROOMY) as { count: number }).count;
    ensure(counted >= calls, 'every hit to be counted');
  };
  return { name: 'hitlimit bare counter', run };
}

interface Terms {
  /** The peer's limit. With any but `ROOMY`, every call is expected to be refused. */
  points?: number;
  syncTarget?: number;
  /** The target against a bare counter, which is measured only if there is one. */
  bareTarget?: number;
}

/** Where keys are many or new, waiting for memory takes most of a call. */
const MANY_KEYS_TARGET = 1.5;

/** Both of our calls beside their peers. */
async function bothCalls(
  work: string,
  make: () => Limiter,
  key: Keys,
  { points = ROOMY, syncTarget = 2, bareTarget }: Terms = {},
): Promise<Row[]> {
  const subjects = [
    consumeSync(make(), key, points === ROOMY),
    consume(make(), key),
    erlIncrement(key),
    flexibleConsume(key, points),
    ...(bareTarget === undefined ? [] : [hitlimit(key)]),
  ];
  // Otherwise a slower subject would still be meeting its keys for the first time while a faster one had them all.
  for (const subject of subjects) await subject.run(SEQUENCE_MASK + 1);
  const measured = await rates(subjects);
  const peer = (index: number): Row['peer'][] => [{ name: subjects[index].name, value: measured[index] }];
  return [
    versus(`consumeSync, ${work}`, measured[0], peer(2), syncTarget),
    versus(`await consume, ${work}`, measured[1], peer(3), 1.5),
    ...(bareTarget === undefined ? [] : [versus(`consumeSync, ${work}`, measured[0], peer(4), bareTarget)]),
  ];
}

function admissions(algorithm: AlgorithmName, traffic: Traffic, wide: boolean): Case {
  const name = `${algorithm}, ${describe(traffic)}`;
  const make = (): Limiter => createLimiter({ limit: ALGORITHMS[algorithm](ROOMY) });
  const syncTarget = traffic.keys > USUAL.keys ? MANY_KEYS_TARGET : undefined;
  const bareTarget = algorithm === 'token bucket' ? 0.75 : undefined;
  return { name, wide, run: () => bothCalls(name, make, keysOf(traffic), { syncTarget, bareTarget }) };
}

/** A limiter in which each of the usual keys has had `cost` once in each 1/64 of the last minute. */
function filled(limit: LimitSpec, cost: number): Limiter {
  let shiftMs = -WINDOW_MS;
  const limiter = createLimiter({ name: 'filled', limit, store: memoryStore({ clock: () => Date.now() + shiftMs }) });
  for (; shiftMs < 0; shiftMs += WINDOW_MS / 64) {
    for (let index = 0; index < USUAL.keys; index++) limiter.consumeSync(keyOf(index), { cost });
  }
  return limiter;
}

function spent(limit: LimitSpec): Limiter {
  const limiter = createLimiter({ limit });
  for (let index = 0; index < USUAL.keys; index++) limiter.consumeSync(keyOf(index), { cost: 5 });
  return limiter;
}

function situation(name: string, make: () => Limiter, key: () => Keys, terms?: Terms): Case {
  return { name, wide: true, run: () => bothCalls(name, make, key(), terms) };
}

/** One of our other calls beside rate-limiter-flexible doing the same job. */
function job(name: string, setUp: () => Record<'ours' | 'theirs', (key: string, serial: number) => unknown>): Case {
  const run = async (): Promise<Row[]> => {
    const key = keysOf(USUAL);
    const { ours, theirs } = setUp();
    let serial = 0;
    const runOurs = async (calls: number): Promise<void> => {
      for (let i = 0; i < calls; i++) await ours(key(serial), serial++);
    };
    const runTheirs = async (calls: number): Promise<void> => {
      for (let i = 0; i < calls; i++) await theirs(key(serial), serial++);
    };
    return [await race(name, { name, run: runOurs }, [{ name: 'rate-limiter-flexible', run: runTheirs }], 1)];
  };
  return { name, wide: true, run };
}

const roomy = (name = 'api', store = memoryStore()): Limiter => createLimiter({ name, store, limit: `${ROOMY}/1m` });

/** Taking and releasing a slot may cost two and a half plain decisions, so its rate must be 0.4 of theirs. */
const slots: Case = {
  name: 'take and release a slot',
  wide: true,
  async run(): Promise<Row[]> {
    const key = keysOf(USUAL);
    const limiter = createLimiter({ limit: concurrency({ limit: 5 }) });
    let serial = 0;
    const run = async (calls: number): Promise<void> => {
      for (let i = 0; i < calls; i++) await limiter.release(await limiter.consume(key(serial++)));
    };
    return [
      await race(slots.name, { name: slots.name, run }, [{ ...consume(roomy(), key), name: 'a plain decision' }], 0.4),
    ];
  },
};

const JOBS = [
  job('peek', () => {
    const [limiter, peer] = [spent('100/1h'), flexible()];
    for (let index = 0; index < USUAL.keys; index++) void peer.consume(keyOf(index));
    return { ours: (key) => limiter.peek(key), theirs: (key) => peer.get(key) };
  }),
  job('consume, then refund', () => {
    const [limiter, peer] = [roomy(), flexible()];
    return {
      ours: async (key) => limiter.refund(await limiter.consume(key)),
      theirs: async (key) => (await peer.consume(key)) && peer.reward(key),
    };
  }),
  job('consume, then settle', () => {
    const [limiter, peer] = [roomy(), flexible()];
    return {
      ours: async (key) => limiter.settle(await limiter.consume(key), 3),
      theirs: async (key) => (await peer.consume(key)) && peer.penalty(key, 2),
    };
  }),
  job('wait, with room', () => {
    const [limiter, peer] = [roomy(), flexible()];
    return { ours: (key) => limiter.wait(key), theirs: (key) => peer.consume(key) };
  }),
  job('three limits at once', () => {
    const limiter = createLimiter({ limit: [`${ROOMY}/1m`, `${ROOMY}/1h`, `${ROOMY}/1d`] });
    const peers = [60, 3600, 86_400].map(
      (duration) => new RateLimiterMemory({ points: ROOMY, duration, keyPrefix: `${duration}` }),
    );
    const union = new RateLimiterUnion(...peers);
    return { ours: (key) => limiter.consume(key), theirs: (key) => union.consume(key) };
  }),
  job('consumeAll over two limiters', () => {
    const store = memoryStore();
    const [user, team, userPeer, teamPeer] = [roomy('user', store), roomy('team', store), flexible(), flexible()];
    return {
      ours: (key) =>
        consumeAll([
          { limiter: user, key },
          { limiter: team, key: 'team' },
        ]),
      theirs: (key) => Promise.all([userPeer.consume(key), teamPeer.consume('team')]),
    };
  }),
  job('per-call limits, three tiers', () => {
    const limiter = roomy();
    const tiers: CallOptions[] = [1, 2, 3].map((tier) => ({ limit: `${ROOMY * tier}/1m` }));
    const peers = [1, 2, 3].map((tier) => flexible(ROOMY * tier));
    return {
      ours: (key) => limiter.consume(key, tiers[key.length % 3]),
      theirs: (key) => peers[key.length % 3].consume(key),
    };
  }),
];

const FOOTPRINT_KEYS = 500_000;

/** The heap and buffers that a store gains for each key, the key's own string included. */
async function bytesAKey(fill: () => (key: string) => unknown): Promise<number> {
  const used = async (): Promise<number> => {
    globalThis.gc?.();
    await new Promise((resolve) => setTimeout(resolve, 100));
    globalThis.gc?.();
    return process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers;
  };
  const before = await used();
  const hit = fill();
  for (let index = 0; index < FOOTPRINT_KEYS; index++) await hit(keyOf(index));
  const after = await used();
  await hit(keyOf(0));
  return (after - before) / FOOTPRINT_KEYS;
}

function footprint(algorithm: AlgorithmName, atMost: number): Case {
  const name = `bytes a key, ${algorithm}, ${describe({ keys: FOOTPRINT_KEYS })}`;
  const run = async (): Promise<Row[]> => {
    const ours = await bytesAKey(() => {
      const limiter = createLimiter({ limit: ALGORITHMS[algorithm](1) });
      return (key) => limiter.consumeSync(key);
    });
    const value = await bytesAKey(() => {
      const store = erlStore();
      return (key) => store.increment(key);
    });
    return [{ work: name, unit: 'bytes', ours, peer: { name: 'express-rate-limit MemoryStore', value }, atMost }];
  };
  return { name, run };
}

const longestPause: Case = {
  name: 'longest call while 3,000,000 keys pass through a full store',
  wide: true,
  async run() {
    const limiter = roomy();
    const pauses: PerformanceEntry[] = [];
    new PerformanceObserver((list) => pauses.push(...list.getEntries())).observe({ entryTypes: ['gc'] });
    const slow: [start: number, end: number][] = [];
    for (let index = 0; index < 3e6; index++) {
      const key = keyOf(index);
      const start = performance.now();
      limiter.consumeSync(key);
      const end = performance.now();
      if (end - start > 0.1) slow.push([start, end]);
    }
    await new Promise((resolve) => setTimeout(resolve, 100));
    const collectingMs = (start: number, end: number): number =>
      pauses.reduce((sum, { startTime, duration }) => sum + (startTime >= start && startTime < end ? duration : 0), 0);
    const longest = (length: (start: number, end: number) => number): number =>
      Math.max(...slow.map((span) => length(...span)));
    return [
      {
        work: `${this.name}, own work`,
        unit: 'ms',
        ours: longest((start, end) => end - start - collectingMs(start, end)),
        atMost: 10,
      },
      { work: `${this.name}, with GC`, unit: 'ms', ours: longest((start, end) => end - start) },
    ];
  },
};

const MAIN: AlgorithmName[] = ['sliding window', 'token bucket'];
const OTHER_TRAFFIC: Traffic[] = [{ keys: 1 }, { keys: 1e6 }, { keys: 1e6, skewed: true }];

export default [
  ...(Object.keys(ALGORITHMS) as AlgorithmName[]).map((each) => admissions(each, USUAL, !MAIN.includes(each))),
  footprint('sliding window', 0.6),
  footprint('token bucket', 0.4),
  ...OTHER_TRAFFIC.flatMap((traffic) => MAIN.map((each) => admissions(each, traffic, true))),
  situation('new keys', roomy, () => keyOf, { syncTarget: MANY_KEYS_TARGET }),
  situation(
    'full histories',
    () => filled(`${ROOMY}/1m`, 1),
    () => keysOf(USUAL),
  ),
  situation(
    'refusals',
    () => spent('5/1h'),
    () => keysOf(USUAL),
    { points: 5 },
  ),
  ...JOBS,
  slots,
  longestPause,
] satisfies Case[];
