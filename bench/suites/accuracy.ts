import { mock } from 'node:test';
import { memoryStore as hitlimitStore } from '@joint-ops/hitlimit/stores/memory';
import { MemoryStore, type Options } from 'express-rate-limit';
import {
  createLimiter,
  fixedWindow,
  type LimitSpec,
  memoryStore,
  slidingWindowCounter,
  slidingWindowLog,
} from 'headgate';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import type { Case, Row } from '../harness.js';
import { ALGORITHMS, seeded, WINDOW_MS } from '../traffic.js';

const LIMIT = 100;
const HOURS = 24;

type Admit = () => boolean | Promise<boolean>;

/** One client's calls: bursts of up to three times the limit within two seconds, lone calls, and pauses. */
function burstyTimes(): number[] {
  const random = seeded(11);
  const times: number[] = [];
  for (let time = 0; time < HOURS * 3_600_000; time += random() * WINDOW_MS * 0.8) {
    const calls = random() < 0.5 ? 1 : Math.ceil(random() * 3 * LIMIT);
    for (let call = 0; call < calls; call++) {
      time += (random() * 4000) / (3 * LIMIT);
      times.push(Math.floor(time));
    }
  }
  return times;
}

/** The most calls that one limiter admits in any span of a window. */
async function mostInAWindow(make: () => Admit): Promise<number> {
  mock.timers.enable({ apis: ['Date', 'setTimeout', 'setInterval'], now: 0 });
  const admit = make();
  const admitted: number[] = [];
  let [oldest, most] = [0, 0];
  for (const time of burstyTimes()) {
    mock.timers.tick(time - Date.now());
    if (!(await admit())) continue;
    admitted.push(time);
    while (admitted[oldest] <= time - WINDOW_MS) oldest++;
    most = Math.max(most, admitted.length - oldest);
  }
  mock.timers.reset();
  return most;
}

const ours = (limit: Parameters<typeof createLimiter>[0]['limit']) => (): Admit => {
  const limiter = createLimiter({ limit });
  return () => limiter.consumeSync('client').allowed;
};

const LIMITERS: [name: string, make: () => Admit, atMost?: number][] = [
  ['sliding window', ours(ALGORITHMS['sliding window'](LIMIT)), LIMIT],
  ['exact log', ours(ALGORITHMS['exact log'](LIMIT)), LIMIT],
  ['sliding counter', ours(ALGORITHMS['sliding counter'](LIMIT))],
  ['token bucket', ours(ALGORITHMS['token bucket'](LIMIT))],
  ['fixed window on the clock', ours(ALGORITHMS['fixed window'](LIMIT))],
  ['fixed window from the first hit', ours(fixedWindow({ limit: LIMIT, window: '1m', start: 'first-hit' }))],
  [
    'express-rate-limit',
    () => {
      const store = new MemoryStore();
      store.init({ windowMs: WINDOW_MS } as Options);
      return async () => (await store.increment('client')).totalHits <= LIMIT;
    },
  ],
  [
    'rate-limiter-flexible',
    () => {
      const limiter = new RateLimiterMemory({ points: LIMIT, duration: WINDOW_MS / 1000 });
      return () => limiter.consume('client').then(Boolean, () => false);
    },
  ],
  [
    'hitlimit',
    () => {
      const store = hitlimitStore();
      return async () => (await store.hit('client', WINDOW_MS, LIMIT)).count <= LIMIT;
    },
  ],
];

const HOURLY = { limit: 1000, window: '1h' };
const JOB = { calls: 800, apartMs: 50 };

const HOURLY_LIMITS: [name: string, limit: LimitSpec, atMost?: number][] = [
  ['sliding window', '1000/1h', 0],
  ['exact log', slidingWindowLog(HOURLY), 0],
  ['sliding counter', slidingWindowCounter(HOURLY)],
  ['fixed window on the clock', fixedWindow(HOURLY)],
];

/** The refusals of a job that runs every hour for a day. No hour holds more than 800 of its calls, so each is false. */
function falseRefusals(limit: LimitSpec): number {
  let now = 0;
  const limiter = createLimiter({ name: 'job', limit, store: memoryStore({ clock: () => now }) });
  let refused = 0;
  for (let hour = 0; hour < HOURS; hour++) {
    for (let call = 0; call < JOB.calls; call++) {
      now = hour * 3_600_000 + call * JOB.apartMs;
      if (!limiter.consumeSync('client').allowed) refused++;
    }
  }
  return refused;
}

export default [
  {
    name: `most admitted in any minute, at ${LIMIT} a minute`,
    async run() {
      const rows: Row[] = [];
      for (const [name, make, atMost] of LIMITERS) {
        rows.push({ work: `${this.name}: ${name}`, unit: 'calls', ours: await mostInAWindow(make), atMost });
      }
      return rows;
    },
  },
  {
    name: 'false refusals of an hourly job',
    async run() {
      return HOURLY_LIMITS.map(([name, limit, atMost]) => ({
        work: `${this.name}: ${name}`,
        unit: `of ${HOURS * JOB.calls} calls`,
        ours: falseRefusals(limit),
        atMost,
      }));
    },
  },
] satisfies Case[];
