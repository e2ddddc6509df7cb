import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';
import express, { type Request, type RequestHandler, type Response } from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { RedisStore, rateLimit } from 'headgate/express-rate-limit';
import type { RedisClientType } from 'redis';
import { startRedis } from '../../test/support/redis.js';
import { type Case, concurrently, ensure, type Row, race, type Subject } from '../harness.js';
import { connectAll, peersOn } from '../redis-peers.js';
import { ROOMY, SEQUENCE_MASK, sequence, WINDOW_MS } from '../traffic.js';

const TRAFFIC = { keys: 10_000 };

/** Our store on a plain ioredis client, beside rate-limit-redis on ioredis with and without auto-pipelining. */
function onRedis(inFlight: number, atLeast?: number): Case {
  const run = async (): Promise<Row[]> => {
    const server = await startRedis();
    const [plain, pipelining, nodeRedis] = await connectAll(server.port);
    (nodeRedis.client as RedisClientType).destroy();
    const store = new RedisStore({ sendCommand: (...command) => plain.send(undefined, command), timeout: '10s' });
    const logger = { error: console.error, warn: (): void => ensure(false, 'Redis to do the counting') };
    store.init({ windowMs: WINDOW_MS, limit: ROOMY, logger });
    const peers = (await peersOn([plain, pipelining], ROOMY)).filter(({ name }) => name.startsWith('rate-limit-redis'));

    const keys = sequence(TRAFFIC);
    const subject = (name: string, hit: (key: string) => Promise<unknown>): Subject => ({
      name,
      run: concurrently(inFlight, (serial) => hit(keys[serial & SEQUENCE_MASK])),
    });
    const ours = subject('headgate', (key) => store.increment(key));
    const theirs = peers.map(({ name, hit }) => subject(name, hit));
    const row = await race(`drop-in RedisStore, ${inFlight} in flight, ioredis`, ours, theirs, atLeast);
    // This rejects if the store has fallen back on memory.
    await store.resetKey(keys[0]);
    await server.stop();
    return [row];
  };
  return { name: `RedisStore, ${inFlight} in flight`, wide: atLeast === undefined, run };
}

/** Calls a middleware with real Express responses and no network. Making each response counts against both sides. */
function calling(name: string, middleware: RequestHandler): Subject {
  const app = express();
  const keys = sequence(TRAFFIC);
  const message = Object.setPrototypeOf(new IncomingMessage(new Socket()), app.request);
  const request: Request = Object.defineProperty(message, 'ip', { writable: true });
  class AppResponse extends ServerResponse {}
  Object.setPrototypeOf(AppResponse.prototype, app.response);
  const call = (serial: number): Promise<void> =>
    new Promise((resolve, reject) => {
      Reflect.set(request, 'ip', keys[serial & SEQUENCE_MASK]);
      middleware(request, new AppResponse(request) as Response, (error) => (error ? reject(error) : resolve()));
    });
  return { name, run: concurrently(1, call) };
}

function inMemory(headers: string, standardHeaders: false | 'draft-8'): Case {
  const options = { windowMs: WINDOW_MS, limit: ROOMY, standardHeaders };
  const work = `drop-in middleware, in memory, ${headers}`;
  const run = async (): Promise<Row[]> => [
    await race(work, calling('headgate', rateLimit(options)), [
      calling('express-rate-limit', expressRateLimit(options)),
    ]),
  ];
  return { name: `middleware, ${headers}`, wide: standardHeaders !== false, run };
}

export default [
  onRedis(1),
  onRedis(32, 2),
  onRedis(256, 2),
  inMemory('legacy headers', false),
  inMemory('legacy and draft 8', 'draft-8'),
] satisfies Case[];
