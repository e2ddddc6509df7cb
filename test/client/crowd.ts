import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type RequestHandler } from 'express';

export const CALLS = 200;

/** What most programs do: on a 429, wait as long as `Retry-After` says and send again. */
export async function plainRetrying(url: string): Promise<Response> {
  for (;;) {
    const response = await fetch(url);
    if (response.status !== 429) return response;
    await response.text();
    await sleep(Number(response.headers.get('retry-after')) * 1000);
  }
}

/** Serves `/api` behind `limiter`, to any origin, and counts its refusals. Other paths give an empty page. */
export async function serve(limiter: RequestHandler) {
  const counts = { refusals: 0 };
  const watch: RequestHandler = (_, response, next) => {
    response.set({ 'Access-Control-Allow-Origin': '*', 'Access-Control-Expose-Headers': '*' });
    response.on('finish', () => (counts.refusals += Number(response.statusCode === 429)));
    next();
  };
  const app = express();
  app.use(
    '/api',
    watch,
    limiter,
    express.text({ type: '*/*' }),
    (request, response) => void response.send(request.body ?? 'ok'),
  );
  app.use((_, response) => void response.send('<!doctype html>'));
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { origin, counts, stop: () => server.close().closeAllConnections() };
}

/** Makes 200 calls at once to a server behind `limiter`. */
export async function crowd(limiter: RequestHandler, call: (url: string) => Promise<Response>) {
  const { origin, counts, stop } = await serve(limiter);
  const startedAt = performance.now();
  const bodies = await Promise.all(Array.from({ length: CALLS }, async () => (await call(`${origin}/api`)).text()));
  const tookMs = performance.now() - startedAt;
  stop();
  return { successes: bodies.filter((body) => body === 'ok').length, refusals: counts.refusals, tookMs };
}
