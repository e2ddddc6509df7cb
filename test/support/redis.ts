import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, startServer } from './process.js';

/** REDIS_SERVER picks the binary, so that one suite runs on every version of Redis and on Valkey. */
export const REDIS_SERVER = process.env.REDIS_SERVER ?? 'redis-server';

/** Starts a Redis that keeps nothing on disk. `args` are further options; `port` brings one back where it was. */
export async function startRedis({ port = 0, args = [] } = {}) {
  port ||= await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'headgate-redis-'));
  const options = ['--port', port, '--bind', '127.0.0.1', '--dir', dir, '--save', '', ...args].map(String);
  const server = await startServer(REDIS_SERVER, options, port);
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    freeze: () => server.child.kill('SIGSTOP'),
    thaw: () => server.child.kill('SIGCONT'),
    async stop() {
      await server.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
