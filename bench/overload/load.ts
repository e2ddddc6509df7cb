// Open-loop load: requests are sent at random times, at a set rate, whether or not the earlier ones were answered.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensure, percentile } from '../harness.js';

/** Requests to one path, from `from` until `until` milliseconds into the run. */
export interface Traffic {
  path: string;
  perSecond: number;
  from: number;
  until: number;
  critical?: boolean;
}

/** One request. It is timed from when it was due, so a late load generator cannot hide a delay. */
export interface Sent {
  readonly path: string;
  readonly dueAt: number;
  readonly critical?: boolean;
  status?: number;
  tookMs?: number;
}

/** A client hangs up after this long. A request with no answer counts as having taken that. */
const TIMEOUT_MS = 2000;
const IN_TIME_MS = 1000;
const UPLOAD_MS = 700;

/** Starts a server for the time of `use`. */
export async function withServer<Result>(
  framework: string,
  shedder: string,
  use: (port: number) => Promise<Result>,
): Promise<Result> {
  const child = fork(new URL('server.ts', import.meta.url), [framework, shedder]);
  try {
    const [port] = await Promise.race([once(child, 'message'), once(child, 'exit').then(() => [])]);
    ensure(port, `${framework} with ${shedder} to start`);
    return await use(port);
  } finally {
    child.kill('SIGKILL');
  }
}

/** A client that reuses a free connection, and else opens another. Node's own would cost as much as the server. */
class Client {
  readonly #port: number;
  readonly #free: Socket[] = [];
  readonly #all = new Set<Socket>();

  constructor(port: number) {
    this.#port = port;
  }

  /** Gives the status once the whole answer has come, or nothing if it does not come. */
  send({ path, critical }: Pick<Sent, 'path' | 'critical'>): Promise<number | undefined> {
    const socket = this.#take();
    const head = `${path} HTTP/1.1\r\nHost: localhost\r\n${critical ? 'X-Priority: critical\r\n' : ''}`;
    if (path === '/upload') {
      socket.write(`POST ${head}Content-Type: application/octet-stream\r\nContent-Length: 2\r\n\r\na`);
      setTimeout(() => socket.write('b'), UPLOAD_MS);
    } else socket.write(`GET ${head}\r\n`);

    return new Promise((resolve) => {
      let answer = '';
      const timer = setTimeout(() => {
        socket.destroy();
        resolve(undefined);
      }, TIMEOUT_MS);
      socket.on('data', (text) => {
        answer += text;
        // Every answer is either a JSON object or chunked.
        if (!answer.endsWith('}') && !answer.endsWith('\r\n0\r\n\r\n')) return;
        clearTimeout(timer);
        this.#free.push(socket.removeAllListeners('data'));
        resolve(Number(answer.slice(9, 12)));
      });
    });
  }

  close(): void {
    for (const socket of this.#all) socket.destroy();
  }

  #take(): Socket {
    let socket = this.#free.pop();
    while (socket !== undefined && !socket.writable) socket = this.#free.pop();
    socket ??= connect({ port: this.#port, host: '127.0.0.1', noDelay: true })
      .setEncoding('latin1')
      .on('error', () => {});
    this.#all.add(socket);
    return socket;
  }
}

/** The requests that `traffic` makes, with the gaps of a Poisson process. */
export function schedule({ path, perSecond, from, until, critical }: Traffic): Sent[] {
  const gap = (): number => (-1000 / perSecond) * Math.log(1 - Math.random());
  const requests: Sent[] = [];
  for (let dueAt = from + gap(); dueAt < until; dueAt += gap()) requests.push({ path, dueAt, critical });
  return requests;
}

/** Sends the requests when they are due, and waits a second for the last answers. */
export async function send(port: number, requests: readonly Sent[]): Promise<readonly Sent[]> {
  const client = new Client(port);
  const start = performance.now();
  const answers: Promise<unknown>[] = [];
  for (const request of requests.toSorted((a, b) => a.dueAt - b.dueAt)) {
    while (performance.now() - start < request.dueAt) await sleep(1);
    const record = (status: number | undefined): unknown =>
      status && Object.assign(request, { status, tookMs: performance.now() - start - request.dueAt });
    answers.push(client.send(request).then(record));
  }
  await Promise.race([Promise.all(answers), sleep(IN_TIME_MS)]);
  client.close();
  return requests;
}

/** The answers a second that a server with no shedding gives to 20 clients, each of which waits for its answer. */
export async function capacityOf(port: number, path: string): Promise<number> {
  const client = new Client(port);
  const answeredAt: number[] = [];
  let sent = 0;
  const ask = async (): Promise<void> => {
    while (sent++ < 320) {
      ensure((await client.send({ path })) === 200, 'every request to be answered with 200');
      answeredAt.push(performance.now());
    }
  };
  await Promise.all(Array.from({ length: 20 }, ask));
  client.close();
  // The first answers are the warm-up, and the last come when fewer clients are left.
  return 240_000 / (answeredAt[300] - answeredAt[60]);
}

/** What became of some requests. */
export interface Summary {
  /** Answers of 200 within a second: how many in a second, and their share of the requests. */
  goodput: number;
  served: number;
  /** Of the requests that were not shed. */
  p99Ms: number;
  shed: number;
}

/** Sums up the requests that were due from `from` until `until`. */
export function summarize(requests: readonly Sent[], from: number, until: number): Summary {
  const due = requests.filter(({ dueAt }) => dueAt >= from && dueAt < until);
  const timesMs = due.flatMap(({ status, tookMs = TIMEOUT_MS }) => (status === 503 ? [] : [tookMs]));
  const inTime = due.filter(({ status, tookMs = TIMEOUT_MS }) => status === 200 && tookMs <= IN_TIME_MS).length;
  return {
    goodput: (inTime * 1000) / (until - from),
    served: inTime / due.length,
    p99Ms: percentile(timesMs, 0.99) ?? TIMEOUT_MS,
    shed: due.length - timesMs.length,
  };
}
