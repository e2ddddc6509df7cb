// The real shedder on a simulated server. Each test runs several seeds; SHED_SEEDS=50 runs more.
import { describe, expect, test } from 'vitest';
import { awaitThenCompute, backgroundJob, compute, HANDLERS, pause, pool, remote } from './handlers.js';
import { type Scenario, simulate, summarize, type Traffic, type World } from './simulation.js';

const SEEDS = Array.from({ length: Number(process.env.SHED_SEEDS ?? 3) }, (_, index) => index + 1);
const CAPACITY = 250;

const runs = (scenario: Omit<Scenario, 'seed'>) => SEEDS.map((seed) => simulate({ seed, ...scenario }));
const shedCounts = (scenario: Omit<Scenario, 'seed'>) => runs(scenario).map((run) => summarize(run, 0, Infinity).shed);
const NONE = SEEDS.map(() => 0);

describe.each(Object.entries(HANDLERS))('a handler that %s', (_name, make) => {
  /** Traffic to one handler, with rates given as multiples of its capacity. */
  function load(parts: (Omit<Traffic, 'handler' | 'perSecond'> & { times: number })[], capacity = CAPACITY) {
    return (world: World) => {
      const handler = make(world, capacity);
      return parts.map(({ times, ...rest }) => ({ handler, perSecond: times * capacity, ...rest }));
    };
  }
  const surge = (times: number, capacity = CAPACITY) =>
    load(
      [
        { times: 0.5, until: 1000 },
        { times, from: 1000 },
      ],
      capacity,
    );

  test('collapses without shedding, so the simulation is a fair test', () => {
    const run = simulate({ seed: 1, ms: 9000, shed: false, traffic: surge(5) });
    expect(summarize(run, 4000, 9000).p99).toBeGreaterThan(2000);
  });

  test.each([
    { times: 2, capacity: 50 },
    { times: 5, capacity: 50 },
    { times: 2, capacity: 250 },
    { times: 5, capacity: 250 },
    { times: 2, capacity: 500 },
    { times: 2, capacity: 250, keepAlive: false },
    { times: 5, capacity: 250, acceptsPerTurn: Infinity },
    { times: 5, capacity: 250, acceptsPerTurn: Infinity, measuresIdle: false },
  ])('keeps 85% of its capacity, with a p99 under 250 ms: %o', ({ times, capacity, ...server }) => {
    for (const run of runs({ ms: 9000, ...server, traffic: surge(times, capacity) })) {
      const { goodput, p99 } = summarize(run, 4000, 9000);
      expect(goodput).toBeGreaterThanOrEqual(0.85 * capacity);
      expect(p99).toBeLessThan(250);
    }
  });

  test('is protected when it is overloaded from its first request, with a connection for each', () => {
    for (const run of runs({ ms: 8000, keepAlive: false, traffic: load([{ times: 5 }]) })) {
      const { goodput, p99 } = summarize(run, 4000, 8000);
      // Accepting and refusing the excess takes a tenth of the loop's time.
      expect(goodput).toBeGreaterThanOrEqual(0.78 * CAPACITY);
      expect(p99).toBeLessThan(250);
    }
  });

  test('serves the tenth that is critical at 4 times its capacity', () => {
    for (const run of runs({ ms: 8000, traffic: load([{ times: 3.6 }, { times: 0.4, priority: 'critical' }]) })) {
      const critical = run.filter(({ traffic }) => traffic.priority === 'critical');
      expect(summarize(critical, 0, 8000).shed).toBe(0);
      expect(summarize(critical, 2000, 8000).served).toBeGreaterThanOrEqual(0.98);
    }
  });

  test('sheds only low priority while the rest fits', () => {
    for (const run of runs({ ms: 8000, traffic: load([{ times: 0.5 }, { times: 3, priority: 'low' }]) })) {
      expect(new Set(run.filter(({ shed }) => shed).map(({ traffic }) => traffic.priority))).toEqual(new Set(['low']));
    }
  });

  test('sheds critical requests too, when they alone are too many', () => {
    for (const run of runs({ ms: 8000, traffic: load([{ times: 3, priority: 'critical' }]) })) {
      expect(summarize(run, 4000, 8000).p99).toBeLessThan(250);
    }
  });

  test('sheds nothing 2 seconds after the overload ends', () => {
    const traffic = load([
      { times: 5, until: 5000 },
      { times: 0.6, from: 5000 },
    ]);
    for (const run of runs({ ms: 12_000, traffic })) {
      expect(summarize(run, 4000, 5000).shed).toBeGreaterThan(0);
      expect(summarize(run, 7000, 12_000).shed).toBe(0);
    }
  });

  test('does not drift in a minute of mild overload', () => {
    for (const run of runs({ ms: 65_000, traffic: surge(1.3) })) {
      const [early, late] = [summarize(run, 5000, 20_000), summarize(run, 50_000, 65_000)];
      expect(late.goodput).toBeGreaterThan(Math.max(0.85 * CAPACITY, 0.96 * early.goodput));
      expect(late.p99).toBeLessThan(250);
    }
  });

  test.each([50, 250, 1000])('sheds nothing for a pause of 200 ms at 0.6 of a capacity of %d', (capacity) => {
    const traffic = (world: World) => {
      pause(world, 2000, 200);
      return load([{ times: 0.6 }], capacity)(world);
    };
    expect(shedCounts({ ms: 8000, traffic })).toEqual(NONE);
  });

  test('sheds nothing of a burst that it can work off', () => {
    expect(shedCounts({ ms: 6000, traffic: load([{ times: 0.4 }, { times: 60, from: 2000, until: 2010 }]) })).toEqual(
      NONE,
    );
  });
});

describe('a server that is coping sheds nothing', () => {
  test.each(['their own routes', 'one route'])('with fast and slow endpoints, streams and uploads on %s', (routes) => {
    const traffic = (world: World) => {
      pause(world, 9000, 200);
      const endpoints = {
        fast: { handler: compute(world, 1), perSecond: 200 },
        report: { handler: compute(world, 30), perSecond: 5 },
        search: { handler: awaitThenCompute(world, 300, 2), perSecond: 30 },
        query: { handler: pool(world, 10, () => 40), perSecond: 100 },
        stream: { handler: remote(world, () => world.exponential(5000)), perSecond: 100 },
        poll: { handler: remote(world, () => 3000), perSecond: 50 },
        upload: { handler: remote(world, () => 500 + world.random() * 4000), perSecond: 30 },
      };
      return Object.entries(endpoints).map(([name, each]) => ({ ...each, route: routes === 'one route' ? '/' : name }));
    };
    expect(shedCounts({ ms: 20_000, traffic })).toEqual(NONE);
  });

  test('at a cold start, when the first request loads modules and the code is slow at first', () => {
    const traffic = (world: World): Traffic[] => {
      let served = 0;
      const costMs = () => (served++ === 0 ? 300 : 4 + 12 * Math.exp(-served / 30));
      return [{ perSecond: 150, handler: (answer) => compute(world, costMs())(answer) }];
    };
    expect(shedCounts({ ms: 6000, traffic })).toEqual(NONE);
  });

  test.each([
    { slowMs: 300, overMs: 1 },
    { slowMs: 300, overMs: 4000 },
    { slowMs: 2000, overMs: 1 },
    { slowMs: 2000, overMs: 4000 },
  ])('when a dependency goes from 20 to $slowMs ms within $overMs ms, but takes any load', ({ slowMs, overMs }) => {
    for (const varies of [false, true]) {
      const traffic = (world: World) => {
        const meanMs = () => 20 + slowMs * Math.min(1, Math.max(0, (world.loop.time - 2000) / overMs));
        const ms = () => (varies ? meanMs() / 2 + world.exponential(meanMs() / 2) : meanMs());
        return [{ perSecond: 300, handler: remote(world, ms) }];
      };
      expect(shedCounts({ ms: 15_000, traffic })).toEqual(NONE);
    }
  });

  test.each([1, 10])('beside a job that never lets the loop be idle, in steps of %d ms', (chunkMs) => {
    const traffic = (world: World) => {
      backgroundJob(world, chunkMs);
      return [{ perSecond: 300, handler: compute(world, 1) }];
    };
    for (const run of runs({ ms: 8000, traffic })) {
      expect(summarize(run, 0, 8000).shed).toBe(0);
      expect(summarize(run, 2000, 8000).p99).toBeLessThan(250);
    }
  });

  test('when each request computes for 200 ms', () => {
    const traffic = (world: World) => [{ perSecond: 3, handler: compute(world, 200) }];
    expect(shedCounts({ ms: 60_000, traffic })).toEqual(NONE);
  });
});

describe('a route that waits for a pool', () => {
  test('does not make another route shed or wait', () => {
    const traffic = (world: World) => [
      { route: 'query', handler: pool(world, 10, () => 40), perSecond: 1000 },
      { route: 'fast', handler: compute(world, 0.5), perSecond: 200 },
    ];
    for (const run of runs({ ms: 6000, traffic })) {
      const fast = run.filter(({ traffic }) => traffic.route === 'fast');
      expect(summarize(fast, 0, 6000).shed).toBe(0);
      expect(summarize(fast, 0, 6000).p99).toBeLessThan(50);
    }
  });

  test('is protected though a cache answers half of its requests', () => {
    const traffic = (world: World) => [
      { handler: pool(world, 10, () => 40), perSecond: 750 },
      { handler: remote(world, () => 1), perSecond: 750 },
    ];
    for (const run of runs({ ms: 8000, traffic })) expect(summarize(run, 4000, 8000).p99).toBeLessThan(250);
  });

  test('keeps the pool busy when it becomes three times as slow under overload', () => {
    const traffic = (world: World) => [
      { handler: pool(world, 10, () => (world.loop.time < 5000 ? 40 : 120)), perSecond: 500 },
    ];
    for (const run of runs({ ms: 25_000, traffic })) {
      const { goodput, p99 } = summarize(run, 15_000, 25_000);
      expect(goodput).toBeGreaterThan((0.85 * CAPACITY) / 3);
      expect(p99).toBeLessThan(500);
    }
  });

  test('is served again after the requests that fill its cap never end', () => {
    const traffic = (world: World): Traffic[] => {
      const query = pool(world, 10, () => 40);
      return [
        { handler: query, perSecond: 750, until: 4000 },
        { handler: () => {}, perSecond: 750, from: 4000, until: 5000 },
        { handler: query, perSecond: 100, from: 5000 },
      ];
    };
    for (const run of runs({ ms: 15_000, traffic })) expect(summarize(run, 10_000, 15_000).served).toBe(1);
  });
});
