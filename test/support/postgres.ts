import { execFileSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { eventually, freePort, startServer } from './process.js';

// Debian keeps the server's programs out of the PATH, in a folder for each version.
const DEBIAN = '/usr/lib/postgresql';
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN) : [];
const PATH = [process.env.PATH, '/usr/sbin', ...versions.map((version) => join(DEBIAN, version, 'bin'))].join(':');

/** A new folder, and the options for running a program in it. Postgres and PgBouncer refuse to run as root. */
function newHome() {
  const cwd = mkdtempSync(join(tmpdir(), 'headgate-postgres-'));
  const options = { cwd, env: { PATH, LC_ALL: 'C' } };
  if (process.getuid?.() !== 0) return options;
  const [uid, gid] = ['-u', '-g'].map((flag) => Number(execFileSync('id', [flag, 'nobody'])));
  chownSync(cwd, uid, gid);
  return { ...options, uid, gid };
}

const urlOf = (port: number, user = 'postgres') => `postgres://${user}@127.0.0.1:${port}/postgres`;

/** Runs statements on a connection of their own, and gives the rows if there was only one. */
async function query(url: string, text: string) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

export type PostgresServer = Awaited<ReturnType<typeof startPostgres>>;

/** Starts an empty Postgres. It does not wait for the disk, unless `settings` has `fsync: 'on'`. */
export async function startPostgres(settings: Record<string, string | number> = {}) {
  const home = newHome();
  const port = await freePort();
  const url = urlOf(port);
  execFileSync('initdb', ['-D', 'data', '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-sync'], home);
  const all = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', fsync: 'off', ...settings };
  const args = ['-D', 'data', ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  async function start() {
    const started = await startServer('postgres', args, port, home);
    await eventually(() => query(url, 'SELECT 1').catch(() => false), { what: 'Postgres to accept queries' });
    return started;
  }
  let server = await start();

  /** Each connection has a process of its own. The first process is stopped first, so that it starts no more. */
  function signalAll(signal: NodeJS.Signals) {
    if (!server.child.kill('SIGSTOP')) return;
    const table = execFileSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' });
    for (const [, pid, parent] of table.matchAll(/(\d+) +(\d+)/g)) {
      if (Number(parent) === server.child.pid) process.kill(Number(pid), signal);
    }
    server.child.kill(signal);
  }

  return {
    port,
    url,
    urlFor: (user: string) => urlOf(port, user),
    query: (text: string) => query(url, text),
    log: () => server.output(),
    freeze: () => signalAll('SIGSTOP'),
    thaw: () => signalAll('SIGCONT'),
    /** Ends it at once, with no checkpoint, so that `restart` must recover from the write-ahead log. */
    kill: () => server.stop('SIGQUIT'),
    async restart() {
      server = await start();
    },
    async stop() {
      signalAll('SIGCONT');
      await server.stop('SIGQUIT');
      rmSync(home.cwd, { recursive: true, force: true });
    },
  };
}

/** Starts PgBouncer in transaction mode, with two connections to `server` for all its clients. */
export async function startPgBouncer(server: PostgresServer) {
  const home = newHome();
  const port = await freePort();
  const lines = [
    '[databases]',
    `postgres = host=127.0.0.1 port=${server.port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'default_pool_size = 2',
    'server_round_robin = 1',
  ];
  writeFileSync(join(home.cwd, 'pgbouncer.ini'), lines.join('\n'), { mode: 0o644 });
  const bouncer = await startServer('pgbouncer', ['pgbouncer.ini'], port, home);
  return {
    url: urlOf(port),
    async stop() {
      await bouncer.stop();
      rmSync(home.cwd, { recursive: true, force: true });
    },
  };
}
