/** One thing to measure. Each runs in a process of its own, so that no case warms or spoils the JIT for another. */
export interface Case {
  name: string;
  /** Left out of a plain `npm run bench`, which keeps to the headline cases. */
  wide?: boolean;
  run(): Promise<Row[]>;
}

/** One line of the report. */
export interface Row {
  work: string;
  unit: string;
  ours: number;
  /** The best peer at this work, if there is one. */
  peer?: { name: string; value: number };
  /** Ours over the peer's should be at least this; or, with no peer, our own figure. */
  atLeast?: number;
  atMost?: number;
}

/** One contender, set up and ready. */
export interface Subject {
  name: string;
  /** Does the work `calls` times. Give each subject its own loop: a shared one would make its calls megamorphic. */
  run(calls: number): unknown;
  /** How many times longer than usual its rounds are. */
  stretch?: number;
}

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
const ROUND_MS = Number(process.env.BENCH_ROUND_MS ?? 200);

export function median(values: readonly number[]): number {
  return percentile(values, 0.5);
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

async function timeMs(subject: Subject, calls: number): Promise<number> {
  const start = performance.now();
  await subject.run(calls);
  return performance.now() - start;
}

/** Warms a subject up, and finds how many calls fill a round. */
async function callsPerRound(subject: Subject): Promise<number> {
  const roundMs = ROUND_MS * (subject.stretch ?? 1);
  let calls = 256;
  while ((await timeMs(subject, calls)) < roundMs / 2) calls *= 2;
  return Math.ceil((calls * roundMs) / (await timeMs(subject, calls)));
}

/** Each subject's median calls a second, over rounds in which they take turns. */
export async function rates(subjects: readonly Subject[]): Promise<number[]> {
  const calls: number[] = [];
  for (const subject of subjects) calls.push(await callsPerRound(subject));
  const samples = subjects.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (let turn = 0; turn < subjects.length; turn++) {
      const index = (round + turn) % subjects.length;
      samples[index].push((calls[index] / (await timeMs(subjects[index], calls[index]))) * 1000);
    }
  }
  return samples.map(median);
}

/** The row that sets our rate against the best of the peers'. */
export function versus(work: string, ours: number, peers: Row['peer'][], atLeast?: number): Row {
  const [peer] = peers.toSorted((a, b) => (b?.value ?? 0) - (a?.value ?? 0));
  return { work, unit: 'calls/s', ours, peer, atLeast };
}

/** Times ours beside the peers, and compares it with the best of them. */
export async function race(work: string, ours: Subject, peers: readonly Subject[], atLeast?: number): Promise<Row> {
  const [own, ...theirs] = await rates([ours, ...peers]);
  const named = peers.map(({ name }, index) => ({ name, value: theirs[index] }));
  return versus(work, own, named, atLeast);
}

/** A `Subject.run` that keeps `inFlight` calls going. `call` gets a number that counts up over all rounds. */
export function concurrently(inFlight: number, call: (serial: number) => Promise<unknown>): Subject['run'] {
  let serial = 0;
  return (calls) => {
    const end = serial + calls;
    const work = async (): Promise<void> => {
      while (serial < end) await call(serial++);
    };
    return Promise.all(Array.from({ length: inFlight }, work));
  };
}

/** Stops the benchmark if a subject is not doing the work that its row claims. */
export function ensure(holds: unknown, claim: string): void {
  if (!holds) throw new Error(`The benchmark is wrong: expected ${claim}.`);
}
