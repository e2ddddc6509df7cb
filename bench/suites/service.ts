import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter } from 'headgate';
import { collectMetrics } from 'headgate/prometheus';
import { Registry } from 'prom-client';
import { plainEngine } from '../../src/http/plain-request.js';
import { collectMetrics as collectFromEngine } from '../../src/metrics/prometheus/index.js';
import { freePort, startServer } from '../../test/support/process.js';
import { startRedis } from '../../test/support/redis.js';
import { type Case, concurrently, ensure, percentile, type Row, rates, type Subject } from '../harness.js';
import { keyOf, ROOMY } from '../traffic.js';

const CLIENTS = 10_000;
const CONNECTIONS = 64;
const PACED_A_SECOND = 5000;
const PACED_CHECKS = Number(process.env.BENCH_ROUND_MS ?? 150) * 200;
const RULES = [{ name: 'api', paths: ['/api/*'], limit: `${ROOMY}/1m` }];
const VISITS = Array.from({ length: CLIENTS }, (_, at) => ({ method: 'GET', path: '/api/users', address: keyOf(at) }));

type Ask = (serial: number) => Promise<void>;

/** Asks over bare sockets: an HTTP client costs more than the service, and would be what is measured. */
async function connectTo(port: number): Promise<{ ask: Ask; close(): void }> {
  const requests = VISITS.map((visit) => JSON.stringify(visit)).map(
    (body) => `POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  );
  const lines = Array.from({ length: CONNECTIONS }, () => {
    const waiting: (() => void)[] = [];
    let rest = '';
    const socket = connect({ port, host: '127.0.0.1', noDelay: true }).setEncoding('latin1');
    socket.on('data', (chunk) => {
      const answers = (rest + chunk).split('"body":null}');
      rest = answers.pop() as string;
      ensure(!rest.includes('"error"'), `no error, as in ${rest}`);
      for (const answer of answers) {
        ensure(answer.includes('"degraded":false') && answer.includes('"name":"api"'), 'an admission by Redis');
        waiting.shift()?.();
      }
    });
    return { socket, waiting };
  });
  await Promise.all(lines.map(({ socket }) => once(socket, 'connect')));
  // Each connection has one request at a time, as an application's would, unless all are busy.
  const idle = [...lines];
  const ask: Ask = async (serial) => {
    const own = idle.pop();
    const { socket, waiting } = own ?? lines[serial % CONNECTIONS];
    socket.write(requests[serial % CLIENTS]);
    await new Promise<void>((resolve) => waiting.push(resolve));
    if (own !== undefined) idle.push(own);
  };
  return { ask, close: () => lines.map(({ socket }) => socket.destroy()) };
}

/** Sends on a schedule whatever the answers do, and times each from when it was due, so that a stall counts in full. */
async function pacedLatenciesMs(ask: Ask): Promise<number[]> {
  const start = performance.now();
  const latencies: number[] = [];
  const dueAt = (serial: number): number => start + (serial * 1000) / PACED_A_SECOND;
  for (let sent = 0; latencies.length < PACED_CHECKS; await sleep(1)) {
    for (; sent < PACED_CHECKS && dueAt(sent) <= performance.now(); sent++) {
      const due = dueAt(sent);
      void ask(sent).then(() => latencies.push(performance.now() - due));
    }
  }
  return latencies;
}

/** One `headgate serve` on Redis, with its metrics and live page on. */
async function service(): Promise<Row[]> {
  const redis = await startRedis();
  const dir = mkdtempSync(join(tmpdir(), 'headgate-bench-'));
  const policy = join(dir, 'policy.json');
  writeFileSync(policy, JSON.stringify({ rules: RULES }));
  const port = await freePort();
  const flags = ['--policy', policy, '--redis', redis.url, '--port', String(port), '--admin-port', '0'];
  const server = await startServer(process.execPath, ['dist/esm/command/main.js', 'serve', ...flags], port);
  const { ask, close } = await connectTo(port);
  try {
    const load = { name: 'serve', run: concurrently(CONNECTIONS, ask) };
    await load.run(PACED_CHECKS);
    const [checks] = await rates([load]);
    const p99 = percentile(await pacedLatenciesMs(ask), 0.99);
    return [
      { work: `headgate serve on Redis, ${CONNECTIONS} connections`, unit: 'checks/s', ours: checks, atLeast: 10_000 },
      { work: 'headgate serve on Redis, p99 at 5,000 checks/s', unit: 'ms', ours: p99, atMost: 5 },
    ];
  } finally {
    close();
    await Promise.all([server.stop(), redis.stop()]);
    rmSync(dir, { recursive: true });
  }
}

/** What metrics add to a decision in memory: its event, its timing and its counting. */
async function overhead(work: string, make: (registry?: Registry) => Subject['run']): Promise<Row[]> {
  const registry = new Registry();
  const subjects = [
    { name: 'bare', run: make() },
    { name: 'measured', run: make(registry) },
  ];
  // A key's first call costs more than the rest.
  for (const { run } of subjects) run(10 * CLIENTS);
  const [bare, measured] = await rates(subjects);
  ensure(/duration_seconds_count [1-9]/.test(await registry.metrics()), 'the decisions to be counted');
  return [{ work, unit: 'ns', ours: 1e9 / measured - 1e9 / bare, atMost: 1000 }];
}

function limiterCalls(registry?: Registry): Subject['run'] {
  const limiter = createLimiter({ limit: RULES[0].limit });
  if (registry) collectMetrics(limiter, { registry });
  return (calls) => {
    for (let call = 0; call < calls; call++) limiter.consumeSync(VISITS[call % CLIENTS].address);
  };
}

/** The package does not export the bare engine, so this runs on the source. */
function ruleChecks(registry?: Registry): Subject['run'] {
  const engine = plainEngine({ rules: RULES });
  if (registry) collectFromEngine(engine, { registry });
  return (calls) => {
    for (let call = 0; call < calls; call++) engine.check(VISITS[call % CLIENTS]);
  };
}

export default [
  { name: 'serve', run: service },
  { name: 'metrics on a limiter', run: () => overhead('Metrics, added to a call of a limiter', limiterCalls) },
  { name: 'metrics on rules', run: () => overhead('Metrics, added to a check of rules', ruleChecks) },
] satisfies Case[];
