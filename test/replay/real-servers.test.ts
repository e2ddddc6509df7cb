import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import Fastify from 'fastify';
import { expect, onTestFinished, test } from 'vitest';
import { LineReader } from '../../src/command/replay/log/line-reader.js';
import { clientOf } from '../http/client.js';
import { save } from '../policy/files.js';
import { eventually, freePort, startServer } from '../support/process.js';
import { parseLine } from './logs.js';

const NGINX_JSON = `escape=json '{"msec":"$msec","remote_addr":"$remote_addr","request":"$request","status":"$status","http_x_api_key":"$http_x_api_key"}'`;

const nginx = (format) => (port, log) => {
  const folder = dirname(log);
  const scratch = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  const config = `daemon off; master_process off; pid ${join(folder, 'pid')}; events {}
    http { ${scratch.join(' ')} log_format json ${NGINX_JSON};
      server { listen 127.0.0.1:${port}; access_log ${log} ${format}; return 401; } }`;
  return startServer('nginx', ['-e', 'stderr', '-c', save('nginx.conf', config)], port);
};

function caddy(port, log) {
  const config = `{\nadmin off\n}\n:${port} {\nbind 127.0.0.1\nlog {\noutput file ${log}\n}\nrespond 401\n}`;
  const env = { ...process.env, XDG_CONFIG_HOME: dirname(log), XDG_DATA_HOME: dirname(log) };
  return startServer('caddy', ['run', '--config', save('Caddyfile', config)], port, { env });
}

test.each([
  ["nginx's combined format", nginx('combined'), undefined],
  ["nginx's JSON", nginx('json'), { 'x-api-key': 'key' }],
  ["Caddy's JSON", caddy, { 'x-api-key': 'key' }],
])('reads %s as the server writes it', async (_, start, headers) => {
  const [port, log] = [await freePort(), save('access.log', '')];
  const server = await start(port, log);
  onTestFinished(() => server.stop());
  const before = Date.now();
  const authorization = `Basic ${btoa('a] "GET /b HTTP/1.1" 200 [:pw')}`;
  await clientOf(port).send('/a"b\\c?q="', { method: 'POST', headers: { 'x-api-key': 'key', authorization } });
  const written = await eventually(() => /.*POST.*(?=\n)/.exec(readFileSync(log, 'utf8'))?.[0]);

  const { time, ...entry } = parseLine(written, ['x-api-key', 'authorization']);
  expect(entry).toEqual({ address: '127.0.0.1', method: 'POST', path: '/a"b\\c', status: 401, headers });
  expect(time).toBeGreaterThan(before - 2000);
  expect(time).toBeLessThan(Date.now() + 2000);
});

test("reads each request of Fastify's own log once, with its status", async () => {
  const written = [];
  const app = Fastify({ logger: { stream: { write: (line) => written.push(line) } } });
  onTestFinished(() => app.close());
  app.get('/login', (request, reply) => {
    request.log.info({ req: request }, 'looking up the user');
    reply.code(401).send('no');
    request.log.warn('bad password');
  });
  app.get('/broken', () => Promise.reject(new Error('broken')));
  for (const path of ['/login', '/broken', '/missing']) await app.inject(path);
  await eventually(() => written.filter((line) => line.includes('request completed')).length === 3 || undefined);

  const reader = new LineReader([]);
  expect(written.filter((line) => !reader.read(line))).toEqual([]);
  expect(reader.take(true)).toMatchObject([
    { address: '127.0.0.1', path: '/login', status: 401 },
    { path: '/broken', status: 500 },
    { path: '/missing', status: 404 },
  ]);
});
