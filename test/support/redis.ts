import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { freePort, startServer } from './process.js';

/** REDIS_SERVER picks the binary, so that one suite runs on every version of Redis and on Valkey. */
export const REDIS_SERVER = process.env.REDIS_SERVER ?? 'redis-server';

export type RedisServer = Awaited<ReturnType<typeof startRedis>>;
type Argument = string | number;

/**
 * Starts a Redis that saves nothing unless told to. `args` are further options, `config` is the text of its
 * configuration file, and `port` brings one back where it was.
 */
export async function startRedis({ port = 0, args = [] as Argument[], config = '' } = {}) {
  port ||= await freePort();
  const dir = mkdtempSync(join(tmpdir(), 'headgate-redis-'));
  const file = join(dir, 'redis.conf');
  writeFileSync(file, config);
  const options = [file, '--port', port, '--bind', '127.0.0.1', '--dir', dir, '--save', '', ...args];
  const start = (more: Argument[] = []) => startServer(REDIS_SERVER, [...options, ...more].map(String), port);
  let server = await start();
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    /** Runs one command on a connection of its own, so that no test has an administrator's client to look after. */
    async call(command: string, ...rest: Argument[]): Promise<unknown> {
      const client = new Redis({ port, host: '127.0.0.1', protocol: 2, enableReadyCheck: false, retryStrategy: null });
      client.on('error', () => {});
      return client.call(command, ...rest).finally(() => client.disconnect());
    },
    freeze: () => server.child.kill('SIGSTOP'),
    thaw: () => server.child.kill('SIGCONT'),
    /** Ends it as a crash would, and keeps its files for `restart`. */
    kill: () => server.stop(),
    async restart(...more: Argument[]) {
      await server.stop();
      server = await start(more);
    },
    async stop() {
      await server.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** A field of the server's INFO, or '' if it has none. */
export async function infoField(server: RedisServer, field: string) {
  return new RegExp(`^${field}:(.*)\r`, 'm').exec(String(await server.call('INFO', 'all')))?.[1] ?? '';
}

/** How many scripts the server has been asked to run. */
export async function scriptCalls(server: RedisServer) {
  const counts = String(await server.call('INFO', 'commandstats')).matchAll(/^cmdstat_eval(?:sha)?:calls=(\d+)/gm);
  return [...counts].reduce((sum, [, calls]) => sum + Number(calls), 0);
}
