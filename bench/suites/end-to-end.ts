// Real HTTP into Express, with limits on Redis. The load, the server and Redis are three processes on one machine.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import autocannon from 'autocannon';
import { startRedis } from '../../test/support/redis.js';
import { type Case, ensure, median, percentile, type Row } from '../harness.js';
import { keyOf } from '../traffic.js';

const LIMITERS = ['Headgate', 'express-rate-limit', 'no limiter'];
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 5);
/** A round is many times the harness's, since a 99th percentile needs thousands of requests. */
const ROUND_REQUESTS = 40 * Number(process.env.BENCH_ROUND_MS ?? 150);
const CLIENTS = 10_000;

interface Server {
  child: ChildProcess;
  port: number;
}

interface Round {
  perSecond: number;
  responseP99Ms: number;
  checkP99Ms: number;
}

async function startServer(limiter: string, redisPort: number): Promise<Server> {
  const child = fork(new URL('../end-to-end-server.ts', import.meta.url), [limiter, String(redisPort)]);
  const [port] = await Promise.race([once(child, 'message'), once(child, 'exit').then(() => [])]);
  ensure(port, `the server with ${limiter} to start`);
  return { child, port };
}

let serial = 0;

async function load({ child, port }: Server, connections: number): Promise<Round> {
  const setupRequest = (request: autocannon.Request): autocannon.Request => ({
    ...request,
    headers: { 'x-forwarded-for': keyOf(serial++ % CLIENTS) },
  });
  const options = {
    url: `http://127.0.0.1:${port}`,
    connections,
    amount: ROUND_REQUESTS,
    requests: [{ setupRequest }],
  };
  // Its own figures are in whole milliseconds and whole seconds.
  const responsesMs: number[] = [];
  const startedAt = performance.now();
  let endedAt = startedAt;
  await new Promise((resolve) => {
    autocannon(options, resolve).on('response', (_client, status, _bytes, responseMs) => {
      endedAt = performance.now();
      if (status === 200) responsesMs.push(responseMs);
    });
  });
  ensure(responsesMs.length === ROUND_REQUESTS, 'every request to be answered with 200');
  child.send('report');
  const [checkP99Ms] = await once(child, 'message');
  return {
    perSecond: (ROUND_REQUESTS / (endedAt - startedAt)) * 1000,
    responseP99Ms: percentile(responsesMs, 0.99),
    checkP99Ms,
  };
}

function endToEnd(connections: number, wide: boolean): Case {
  const name = `Express on Redis, ${connections} connections`;
  const run = async (): Promise<Row[]> => {
    const redis = await startRedis();
    const servers = await Promise.all(LIMITERS.map((limiter) => startServer(limiter, redis.port)));
    const rounds = servers.map((): Round[] => []);
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [index, server] of servers.entries()) rounds[index].push(await load(server, connections));
    }
    for (const { child } of servers) child.kill();
    await redis.stop();

    const row = (work: string, unit: string, figure: keyof Round, peer: number): Row => {
      // The first round is the warm-up.
      const of = (index: number): number => median(rounds[index].slice(1).map((each) => each[figure]));
      return { work: `${name}, ${work}`, unit, ours: of(0), peer: { name: LIMITERS[peer], value: of(peer) } };
    };
    const check = row('p99 of the check', 'ms', 'checkP99Ms', 1);
    return [
      row('throughput', 'requests/s', 'perSecond', 1),
      row('throughput', 'requests/s', 'perSecond', 2),
      row('p99 of the response', 'ms', 'responseP99Ms', 1),
      check,
      ...(wide ? [] : [{ ...check, peer: undefined, atMost: 5 }]),
    ];
  };
  return { name, wide, run };
}

export default [endToEnd(10, false), endToEnd(100, true)] satisfies Case[];
