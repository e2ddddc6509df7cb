import type { Priority } from '../../src/http/shed/queue.js';
import { RouteGate } from '../../src/http/shed/route-gate.js';
import { idleTimeByTimer } from '../../src/http/shed/runtime.js';
import { type Bottleneck, type ReportEnd, Shedder } from '../../src/http/shed/shedder.js';
import { EventLoop } from './event-loop.js';

// A seeded simulation of a Node server behind the real shedder, under load that does not wait for answers.

/** Loop time for accepting a connection, for reading a request, and for writing an answer, be it a 200 or a 503. */
const ACCEPT_MS = 0.04;
const READ_MS = 0.04;
const WRITE_MS = 0.03;
/** Node's default. Beyond it the kernel drops the connection, and the client tries again after a second. */
const MAX_BACKLOG = 511;

export interface World {
  loop: EventLoop;
  random(): number;
  exponential(mean: number): number;
  /** Calls `then` when a reply from another machine is read, at least `ms` from now. */
  io(ms: number, then: () => void): void;
}

export type Handler = (answer: () => void) => void;

export interface Traffic {
  handler: Handler;
  perSecond: number;
  from?: number;
  until?: number;
  route?: string | (() => string);
  priority?: Priority;
}

export interface Scenario {
  seed: number;
  ms: number;
  traffic(world: World): Traffic[];
  /** Whether clients reuse a connection that is free. If there is none, they open another. */
  keepAlive?: boolean;
  acceptsPerTurn?: number;
  shed?: boolean;
  /** False for a runtime that does not measure its idle time. */
  measuresIdle?: boolean;
}

export interface Outcome {
  sentAt: number;
  /** Infinity if no answer came. */
  tookMs: number;
  shed: boolean;
  traffic: Traffic;
}

function createWorld(seed: number, loop: EventLoop): World {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  const random = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  return {
    loop,
    random,
    exponential: (mean) => -mean * Math.log(1 - random()),
    io: (ms, then) => loop.outside.add(loop.time + ms, () => loop.readable.push(then)),
  };
}

/** Sends the traffic for `ms`, waits a little for the last answers, and gives what became of each request. */
export function simulate(scenario: Scenario): Outcome[] {
  const { seed, ms, keepAlive = true, shed = true, measuresIdle = true } = scenario;
  const loop = new EventLoop(scenario.acceptsPerTurn);
  const world = createWorld(seed, loop);
  const runtime = measuresIdle ? loop.runtime : { ...loop.runtime, idleTime: idleTimeByTimer(loop.runtime) };
  const shedder = new Shedder(runtime, 50);
  const gates = new Map<string, RouteGate>();
  const outcomes: Outcome[] = [];
  let freeConnections = 0;

  function serve(outcome: Outcome) {
    const { handler, route = '/', priority = 'normal' } = outcome.traffic;
    const answer = () => {
      loop.work(WRITE_MS);
      outcome.tookMs = loop.time - outcome.sentAt;
      if (keepAlive) loop.outside.add(loop.time, () => freeConnections++);
    };
    const proceed = (result: ReportEnd | Bottleneck | true) => {
      outcome.shed = typeof result === 'string';
      if (typeof result === 'string') return answer();
      handler(() => {
        answer();
        if (result !== true) result(true);
      });
    };
    loop.work(READ_MS);
    if (!shed) return handler(answer);
    const name = typeof route === 'string' ? route : route();
    const gate = gates.get(name) ?? new RouteGate(runtime, 50);
    gates.set(name, gate);
    const admission = shedder.tryAdmit(gate);
    if (admission) proceed(admission);
    else shedder.wait(gate, priority, (result) => loop.microtask(() => proceed(result)));
  }

  function connect(outcome: Outcome, at: number) {
    if (loop.backlog.length >= MAX_BACKLOG) return loop.outside.add(at + 1000, () => connect(outcome, at + 1000));
    loop.backlog.push(() => {
      loop.work(ACCEPT_MS);
      loop.readable.push(() => serve(outcome));
    });
  }

  function sendNext(traffic: Traffic, after: number) {
    const sentAt = after + world.exponential(1000 / traffic.perSecond);
    if (sentAt >= (traffic.until ?? ms)) return;
    loop.outside.add(sentAt, () => {
      const outcome = { sentAt, tookMs: Infinity, shed: false, traffic };
      outcomes.push(outcome);
      if (freeConnections > 0) {
        freeConnections--;
        loop.readable.push(() => serve(outcome));
      } else connect(outcome, sentAt);
      sendNext(traffic, sentAt);
    });
  }

  for (const traffic of scenario.traffic(world)) sendNext(traffic, traffic.from ?? 0);
  loop.runUntil(ms + 2000);
  return outcomes;
}

/** What became of the requests that were sent from `from` until `until`. */
export function summarize(outcomes: readonly Outcome[], from: number, until: number) {
  const sent = outcomes.filter(({ sentAt }) => sentAt >= from && sentAt < until);
  const times = sent.flatMap(({ shed, tookMs }) => (shed ? [] : [tookMs])).sort((a, b) => a - b);
  const inTime = times.filter((tookMs) => tookMs <= 1000).length;
  return {
    goodput: (inTime * 1000) / (until - from),
    served: inTime / sent.length,
    p99: times[Math.floor(times.length * 0.99)] ?? Infinity,
    shed: sent.length - times.length,
  };
}
