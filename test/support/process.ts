import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Polls until `check` gives something truthy, and returns it. For waiting on other processes, whose clocks we cannot move. */
export async function eventually<Result>(check: () => Result, { timeoutMs = 20_000, what = String(check) } = {}) {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`Still waiting after ${timeoutMs} ms for ${what}`);
    await sleep(10);
  }
}

export function accepts(port: number) {
  return new Promise<boolean>((resolve) => {
    const socket = connect(port, '127.0.0.1', () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
}

const running = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

/** Starts a program and waits until it listens on `port`. One that is missing or exits fails the test. */
export async function startServer(command: string, args: string[], port: number, options: SpawnOptions = {}) {
  if (process.env.TEST_TIER === 'unit') {
    throw new Error(`A unit test may not start ${command}. End the file's name in .redis.test.ts or .system.test.ts.`);
  }
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  running.add(child);
  let output = '';
  let ended = false;
  for (const stream of [child.stdout, child.stderr]) stream?.on('data', (chunk) => (output += chunk));
  child.on('error', (error) => (output += error.message));
  const closed = new Promise((resolve) => child.on('close', resolve)).then(() => {
    ended = true;
    running.delete(child);
  });
  await eventually(
    () => {
      if (ended) throw new Error(`${command} did not start:\n${output}`);
      return accepts(port);
    },
    { what: `${command} to listen` },
  );
  return {
    child,
    output: () => output,
    async stop(signal: NodeJS.Signals = 'SIGKILL') {
      child.kill(signal);
      await closed;
    },
  };
}
