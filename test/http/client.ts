import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';
import { memoryStore } from '../../src/index.js';

/** Serves a request listener, or a server, on loopback until the test ends. */
export async function listen(target) {
  const server = typeof target === 'function' ? createServer(target) : target;
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return clientOf(server.address().port);
}

/** Sends paths exactly as they are spelt, which `fetch` would not. `from` is the X-Forwarded-For header. */
export function clientOf(port) {
  function open(path = '/', { method = 'GET', headers = {}, from, json, ...more } = {}) {
    const all = {
      ...(from !== undefined && { 'x-forwarded-for': from }),
      ...(json && { 'content-type': 'application/json' }),
      ...headers,
    };
    const outgoing = request({ host: '127.0.0.1', port, path, method, headers: all, ...more });
    // Errors before the response reject `send`. Later ones, as from a body on a refused HEAD, do not matter.
    return outgoing.on('error', () => {}).end(json && JSON.stringify(json));
  }

  async function send(path, options) {
    const [response] = await once(open(path, options), 'response');
    const text = Buffer.concat(await response.toArray()).toString();
    return { status: response.statusCode, headers: response.headers, text, json: () => JSON.parse(text) };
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
