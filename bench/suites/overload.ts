// Load shedding, on real servers under open-loop load from this process. docs/benchmarks.md describes the method.
import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestHandler } from 'express';
import { rateLimit } from 'headgate/express';
import { onExpress } from '../frameworks.js';
import { type Case, ensure, median, type Row } from '../harness.js';
import { capacityOf, type Sent, schedule, send, summarize, type Traffic, withServer } from '../overload/load.js';

const PATHS = { computes: '/compute', 'awaits, then computes': '/await', 'waits for a pool': '/pool' };
const NONE = 'no shedding';
const PEERS = { Express: ['toobusy-js'], Fastify: ['under-pressure by delay', 'under-pressure by utilisation'] };

/** The load rises in steps. Each is measured from `measuredFrom`, which gives a shedder time to react. */
const STEPS = [
  { times: 0.6, from: 0, measuredFrom: 0, until: 1000 },
  { times: 2, from: 1000, measuredFrom: 3000, until: 5000 },
  { times: 5, from: 5000, measuredFrom: 6500, until: 8500 },
];
/** Headgate's run goes on: first with a tenth of the requests critical, and then with the overload over. */
const CRITICAL = { from: 8500, until: 10_500 };
const RECOVERY = { from: 10_500, measuredFrom: 12_500, until: 13_500 };

function stepped(path: string, capacity: number, shedder: string): Sent[] {
  const traffic: Traffic[] = STEPS.map((step) => ({ ...step, path, perSecond: step.times * capacity }));
  if (shedder === 'Headgate') {
    traffic.push(
      { ...CRITICAL, path, perSecond: 3.6 * capacity },
      { ...CRITICAL, path, perSecond: 0.4 * capacity, critical: true },
      { ...RECOVERY, path, perSecond: 0.6 * capacity },
    );
  }
  return traffic.flatMap(schedule);
}

/** `runs` has the requests of each of the `shedders`, of which Headgate is the first. */
function stepRows(name: string, capacity: number, shedders: string[], runs: (readonly Sent[])[]): Row[] {
  return STEPS.flatMap(({ times, measuredFrom, until }): Row[] => {
    const summaries = runs.map((run) => summarize(run, measuredFrom, until));
    // Below capacity, the number of requests in so short a time is chance, so the share that was served is used.
    const percents = summaries.map(({ goodput, served }) => 100 * (times < 1 ? served * times : goodput / capacity));
    const work = `${name}, ${times}× capacity`;
    const goodput = { work: `${work}, goodput`, unit: '% of capacity', ours: percents[0] };
    const p99 = { work: `${work}, p99`, unit: 'ms', ours: summaries[0].p99Ms };
    const peers = shedders.slice(1);
    return [
      { ...goodput, atLeast: times > 1 ? 85 : undefined },
      ...peers.map((name, at) => ({ ...goodput, peer: { name, value: percents[at + 1] } })),
      { ...p99, atMost: 250 },
      ...peers.map((name, at) => ({ ...p99, peer: { name, value: summaries[at + 1].p99Ms } })),
    ];
  });
}

function overload(framework: keyof typeof PEERS, handler: keyof typeof PATHS): Case {
  const name = `${framework}, ${handler}`;
  const path = PATHS[handler];
  const shedders = ['Headgate', NONE, ...PEERS[framework]];
  const run = async (): Promise<Row[]> => {
    const capacity = await withServer(framework, NONE, (port) => capacityOf(port, path));
    const runs: Promise<readonly Sent[]>[] = [];
    for (const shedder of shedders) {
      runs.push(withServer(framework, shedder, (port) => send(port, stepped(path, capacity, shedder))));
      // A server that computes needs a core to itself. Those that wait for a pool can run side by side.
      if (path !== '/pool') await runs.at(-1);
    }
    const results = await Promise.all(runs);
    const critical = results[0].filter((request) => request.critical);
    const { served } = summarize(critical, CRITICAL.from, CRITICAL.until);
    const { shed } = summarize(results[0], RECOVERY.measuredFrom, RECOVERY.until);
    return [
      ...stepRows(name, capacity, shedders, results),
      { work: `${name}, critical requests served at 4× capacity`, unit: '%', ours: 100 * served, atLeast: 98 },
      { work: `${name}, shed 2 s after the overload`, unit: 'requests', ours: shed, atMost: 0 },
    ];
  };
  return { name, wide: true, run };
}

function coping(framework: string): Case {
  const rates = { '/fast': 200, '/compute': 50, '/report': 5, '/pool': 100, '/poll': 50, '/stream': 30, '/upload': 20 };
  const run = async (): Promise<Row[]> => {
    const mix = Object.entries(rates).flatMap(([path, perSecond]) =>
      schedule({ path, perSecond, from: 0, until: 5000 }),
    );
    const requests = await withServer(framework, 'Headgate', (port) =>
      send(port, [...mix, { path: '/pause', dueAt: 2000 }]),
    );
    const { shed, served } = summarize(requests, 0, 5000);
    ensure(shed > 0 || served > 0.5, 'the server to answer');
    return [{ work: `${framework}, shed while coping`, unit: 'requests', ours: shed, atMost: 0 }];
  };
  return { name: `${framework}, coping`, wide: true, run };
}

/** The two runs share the minute: one server computes, and the other mostly waits. */
async function drift(): Promise<Row[]> {
  const runs = [
    ['Fastify', 'awaits, then computes'],
    ['Express', 'waits for a pool'],
  ] as const;
  const rows = runs.map(async ([framework, handler]): Promise<Row[]> => {
    const traffic = { path: PATHS[handler], perSecond: 325, from: 0, until: 60_000 };
    const requests = await withServer(framework, 'Headgate', (port) => send(port, schedule(traffic)));
    const [early, late] = [summarize(requests, 5000, 20_000), summarize(requests, 45_000, 60_000)];
    const work = `${framework}, ${handler}, after a minute of mild overload`;
    return [
      {
        work: `${work}, goodput`,
        unit: '/s',
        ours: late.goodput,
        peer: { name: 'at first', value: early.goodput },
        atLeast: 0.95,
      },
      {
        work: `${work}, p99`,
        unit: 'ms',
        ours: late.p99Ms,
        peer: { name: 'at first', value: early.p99Ms },
        atMost: 1.25,
      },
    ];
  });
  return (await Promise.all(rows)).flat();
}

/** Requests come in short batches with rests between. Without the rests, the loop would be overloaded. */
async function cost(): Promise<Row[]> {
  const BATCH = 1000;
  let passed = 0;
  const count = (): void => void passed++;
  // So long a delay changes no step of the work, but a pause of this process then makes no request wait.
  const drivers = [false, { maxDelay: '1m' }].map((shed) => {
    const middleware = rateLimit({ limit: '1000000000/1m', shed });
    const answer: RequestHandler = (request, response) => {
      middleware(request, response, count);
      response.emit('finish');
    };
    return onExpress(answer);
  });
  const samples = drivers.map((): number[] => []);
  for (let round = 0; round < 200; round++) {
    for (const [index, drive] of drivers.entries()) {
      await sleep(2);
      passed = 0;
      const start = performance.now();
      for (let call = 0; call < BATCH; call++) drive('203.0.113.7', `/users/${call}`);
      samples[index].push(((performance.now() - start) * 1e6) / BATCH);
      ensure(passed === BATCH, 'every request to pass without waiting');
    }
  }
  const ours = median(samples[1]) - median(samples[0]);
  return [{ work: 'own time of `shed` when not overloaded', unit: 'ns', ours, atMost: 1000 }];
}

const FRAMEWORKS = ['Express', 'Fastify'] as const;
const HANDLERS = Object.keys(PATHS) as (keyof typeof PATHS)[];

export default [
  ...FRAMEWORKS.flatMap((framework) => HANDLERS.map((handler) => overload(framework, handler))),
  ...FRAMEWORKS.map(coping),
  { name: 'drift', wide: true, run: drift },
  { name: 'cost', wide: true, run: cost },
] satisfies Case[];
