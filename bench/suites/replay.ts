import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { createGzip } from 'node:zlib';
import { type Case, ensure, median } from '../harness.js';
import { keyOf, seeded } from '../traffic.js';

const COMMAND = fileURLToPath(new URL('../../dist/esm/command/main.js', import.meta.url));
const REPORT_MEMORY = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';

/** BENCH_LINES shortens the logs, for a trial run. */
const TIMED_LINES = Number(process.env.BENCH_LINES ?? 2_000_000);
const LONG_LINES = Number(process.env.BENCH_LINES ?? 10_000_000);
const RUNS = 3;

const POLICY = `
rules:
  - { name: api, paths: [/api/*], limit: 100/15m }
  - { name: login, methods: [POST], paths: [/login], limit: 5/15m }
`;

const AGENT = 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36';
const START = Date.UTC(2025, 0, 1);
const LINES_A_SECOND = 500;

interface Request {
  time: Date;
  address: string;
  method: string;
  path: string;
}

function common({ time, address, method, path }: Request): string {
  const [, day, month, year, clock] = time.toUTCString().split(' ');
  return `${address} - - [${day}/${month}/${year}:${clock} +0000] "${method} ${path} HTTP/1.1" 200 512`;
}

const FORMATS = {
  common,
  combined: (request: Request): string => `${common(request)} "https://example.com/" "${AGENT}"`,
  JSON: (request: Request): string => JSON.stringify({ ...request, status: 200, bytes: 512, agent: AGENT }),
};

/** A log with one line in fifty a little late. In a `crowd`, every other line has a new client and a new path. */
function* log(lines: number, format: (request: Request) => string, crowd = false): Generator<string> {
  const random = seeded(5);
  let chunk = '';
  for (let line = 0; line < lines; line++) {
    const lateMs = random() < 0.02 ? random() * 5000 : 0;
    const time = new Date(START + (line * 1000) / LINES_A_SECOND - lateMs);
    const stranger = crowd && line % 2 === 0;
    const address = keyOf(stranger ? line : Math.floor(10_000 ** random()));
    const kind = Math.floor(random() * 20);
    const usual = kind === 0 ? '/login' : kind < 4 ? '/assets/app.js' : `/api/things${kind}/${line % 5000}?page=2`;
    const path = stranger ? `/api/articles/how-to-${line.toString(36)}` : usual;
    chunk += `${format({ time, address, method: kind === 0 ? 'POST' : 'GET', path })}\n`;
    if (line % 256 === 0 || line === lines - 1) {
      yield chunk;
      chunk = '';
    }
  }
}

async function inFolder<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'headgate-bench-'));
  try {
    await writeFile(join(folder, 'policy.yaml'), POLICY);
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true });
  }
}

/** Runs the whole command, start-up included, on the folder's log or on what is piped to it. */
async function replay(folder: string, lines: number, piped?: Iterable<string>): Promise<{ ms: number; mb: number }> {
  const args = ['--import', REPORT_MEMORY, COMMAND, 'replay', '--json', '-p', 'policy.yaml', piped ? '-' : 'log'];
  const start = performance.now();
  const child = spawn(process.execPath, args, { cwd: folder });
  const [report, kibibytes] = await Promise.all([
    json(child.stdout) as Promise<{ requests: number; late: number }>,
    text(child.stderr),
    piped && pipeline(piped, child.stdin),
    once(child, 'exit'),
  ]);
  ensure(report.requests === lines && report.late === 0, 'every line to be replayed in order');
  return { ms: performance.now() - start, mb: (Number(kibibytes) * 1024) / 1e6 };
}

function speed(format: keyof typeof FORMATS, gzip = false): Case {
  const name = `replay, ${format} log${gzip ? ', gzipped' : ''}`;
  return {
    name,
    wide: format !== 'combined' || gzip,
    run: () =>
      inFolder(async (folder) => {
        const [lines, file] = [log(TIMED_LINES, FORMATS[format]), createWriteStream(join(folder, 'log'))];
        await (gzip ? pipeline(lines, createGzip(), file) : pipeline(lines, file));
        const timesMs: number[] = [];
        while (timesMs.length < RUNS) timesMs.push((await replay(folder, TIMED_LINES)).ms);
        return [{ work: name, unit: 'lines/s', ours: (TIMED_LINES / median(timesMs)) * 1000, atLeast: 300_000 }];
      }),
  };
}

const MEMORY = `replay, peak memory on ${LONG_LINES.toLocaleString('en')} lines, half from new clients to new paths`;

export default [
  speed('combined'),
  speed('combined', true),
  speed('common'),
  speed('JSON'),
  {
    name: MEMORY,
    wide: true,
    async run() {
      const { mb } = await inFolder((folder) => replay(folder, LONG_LINES, log(LONG_LINES, FORMATS.combined, true)));
      return [{ work: MEMORY, unit: 'MB', ours: mb, atMost: 300 }];
    },
  },
] satisfies Case[];
