import { once } from 'node:events';
import { Agent, createServer, get } from 'node:http';
import { text } from 'node:stream/consumers';
import express5 from 'express';
import { afterAll, beforeAll } from 'vitest';

export const quiet = { error() {}, warn() {} };

/** An app behind one proxy, that answers `/<status>` with that status and what the limiters left on the request. */
export function appWith(limiters, express = express5) {
  const app = express().set('trust proxy', 1).use(limiters);
  app.get('/:status', (req, res) => {
    const info = req.rateLimit ?? req.quota;
    res.status(Number(req.params.status)).json({ ...info, current: info?.current });
  });
  return app.use((error, _req, res, _next) => res.status(500).send(`error: ${error.message}`));
}

/** One server for a file's tests. It gives `send(app, …)`, since apps are cheap to make and servers are not. */
export function useServer() {
  const agent = new Agent({ keepAlive: true });
  const apps = [];
  const server = createServer((req, res) => {
    // Any Date that is sent is then the middleware's.
    res.sendDate = false;
    apps[req.headers['x-app']](req, res);
  });
  beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => {
    agent.destroy();
    server.close();
  });

  return async function send(app, { path = '/200', from = '203.0.113.7', headers = {}, signal = undefined } = {}) {
    const id = apps.includes(app) ? apps.indexOf(app) : apps.push(app) - 1;
    const all = { ...headers, 'x-app': id, 'x-forwarded-for': from };
    const request = get({ agent, host: '127.0.0.1', port: server.address().port, path, headers: all, signal });
    const [response] = await once(request, 'response');
    return { status: response.statusCode, headers: { ...response.headers }, body: await text(response) };
  };
}

/** The results of `count` calls, made one after another. */
export async function inTurn(count, call) {
  const results = [];
  while (results.length < count) results.push(await call(results.length));
  return results;
}

/** A store written against express-rate-limit's interface, that knows no reset time and never expires. */
export class PlainStore {
  hits = new Map();
  async increment(key) {
    this.hits.set(key, (this.hits.get(key) ?? 0) + 1);
    return { totalHits: this.hits.get(key), resetTime: undefined };
  }
  async get(key) {
    return this.hits.has(key) ? { totalHits: this.hits.get(key), resetTime: undefined } : undefined;
  }
  async decrement(key) {
    if (this.hits.get(key) > 0) this.hits.set(key, this.hits.get(key) - 1);
  }
  async resetKey(key) {
    this.hits.delete(key);
  }
}
