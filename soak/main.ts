// Runs several processes against one Redis under random faults, and fails if a promise is broken.
//   npm run soak -- --seconds 600 --processes 4 --seed 7
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { seeded } from '../bench/traffic.js';
import { freePort } from '../test/support/process.js';
import { startProxy } from '../test/support/proxy.js';
import { startRedis } from '../test/support/redis.js';
import { Ledger } from './ledger.js';
import { LIMIT, type Report } from './report.js';

/** The default timeout, and room for a busy machine. */
const MAX_WAIT_MS = 750;
const MAX_GROWTH_MB = 10;
const MAX_FAULT_MS = 3000;
/** Long enough for the slowest client to reconnect and the store to follow. */
const CALM_MS = 8000;

function whole(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Pass a whole number above 0.');
}

const { seconds, processes, seed } = new Command('soak')
  .option('--seconds <n>', 'how long the faults go on', whole, 120)
  .option('--processes <n>', 'half on ioredis and half on node-redis', whole, 4)
  .option('--seed <n>', 'picks the faults', whole, 1)
  .parse()
  .opts<{ seconds: number; processes: number; seed: number }>();

const server = await startRedis();
const proxy = await startProxy(server.port);
const ledger = new Ledger();

const FAULTS: [name: string, begin: () => unknown, end?: () => unknown][] = [
  ['killed', () => server.kill().then(() => ledger.noteLoss()), server.restart],
  ['frozen', server.freeze, server.thaw],
  ['out of memory', () => setMaxMemory(1), () => setMaxMemory(0)],
  ['demoted', async () => replicate('127.0.0.1', await freePort()), () => replicate('NO', 'ONE')],
  ['replies lost', proxy.loseReplies, proxy.cut],
  ['connections cut', proxy.cut],
  ['scripts flushed', () => server.call('SCRIPT', 'FLUSH')],
];

function setMaxMemory(bytes: number): Promise<unknown> {
  return server.call('CONFIG', 'SET', 'maxmemory', bytes);
}

function replicate(...primary: (string | number)[]): Promise<unknown> {
  return server.call('REPLICAOF', ...primary);
}

const totals = { calls: 0, degraded: 0, longestWaitMs: 0 };

/** Starts a process, and gives what it has reported: its memory each second, and whether Redis is up for it. */
async function startWorker(index: number): Promise<{ usedMb: number[]; up: boolean }> {
  const args = [`redis://127.0.0.1:${proxy.port}`, index % 2 === 0 ? 'ioredis' : 'node-redis'];
  const child = fork(new URL('worker.ts', import.meta.url), args, { execArgv: [...process.execArgv, '--expose-gc'] });
  const worker = { usedMb: [] as number[], up: true };
  child.on('exit', (code, signal) => {
    throw new Error(`Process ${index} ended with ${code ?? signal}.`);
  });
  child.on('message', (report: Report) => {
    totals.calls += report.calls;
    totals.degraded += report.degraded;
    totals.longestWaitMs = Math.max(totals.longestWaitMs, report.longestWaitMs);
    ledger.add(report.admissions);
    worker.usedMb.push(report.usedBytes / 2 ** 20);
    worker.up = report.up;
  });
  await once(child, 'message');
  return worker;
}

/** How far the peak of the second half lies above that of the first. */
function growthMb(usedMb: readonly number[]): number {
  const peak = (some: number[]): number => some.reduce((most, each) => Math.max(most, each), 0);
  return peak(usedMb.slice(usedMb.length / 2)) - peak(usedMb.slice(0, usedMb.length / 2));
}

const workers = await Promise.all(Array.from({ length: processes }, (_, index) => startWorker(index)));
const random = seeded(seed);
for (const endsAt = Date.now() + seconds * 1000; Date.now() < endsAt; ) {
  await sleep(1000 + random() * MAX_FAULT_MS);
  const [name, begin, end] = FAULTS[Math.floor(random() * FAULTS.length)];
  const durationMs = end === undefined ? 0 : Math.ceil(random() * MAX_FAULT_MS);
  console.log(durationMs > 0 ? `${name} for ${durationMs} ms` : name);
  await begin();
  await sleep(durationMs);
  await end?.();
}
await sleep(CALM_MS);
ledger.audit(Infinity);

const grownMb = Math.max(...workers.map(({ usedMb }) => growthMb(usedMb)));
const sharing = workers.filter(({ up }) => up).length;
const checks: [met: boolean, finding: string][] = [
  // Below the limit, the load has proved nothing.
  [ledger.most === LIMIT, `Redis admitted at most ${ledger.most} in a window, with a limit of ${LIMIT}`],
  [totals.longestWaitMs <= MAX_WAIT_MS, `the longest wait was ${totals.longestWaitMs} ms, of ${MAX_WAIT_MS}`],
  [grownMb <= MAX_GROWTH_MB, `memory grew by at most ${grownMb.toFixed(1)} MB, of ${MAX_GROWTH_MB}`],
  [sharing === processes, `${sharing} of ${processes} processes are back on Redis`],
];
console.log(`\n${totals.calls} calls on shared keys, ${totals.degraded} of them decided by the fallback`);
for (const [met, finding] of checks) console.log(`${met ? 'ok    ' : 'FAILED'} ${finding}`);
await server.stop();
process.exit(checks.every(([met]) => met) ? 0 : 1);
