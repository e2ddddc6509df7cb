// Runs several processes against one Redis under random faults, and fails if a promise is broken.
//   npm run soak -- --seconds 600 --processes 4 --topology cluster --seed 7
import { Command, InvalidArgumentError, Option } from 'commander';
import { TOPOLOGIES } from '../test/support/topologies.js';
import { LIMIT } from './report.js';
import { type Plan, soak } from './run.js';

/** One timeout for a reconnect, one for silence, and room for a busy machine. */
const MAX_WAIT_MS = 750;
const MAX_GROWTH_MB = 10;
const LONGEST_FAULT_MS = 3000;

function whole(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Pass a whole number above 0.');
}

/** How far the peak of the second half lies above that of the first. */
function growthMb(usedMb: readonly number[]): number {
  const peak = (some: number[]): number => some.reduce((most, each) => Math.max(most, each), 0);
  return peak(usedMb.slice(usedMb.length / 2)) - peak(usedMb.slice(0, usedMb.length / 2));
}

const options = new Command('soak')
  .option('--seconds <n>', 'how long the faults go on, at least', whole, 120)
  .option('--processes <n>', 'half on ioredis and half on node-redis', whole, 4)
  .addOption(new Option('--topology <name>', 'how Redis is set up').choices(TOPOLOGIES).default('single'))
  .option('--seed <n>', 'picks the faults', whole, 1)
  .parse()
  .opts<Pick<Plan, 'seconds' | 'processes' | 'topology' | 'seed'>>();

const outcome = await soak({ ...options, longestFaultMs: LONGEST_FAULT_MS, fullLoad: true, log: console.log });
const { calls, degraded, granted, differences, mostInAWindow, longestWaitMs } = outcome;
const grownMb = Math.max(...outcome.usedMb.map(growthMb));
const checks: [met: boolean, finding: string][] = [
  [
    differences.length === 0,
    `${differences.length} counts in Redis differ from the ${granted} units that were granted`,
  ],
  // Below the limit, the load has proved nothing.
  [mostInAWindow === LIMIT, `Redis admitted at most ${mostInAWindow} in a window, with a limit of ${LIMIT}`],
  [longestWaitMs <= MAX_WAIT_MS, `the longest wait was ${longestWaitMs} ms, of ${MAX_WAIT_MS}`],
  [grownMb <= MAX_GROWTH_MB, `memory grew by at most ${grownMb.toFixed(1)} MB, of ${MAX_GROWTH_MB}`],
];
console.log(`\n${calls} calls on shared keys, ${degraded} of them decided by onStoreError`);
for (const line of differences) console.log(line);
for (const [met, finding] of checks) console.log(`${met ? 'ok    ' : 'FAILED'} ${finding}`);
process.exit(checks.every(([met]) => met) ? 0 : 1);
