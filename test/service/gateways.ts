import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { eventually, freePort, startServer } from '../support/process.js';
import { scratch, send } from './support.js';

/**
 * Starts a gateway on a copy of its shipped folder, in which only the ports, and what `edit` changes, differ.
 * A variable such as TRAEFIK can give its path.
 */
async function start(name, { service, application, token = '', edit = (text) => text }, argsIn) {
  const dir = scratch();
  chmodSync(dir, 0o755);
  const port = await freePort();
  for (const file of readdirSync(`deploy/${name}`)) {
    const text = readFileSync(`deploy/${name}/${file}`, 'utf8')
      .replaceAll('127.0.0.1:8429', new URL(service).host)
      .replaceAll('127.0.0.1:3000', new URL(application).host)
      .replace('listen 8080', `listen 127.0.0.1:${port}`)
      .replace(/^:8080 \{/m, `:${port} {\n\tbind 127.0.0.1`)
      .replace('Headgate-Token ""', `Headgate-Token "${token}"`);
    writeFileSync(join(dir, file), edit(text));
  }
  const env = { PATH: process.env.PATH, HOME: dir, HEADGATE_TOKEN: token };
  const server = await startServer(process.env[name.toUpperCase()] ?? name, argsIn(dir, port), port, { env, cwd: dir });
  onTestFinished(() => server.stop());
  return `http://127.0.0.1:${port}`;
}

function rewrite(file, change) {
  writeFileSync(file, change(readFileSync(file, 'utf8')));
}

// Each of these starts its program for one test, and gives its URL.

export const nginx = (options) =>
  start('nginx', options, (dir) => {
    const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`);
    rewrite(join(dir, 'nginx.conf'), (text) => text.replace('http {', `http { access_log off; ${temporary.join(' ')}`));
    return ['-p', dir, '-c', 'nginx.conf', '-e', 'stderr', '-g', 'daemon off; master_process off; pid nginx.pid;'];
  });

export const caddy = (options) =>
  start('caddy', options, (dir) => {
    rewrite(join(dir, 'Caddyfile'), (text) => `{\n\tadmin off\n}\n${text}`);
    return ['run', '--config', 'Caddyfile'];
  });

export async function traefik(options) {
  const url = await start('traefik', options, (_, port) => [
    `--entryPoints.web.address=127.0.0.1:${port}`,
    '--providers.file.filename=headgate.yml',
    '--global.checkNewVersion=false',
  ]);
  // Traefik listens before it has read its routes, and answers 404 until then. The service refuses this address.
  await eventually(async () => (await send(url, { localAddress: '127.0.0.66' })).status !== 404);
  return url;
}
