import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startService } from '../../src/command/serve/service.js';
import { memoryStore } from '../../src/index.js';

export const TOKEN = 'a-token-for-the-tests';
export const API_KEY = 'the-key-of-acme';

export const POLICY = `trustProxy: 1
callers:
  header: x-api-key
  keys:
    - { id: acme, tier: pro, sha256: ${createHash('sha256').update(API_KEY).digest('hex')} }
refuse: { addresses: [192.0.2.66, 127.0.0.66] }
rules:
  - { name: api, paths: [/api/*], limit: 3/1h, tiers: { pro: 100/1h } }
  - { name: login, methods: [POST], paths: [/login], limit: 1/1h, onStoreError: deny }
`;

/** A folder that goes when the test ends. */
export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'headgate-service-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function policyFile(policy = POLICY) {
  const file = join(scratch(), 'policy.yaml');
  writeFileSync(file, policy);
  return file;
}

/** A service in this process, with both ports, for one test. */
export async function serviceFor({ policy = POLICY, store = memoryStore(), token = undefined } = {}) {
  const file = policyFile(policy);
  const port = { host: '127.0.0.1', port: 0, token };
  const service = await startService({ policyFile: file, store, decisions: port, admin: port });
  onTestFinished(service.drain);
  return { ...service, file };
}

/** Serves `handler` on loopback for one test, and gives its URL. */
export async function serverFor(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** One request on a connection of its own. Unlike `fetch`, it can set Host, and sends `path` as it is written. */
export async function send(url, { body = undefined, ...options } = {}) {
  const sent = request(url, { method: body === undefined ? 'GET' : 'POST', agent: false, ...options });
  const [response] = await once(sent.end(typeof body === 'object' ? JSON.stringify(body) : body), 'response');
  const content = await text(response);
  const json = response.headers['content-type']?.includes('json') && content ? JSON.parse(content) : undefined;
  return { status: response.statusCode, headers: response.headers, text: content, json };
}

/** The service's decision on a GET of /api/things from one address, unless `fields` say otherwise. */
export async function check(url, fields = {}, headers = {}) {
  const body = { method: 'GET', path: '/api/things', address: '203.0.113.7', ...fields };
  return (await send(`${url}/v1/check`, { body, headers })).json;
}

/** Posts a command as the live page does. */
export function command(url, body, headers = {}) {
  return send(url, { body, headers: { 'Content-Type': 'application/json', ...headers } });
}
