import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { redisStore } from 'headgate/redis';
import { seeded } from '../bench/traffic.js';
import { type ProxiedPrimary, startBehindProxies, type Topology } from '../test/support/topologies.js';
import { openClient } from './clients.js';
import { faultsOn, KEEP_DATA } from './faults.js';
import { Ledger } from './ledger.js';
import type { Orders, Report } from './report.js';
import { WindowAudit } from './windows.js';

/** What to run. */
export interface Plan {
  topology: Topology;
  /** The faults go on for this long, and until each kind has been tried. */
  seconds: number;
  /** Half use ioredis, and half node-redis. */
  processes: number;
  seed: number;
  /** A fault, and the calm before it, each last between a third of this and all of it. */
  longestFaultMs: number;
  fullLoad: boolean;
  log(line: string): void;
}

/** What a run has shown. */
export interface Outcome {
  calls: number;
  degraded: number;
  longestWaitMs: number;
  /** The units that the ledger's callers were granted. */
  granted: number;
  /** The counts in Redis that differ from what was granted. */
  differences: string[];
  /** The most calls that Redis admitted for one key in any window. */
  mostInAWindow: number;
  /** For each process, its memory in each second. */
  usedMb: number[][];
}

/** Runs several processes against one Redis under random faults. It rejects if a process fails or does not recover. */
export async function soak(plan: Plan): Promise<Outcome> {
  const { topology, seed, fullLoad } = plan;
  const { primaries, port, stop } = await startBehindProxies(topology, KEEP_DATA);
  const [ledger, windows] = [new Ledger(), new WindowAudit()];
  const totals = { calls: 0, degraded: 0, longestWaitMs: 0 };
  const usedMb = Array.from({ length: plan.processes }, (): number[] => []);

  const workers = usedMb.map((sizes, index) => {
    const orders: Orders = {
      family: index % 2 ? 'node-redis' : 'ioredis',
      topology,
      port,
      seed: seed * 100 + index,
      fullLoad,
    };
    const execArgv = ['--import', 'tsx', '--expose-gc'];
    return fork(new URL('worker.ts', import.meta.url), [JSON.stringify(orders)], { execArgv }).on(
      'message',
      (report: Report) => {
        totals.calls += report.calls;
        totals.degraded += report.degraded;
        totals.longestWaitMs = Math.max(totals.longestWaitMs, report.longestWaitMs);
        ledger.add(report.entries);
        windows.add(report.admissions);
        sizes.push(report.usedBytes / 2 ** 20);
      },
    );
  });
  const ended = Promise.all(
    workers.map(async (worker, index) => {
      const [code, signal] = await once(worker, 'close');
      if (code !== 0) throw new Error(`Process ${index} ended with ${code ?? signal}.`);
    }),
  );

  try {
    const started = Promise.all(workers.map((worker) => once(worker, 'message')));
    await Promise.race([ended, started.then(() => causeFaults(primaries, plan))]);
    for (const worker of workers) worker.send('finish');
    await ended;
    windows.audit(Infinity);
    const { client, close } = await openClient('ioredis', topology, port);
    const differences = await ledger.differences(redisStore({ client, timeout: '20s' })).finally(close);
    return { ...totals, granted: ledger.units, differences, mostInAWindow: windows.most, usedMb };
  } finally {
    for (const worker of workers) worker.kill();
    await stop();
  }
}

/** Goes through the faults in rounds, each in a random order. */
async function causeFaults(
  primaries: ProxiedPrimary[],
  { topology, seconds, seed, longestFaultMs, log }: Plan,
): Promise<void> {
  const random = seeded(seed);
  const someTimeMs = (): number => Math.ceil((longestFaultMs * (1 + 2 * random())) / 3);
  const endsAt = Date.now() + seconds * 1000;
  do {
    for (const left = [...faultsOn(topology)]; left.length > 0; ) {
      await sleep(someTimeMs());
      const [{ name, begin, end }] = left.splice(Math.floor(random() * left.length), 1);
      const primary = primaries[Math.floor(random() * primaries.length)];
      const durationMs = end === undefined ? 0 : someTimeMs();
      log(durationMs > 0 ? `${name} for ${durationMs} ms` : name);
      await begin(primary);
      await sleep(durationMs);
      await end?.(primary);
    }
  } while (Date.now() < endsAt);
}
