import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import * as http2 from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { memoryStore } from '../../src/index.js';

/** How a test reaches its server. */
export type Transport = 'HTTP/1.1' | 'HTTP/2' | 'Unix socket';

/** Serves a request listener, or a server, on this machine until the test ends. */
export async function listen(target, transport: Transport = 'HTTP/1.1') {
  const create = transport === 'HTTP/2' ? http2.createServer : createServer;
  const server = typeof target === 'function' ? create(target) : target;
  const place = transport === 'Unix socket' ? { path: socketPath() } : { port: 0, host: '127.0.0.1' };
  if (!server.listening) await once(server.listen(place), 'listening');
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return { server, ...clientOf(place.path ?? server.address().port, transport) };
}

function socketPath() {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, 'socket');
}

/** Sends paths exactly as they are spelt, which `fetch` would not. `from` is the X-Forwarded-For header. */
export function clientOf(port, transport: Transport = 'HTTP/1.1') {
  const place = transport === 'Unix socket' ? { socketPath: port } : { host: '127.0.0.1', port };
  let session;

  function openStream(headers) {
    if (session === undefined || session.destroyed) {
      const opened = http2.connect(`http://127.0.0.1:${port}`).on('error', () => {});
      onTestFinished(() => opened.destroy());
      session = opened;
    }
    return session.request(headers);
  }

  function open(path = '/', { method = 'GET', headers = {}, from, json, ...more } = {}) {
    const all = {
      ...(from !== undefined && { 'x-forwarded-for': from }),
      ...(json && { 'content-type': 'application/json' }),
      ...headers,
    };
    const outgoing =
      transport === 'HTTP/2'
        ? openStream({ ':path': path, ':method': method, ...all })
        : request({ ...place, path, method, headers: all, ...more });
    // Errors before the response reject `send`. Later ones, as from a body on a refused HEAD, do not matter.
    return outgoing.on('error', () => {}).end(json && JSON.stringify(json));
  }

  async function send(path, options) {
    const outgoing = open(path, options);
    const [response] = await once(outgoing, 'response');
    const [status, headers, body] =
      transport === 'HTTP/2'
        ? [response[':status'], response, outgoing]
        : [response.statusCode, response.headers, response];
    const text = Buffer.concat(await body.toArray()).toString();
    return { status, headers, text, json: () => JSON.parse(text) };
  }

  /** The statuses of requests sent one after another. Each is a path, options, or both in an array. */
  async function statuses(...requests) {
    const seen = [];
    for (const each of requests) {
      const [path, options] = Array.isArray(each) ? each : typeof each === 'string' ? [each] : ['/', each];
      seen.push((await send(path, options)).status);
    }
    return seen;
  }
  return { port, open, send, statuses };
}

export const START = Date.UTC(2030, 0, 1);

/** A named memory store, as options, and the hand that moves its clock. */
export function clocked() {
  let now = START;
  const clock = () => now;
  return { clock, stored: { name: 'api', store: memoryStore({ clock }) }, advance: (ms) => (now += ms) };
}

export const times = (count, value) => Array(count).fill(value);

/** A promise, and the function that resolves it. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { opened, open };
}
