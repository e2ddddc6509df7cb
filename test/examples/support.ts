import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import express, { type Express } from 'express';
import { memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { onTestFinished } from 'vitest';
import { freePort, startServer } from '../support/process.js';
import { startRedis } from '../support/redis.js';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

type Call = { method?: string; headers?: Record<string, string>; from?: string; json?: unknown; signal?: AbortSignal };
export type Api = ReturnType<typeof apiAt>;

/** A client for the server at `origin`. `from` is the address that its proxy would report. */
export function apiAt(origin: string) {
  function open(path: string, { from, json, method = json ? 'POST' : 'GET', headers, signal }: Call = {}) {
    const own = { 'content-type': 'application/json', ...(from && { 'x-forwarded-for': from }) };
    return fetch(origin + path, { method, signal, headers: { ...own, ...headers }, body: JSON.stringify(json) });
  }

  async function send(path: string, call?: Call) {
    const response = await open(path, call);
    const text = await response.text();
    const body = text && response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
    return { status: response.status, headers: Object.fromEntries(response.headers), body };
  }

  /** Sends `times` requests, twenty at once, and counts the answers by status. */
  async function tally(times: number, path: string, call: Call | ((index: number) => Call) = {}) {
    const counts: Record<number, number> = {};
    let sent = 0;
    async function work() {
      while (sent < times) {
        const index = sent++;
        const { status } = await send(path, typeof call === 'function' ? call(index) : call);
        counts[status] = (counts[status] ?? 0) + 1;
      }
    }
    await Promise.all(Array.from({ length: 20 }, work));
    return counts;
  }

  return { origin, open, send, tally };
}

/** The header that `curl -u key:` sends. */
export const signedIn = (key: string) => ({ authorization: `Basic ${btoa(`${key}:`)}` });

/** An app behind one proxy, so that tests can come from any address. */
export const proxiedApp = () => express().set('trust proxy', 1);

export const ok = (_req, res) => res.json({ ok: true });

/** Serves `app` until the test ends. */
export async function listen(app: Express) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return apiAt(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

function testClock() {
  const time = { now: Date.UTC(2030, 0, 15, 12) };
  return { time, clock: () => time.now };
}

/** A memory store whose time moves only when the test changes `time.now`. */
export async function inMemory() {
  const { time, clock } = testClock();
  const store = memoryStore({ clock });
  return { time, store, another: () => store };
}

/** A Redis that lasts until the test ends. */
export async function ownRedis(options?: Parameters<typeof startRedis>[0]) {
  const redis = await startRedis(options);
  onTestFinished(() => redis.stop());
  return redis;
}

/** The same as `inMemory`, on a Redis of its own. The long timeout keeps a busy machine from looking like an outage. */
export async function onRedis() {
  const { time, clock } = testClock();
  const redis = await ownRedis();
  const client = new Redis(redis.url);
  onTestFinished(() => client.disconnect());
  await once(client, 'ready');
  /** The store as another process has it. */
  const another = () => redisStore({ client, clock, timeout: '10s', logger: { warn() {} } });
  return { time, redis, store: another(), another };
}

export const STORES = [
  ['memory', inMemory],
  ['Redis', onRedis],
] as const;

/** Runs examples/<name>/server.ts in a process of its own until the test ends. */
export async function startExample(name: string, REDIS_URL = '', DATABASE_URL = '') {
  const port = await freePort();
  const env = { ...process.env, PORT: String(port), REDIS_URL, DATABASE_URL };
  const server = await startServer(process.execPath, ['--import', 'tsx', `examples/${name}/server.ts`], port, { env });
  onTestFinished(() => server.stop());
  return { ...server, ...apiAt(`http://127.0.0.1:${port}`) };
}
